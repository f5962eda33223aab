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
// sorted before their order can show, unless their namespace is being deleted.
type machine struct {
	settings
	topics catalog

	groups  map[ID]*group
	endings map[producerKey]ending
	tallies map[string]tally // by namespace
	alarms  alarms
	weight  int // roughly, the bytes that the groups take
}

type settings struct{ initialDelay, retention time.Duration }

func newMachine(s settings, topics catalog) *machine {
	return &machine{settings: s, topics: topics, groups: map[ID]*group{}, endings: map[producerKey]ending{}, tallies: map[string]tally{}}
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
		m.weight += id.weight()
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

// member finds the group and member behind a classic call from the present generation.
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
	generation := g.generation
	if g.plan != nil {
		generation = mem.epoch
	}
	switch {
	case !mem.classic():
		return nil, nil, ErrUnknownMember
	case c.Generation != generation:
		return nil, nil, ErrIllegalGeneration
	}
	return g, mem, nil
}

func (id ID) notFound() error { return fmt.Errorf("%w: %.*q", ErrNotFound, MaxNameBytes, id.Name) }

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
	m.weight -= g.id.weight() + g.assignedWeight + len(g.pending)*pendingWeight
}

// Tidy deletes the positions in topics that no longer exist, and forgets old producers.
func (m *machine) Tidy(st *step) {
	m.forgetProducers(st)
	for _, g := range m.sortedGroups() {
		g.forgetDeletedTopics(st)
	}
}
