package group

import "caudal/internal/record"

// Survey is what monitoring needs of a group.
type Survey struct {
	ID      ID
	Members int
	// Offsets are the committed ones. Their topics may have been deleted.
	Offsets map[Partition]record.Offset
}

// Survey gives the groups that this node coordinates in a namespace or, with "", in all.
// It waits for no other node, so its answer may be a moment off.
func (s *Service) Survey(namespace string) (all []Survey) {
	for _, shard := range s.runtime.Shards() {
		shard.Peek(func(m *machine) {
			for id, g := range m.groups {
				if namespace != "" && id.Namespace != namespace {
					continue
				}
				offsets := make(map[Partition]record.Offset, len(g.positions))
				for p, c := range g.positions {
					offsets[p] = c.Offset
				}
				all = append(all, Survey{id, len(g.members), offsets})
			}
		})
	}
	return all
}
