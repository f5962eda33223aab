package group

import (
	"context"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// Survey is what monitoring needs of a group.
type Survey struct {
	ID      ID
	Members int
	// Offsets are the committed ones. Their topics may have been deleted.
	Offsets map[Partition]record.Offset
}

// Survey gives one shard's groups in a namespace or, with "", in all. It changes nothing.
func (s *Service) Survey(ctx context.Context, shard int32, namespace string) ([]Survey, error) {
	return coordinator.Do(ctx, s.runtime.Shards()[shard], func(m *machine, _ *step) (all []Survey, _ error) {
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
		return all, nil
	})
}
