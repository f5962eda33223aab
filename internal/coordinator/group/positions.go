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
	at time.Time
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

func (g *group) sortedPartitions() []Partition {
	return slices.SortedFunc(maps.Keys(g.positions), Partition.compare)
}

func (m *machine) commit(st *step, id ID, c Caller, positions map[Partition]Position) error {
	if err := m.checkCommitter(st, id, c); err != nil || len(positions) == 0 {
		return err
	}
	records := make([]coordinator.Record, 0, len(positions))
	size := 0
	for _, p := range slices.SortedFunc(maps.Keys(positions), Partition.compare) {
		if err := positions[p].Check(); err != nil {
			return err
		}
		r := positionRecord(id, p, committed{positions[p], st.Now})
		if size += len(r.Key) + len(r.Value); size > MaxGroupBytes {
			return fmt.Errorf("%w: it may take at most %d bytes", ErrCommitTooLarge, MaxGroupBytes)
		}
		records = append(records, r)
	}
	st.Records = append(st.Records, records...)
	g := m.ensure(id)
	for p, position := range positions {
		g.positions[p] = committed{position, st.Now}
	}
	g.noteVacancy(st.Now)
	return nil
}

// checkCommitter also takes a member's commit for a heartbeat. Members may
// commit while a rebalance is being prepared: that is when they hand over.
func (m *machine) checkCommitter(st *step, id ID, c Caller) error {
	if len(id.Name) > MaxNameBytes {
		return id.check()
	}
	known := m.groups[id]
	switch {
	case c.Generation < 0 && (known == nil || known.state == Empty):
		return nil
	case known == nil:
		return id.notFound()
	}
	g, mem, err := m.member(id, c)
	if err != nil {
		return err
	}
	if g.state == CompletingRebalance {
		return ErrRebalancing
	}
	g.renew(st.Now, mem)
	return nil
}

func (m *machine) positions(id ID, partitions []Partition) map[Partition]Position {
	g := m.groups[id]
	if g == nil {
		return nil
	}
	if partitions == nil {
		partitions = slices.Collect(maps.Keys(g.positions))
	}
	found := map[Partition]Position{}
	for _, p := range partitions {
		if c, ok := g.positions[p]; ok && m.topicExists(p.Topic) {
			found[p] = c.Position
		}
	}
	return found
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
	spared := map[string]bool{}
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		if subscribed[topic] || !legible {
			spared[topic] = true
		} else {
			g.forget(st, topics[topic])
		}
	}
	return spared, nil
}

func (g *group) forgetDeletedTopics(st *step) {
	var gone []Partition
	for p := range g.positions {
		if !g.machine.topicExists(p.Topic) {
			gone = append(gone, p)
		}
	}
	slices.SortFunc(gone, Partition.compare)
	g.forget(st, gone)
}

func (g *group) forget(st *step, partitions []Partition) {
	for _, p := range partitions {
		if _, ok := g.positions[p]; ok {
			delete(g.positions, p)
			st.Delete(positionKey(g.id, p))
		}
	}
	g.noteVacancy(st.Now)
}
