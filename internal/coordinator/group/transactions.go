package group

import (
	"cmp"
	"fmt"
	"time"

	"caudal/internal/partition"
	"caudal/internal/record"
)

// producerMemory is the least time for which the end of a transaction is
// remembered. No request is on its way for that long.
const producerMemory = 24 * time.Hour

// A producerKey is not part of its group, since deleting the group must not let
// a delayed commit open a transaction that no marker will end.
type producerKey struct {
	group ID
	id    int64
}

func (k producerKey) compare(other producerKey) int {
	return cmp.Or(k.group.compare(other.group), cmp.Compare(k.id, other.id))
}

// ending is the last marker that a producer's coordinator sent to a group.
type ending struct {
	epoch  int16
	serial int64
	at     time.Time
}

func (m *machine) checkTransaction(id ID, t Transaction) error {
	switch last := m.endings[producerKey{id, t.ProducerID}]; {
	case t.ProducerEpoch < last.epoch:
		return fmt.Errorf("%w: the group has seen epoch %d", partition.ErrStaleProducerEpoch, last.epoch)
	case t.Serial <= last.serial:
		return partition.ErrTransactionEnded
	}
	return nil
}

func (g *group) holdUndecided(producer int64, p Partition, c committed) {
	if g.undecided[producer] == nil {
		g.undecided[producer] = map[Partition]committed{}
	}
	g.setPosition(g.undecided[producer], p, c)
}

func (g *group) dropUndecided(producer int64, p Partition) {
	g.clearPosition(g.undecided[producer], p)
	if len(g.undecided[producer]) == 0 {
		delete(g.undecided, producer)
	}
}

// unstable is the partitions in which a transaction has yet to decide a position.
func (g *group) unstable() map[Partition]bool {
	found := map[Partition]bool{}
	for _, positions := range g.undecided {
		for p := range positions {
			found[p] = true
		}
	}
	return found
}

func (m *machine) endTransaction(st *step, id ID, marker record.Marker) {
	key := producerKey{id, marker.ProducerID}
	last := m.endings[key]
	if marker.Serial <= last.serial {
		return
	}
	m.setEnding(key, ending{max(last.epoch, marker.ProducerEpoch), marker.Serial, st.Now})
	st.Records = append(st.Records, endingRecord(key, m.endings[key]))

	g := m.groups[id]
	if g == nil {
		return
	}
	positions := g.undecided[key.id]
	for _, p := range sortedPartitions(positions) {
		c := positions[p]
		g.dropUndecided(key.id, p)
		st.Delete(undecidedKey(key, p))
		// As in Kafka, the position that was sent last wins, whichever is decided last.
		if marker.Commit && c.order > g.positions[p].order {
			g.keep(st.Now, p, c)
			st.Put(positionKey(id, p), c.encode())
		}
	}
	g.noteVacancy(st.Now)
}
