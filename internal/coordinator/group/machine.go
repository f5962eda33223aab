package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"caudal/internal/coordinator"
)

type (
	step      = coordinator.Step
	joinReply = coordinator.Reply[JoinResult]
	syncReply = coordinator.Reply[SyncResult]
)

// machine is the groups of one shard. The same steps always yield the same
// records and replies: time and new ids come in as arguments, and maps are
// sorted before their order can show.
type machine struct {
	settings
	topics catalog

	groups  map[ID]*group
	endings map[producerKey]ending
	alarms  alarms
}

type settings struct{ initialDelay, retention time.Duration }

func newMachine(s settings, topics catalog) *machine {
	return &machine{settings: s, topics: topics, groups: map[ID]*group{}, endings: map[producerKey]ending{}}
}

// ensure finds a group or creates it.
func (m *machine) ensure(id ID) *group {
	g := m.groups[id]
	if g == nil {
		g = &group{
			id: id, machine: m, pending: map[string]time.Time{},
			positions: map[Partition]committed{}, undecided: map[int64]map[Partition]committed{},
		}
		g.resetMembership()
		m.groups[id] = g
	}
	return g
}

func (m *machine) sortedGroups() []*group {
	return slices.SortedFunc(maps.Values(m.groups), func(a, b *group) int { return a.id.compare(b.id) })
}

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// check accepts the names of groups that can have members. As in Kafka, a group
// with the empty name can only store offsets.
func (id ID) check() error {
	if id.Name == "" || len(id.Name) > MaxNameBytes {
		return fmt.Errorf("%w: it has %d bytes, and must have 1 to %d", ErrInvalidName, len(id.Name), MaxNameBytes)
	}
	return nil
}

// member finds the group and member behind a call from the present generation.
func (m *machine) member(id ID, c Caller) (*group, *member, error) {
	if err := id.check(); err != nil {
		return nil, nil, err
	}
	g := m.groups[id]
	if g == nil {
		return nil, nil, ErrUnknownMember
	}
	mem, err := g.identify(c.Identity)
	if err != nil {
		return nil, nil, err
	}
	if c.Generation != g.generation {
		return nil, nil, ErrIllegalGeneration
	}
	return g, mem, nil
}

func (m *machine) describe(id ID) (Description, error) {
	g := m.groups[id]
	if g == nil {
		return Description{}, id.notFound()
	}
	d := Description{Summary: g.summary(), Generation: g.generation}
	if g.state == Stable {
		d.Protocol = g.protocol
	}
	for _, mem := range g.sortedMembers() {
		described := mem.describe(g.protocol)
		if g.state != Stable {
			described.Metadata = nil
		}
		d.Members = append(d.Members, described)
	}
	return d, nil
}

func (id ID) notFound() error { return fmt.Errorf("%w: %.*q", ErrNotFound, MaxNameBytes, id.Name) }

// list tidies as it goes, so that groups whose topics are all gone leave the
// list even on a shard too quiet to be compacted.
func (m *machine) list(st *step, namespace string) []Summary {
	var found []Summary
	for _, g := range m.sortedGroups() {
		if g.id.Namespace == namespace {
			g.forgetDeletedTopics(st)
			found = append(found, g.summary())
		}
	}
	return found
}

func (m *machine) delete(st *step, id ID) error {
	g := m.groups[id]
	switch {
	case g == nil:
		return id.notFound()
	case g.state != Empty:
		return ErrNotEmpty
	}
	m.discard(st, g)
	return nil
}

func (m *machine) discard(st *step, g *group) {
	g.forget(st, func(Partition) bool { return true })
	if g.stored != nil {
		st.Delete(groupKey(g.id))
	}
	m.alarms.cancel(g)
	delete(m.groups, g.id)
}

// Tidy deletes the positions in topics that no longer exist, and forgets old producers.
func (m *machine) Tidy(st *step) {
	m.forgetProducers(st)
	for _, g := range m.sortedGroups() {
		g.forgetDeletedTopics(st)
	}
}
