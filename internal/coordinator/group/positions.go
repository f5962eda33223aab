package group

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"caudal/internal/coordinator"
)

type committed struct {
	Position
	at        time.Time
	order     int64 // rises with each commit that the group is sent
	retention time.Duration
}

// Check refuses a position that is too large to store.
func (p Position) Check() error {
	if len(p.Metadata) > MaxOffsetMetadata {
		return fmt.Errorf("%w: it has %d bytes, and may have %d", ErrMetadataTooLarge, len(p.Metadata), MaxOffsetMetadata)
	}
	return nil
}

func (p Partition) compare(other Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], other.Topic[:]), cmp.Compare(p.Index, other.Index))
}

func sortedPartitions[V any](of map[Partition]V) []Partition {
	return slices.SortedFunc(maps.Keys(of), Partition.compare)
}

func (m *machine) commit(st *step, id ID, c Commit) error {
	if err := m.checkCommitter(st, id, c); err != nil || len(c.Positions) == 0 {
		return err
	}
	stamp := committed{at: st.Now, order: 1, retention: c.Retention}
	if known := m.groups[id]; known != nil {
		stamp.order += known.commits
	}
	records, err := commitRecords(id, c, stamp)
	if err := cmp.Or(err, m.checkCommitGrowth(id, c), m.checkPlace(id)); err != nil {
		return err
	}
	st.Records = append(st.Records, records...)
	g := m.ensure(id)
	g.commits = stamp.order
	for p, position := range c.Positions {
		if stamp.Position = position; c.Transaction != nil {
			g.holdUndecided(c.Transaction.ProducerID, p, stamp)
		} else {
			g.keep(st.Now, p, stamp)
		}
	}
	g.noteVacancy(st.Now)
	return nil
}

func commitRecords(id ID, c Commit, stamp committed) ([]coordinator.Record, error) {
	records := make([]coordinator.Record, 0, len(c.Positions))
	size := 0
	for _, p := range sortedPartitions(c.Positions) {
		stamp.Position = c.Positions[p]
		if err := stamp.Check(); err != nil {
			return nil, err
		}
		r := coordinator.Record{Value: stamp.encode()}
		if c.Transaction != nil {
			r.Key = undecidedKey(producerKey{id, c.Transaction.ProducerID}, p)
		} else {
			r.Key = positionKey(id, p)
		}
		if size += len(r.Key) + len(r.Value); size > MaxGroupBytes {
			return nil, fmt.Errorf("%w: it may take at most %d bytes", ErrCommitTooLarge, MaxGroupBytes)
		}
		records = append(records, r)
	}
	return records, nil
}

// checkCommitter also takes a commit for a heartbeat in a classic group. Members may
// commit while a rebalance is being prepared: that is when they hand over.
func (m *machine) checkCommitter(st *step, id ID, c Commit) error {
	if len(id.Name) > MaxNameBytes {
		return id.check()
	}
	if c.Transaction != nil {
		if err := m.checkTransaction(id, *c.Transaction); err != nil {
			return err
		}
	}
	known := m.groups[id]
	switch {
	case c.Generation < 0 && (known == nil || known.state == Empty):
		return nil
	case known == nil:
		return id.notFound()
	case c.Transaction != nil && c.Generation < 0 && c.Identity == Identity{}:
		return nil // a producer need not say which member it works for
	case known.plan != nil:
		return known.checkModernCommit(c)
	}
	g, mem, err := m.member(id, c.Caller)
	if err != nil || c.Transaction != nil {
		return err
	}
	if g.state == CompletingRebalance {
		return ErrRebalancing
	}
	g.renew(st.Now, mem)
	return nil
}

func (m *machine) positions(id ID, q Query) (map[Partition]Fetched, error) {
	g := m.groups[id]
	if g == nil {
		return nil, nil
	}
	if g.plan != nil && q.Member != nil {
		if err := g.checkModernQuery(*q.Member); err != nil {
			return nil, err
		}
	}
	if q.Partitions == nil {
		q.Partitions = slices.Collect(maps.Keys(g.positions))
	}
	var unstable map[Partition]bool
	if q.Stable {
		unstable = g.unstable()
	}
	found := map[Partition]Fetched{}
	for _, p := range q.Partitions {
		switch c, ok := g.positions[p]; {
		case !m.topicExists(p.Topic):
		case unstable[p]:
			found[p] = Fetched{NoPosition, true}
		case ok:
			found[p] = Fetched{Position: c.Position}
		}
	}
	return found, nil
}

func (m *machine) deletePositions(st *step, id ID, topics map[string][]Partition) (map[string]bool, error) {
	if err := id.check(); err != nil {
		return nil, err
	}
	g := m.groups[id]
	switch {
	case g == nil:
		return nil, id.notFound()
	case g.state != Empty && g.protocolType != ConsumerProtocol:
		return nil, ErrNotEmpty
	}
	subscribed, legible := g.subscribedTopics()
	spared, unwanted := map[string]bool{}, map[Partition]bool{}
	for name, partitions := range topics {
		if subscribed[name] || !legible {
			spared[name] = true
			continue
		}
		for _, p := range partitions {
			unwanted[p] = true
		}
	}
	g.forget(st, func(p Partition) bool { return unwanted[p] })
	return spared, nil
}

func (g *group) forgetDeletedTopics(st *step) {
	g.forget(st, func(p Partition) bool { return !g.machine.topicExists(p.Topic) })
}

// forget deletes positions, undecided ones included.
func (g *group) forget(st *step, unwanted func(Partition) bool) {
	chosen := func(positions map[Partition]committed) (found []Partition) {
		for p := range positions {
			if unwanted(p) {
				found = append(found, p)
			}
		}
		slices.SortFunc(found, Partition.compare)
		return found
	}
	for _, p := range chosen(g.positions) {
		g.clearPosition(g.positions, p)
		st.Delete(positionKey(g.id, p))
	}
	for _, producer := range slices.Sorted(maps.Keys(g.undecided)) {
		for _, p := range chosen(g.undecided[producer]) {
			g.dropUndecided(producer, p)
			st.Delete(undecidedKey(producerKey{g.id, producer}, p))
		}
	}
	g.noteVacancy(st.Now)
}
