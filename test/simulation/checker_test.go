package simulation

import (
	"fmt"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// replicaCopy is one open replica, with a reader that follows it.
type replicaCopy struct {
	*partition.Partition
	id    replica.ID
	node  *node
	group *group
	read  record.Offset

	compacting bool
	passSteps  int
	checked    tableCheck
}

type seen struct {
	name  batchName
	epoch record.Epoch
}

func (g *group) forgetEvents() {
	g.events, g.offsets, g.end = map[record.Offset]seen{}, map[batchName]record.Offset{}, 0
}

type batchName struct {
	producer int64
	sequence int32
}

func (n batchName) String() string { return fmt.Sprint(n.producer, "/", n.sequence) }

func nameOf(b record.Batch) batchName { return batchName{b.ProducerID(), b.BaseSequence()} }

// witness holds every acknowledgement and every read to one history.
func (g *group) witness(who replica.ID, offset record.Offset, event seen) {
	known, ok := g.events[offset]
	if ok && (known.name != event.name || (known.epoch != event.epoch && min(known.epoch, event.epoch) > 0)) {
		g.w.fail("group %d: replica %d has %v at offset %d, which was %v", g.id, who, event, offset, known)
	}
	if other, ok := g.offsets[event.name]; ok && other != offset {
		g.w.fail("group %d: replica %d has %s at offset %d, and it is at %d too", g.id, who, event.name, offset, other)
	}
	event.epoch = max(event.epoch, known.epoch)
	g.events[offset], g.offsets[event.name], g.end = event, offset, max(g.end, offset+1)
}

// observe checks what a replica has shown since its last turn.
func (c *replicaCopy) observe() {
	g, status := c.group, c.Status()
	if status.Leading {
		term := uint64(status.Epoch)
		if other := g.leaders[term]; other == 0 {
			g.w.note("replica %d on node %d leads group %d in term %d", c.id, c.node.id, g.id, term)
		} else if other != c.id {
			g.w.fail("group %d has two leaders in term %d: %d and %d", g.id, term, other, c.id)
		}
		g.leaders[term] = c.id
	}
	if known := c.node.host.Leadership(g.id); known.Term != 0 && known.Leader != 0 && g.leaders[known.Term] == 0 && known.Leader == c.id {
		// It served for less than a turn.
		g.leaders[known.Term] = c.id
	} else if known.Leader != 0 && g.leaders[known.Term] != known.Leader {
		g.w.fail("node %d announces %+v for group %d, and no such leader has served", c.node.id, known, g.id)
	}
	if status.Start > g.start {
		g.w.fail("replica %d starts at offset %d, and only those before %d were deleted", c.id, status.Start, g.start)
	}
	if g.table != nil {
		g.table.observe(c)
		return
	}
	if c.read = max(c.read, status.Start); c.read >= status.End || g.w.unread {
		return
	}
	for b, err := range c.Scan(c.read) {
		g.w.must(err)
		g.w.must(b.Verify())
		if b.BaseOffset() != c.read {
			g.w.fail("replica %d goes on at offset %d, not %d", c.id, b.BaseOffset(), c.read)
		}
		g.witness(c.id, c.read, seen{nameOf(b), b.LeaderEpoch()})
		if epoch := c.EpochAt(c.read); epoch != b.LeaderEpoch() {
			g.w.fail("replica %d says that offset %d has epoch %d, and its batch has %d", c.id, c.read, epoch, b.LeaderEpoch())
		}
		c.read = b.NextOffset()
	}
}

// sync checks that a replica which passes a ReadIndex shows all that any client has seen.
func (c *replicaCopy) sync() (outcome *outcome) {
	g, known := c.group, c.group.end
	outcome = newOutcome()
	c.node.later(0, func() {
		c.Replica().SyncThen(func(err error) {
			if outcome.done, outcome.err = true, err; err == nil && c.Status().End < known {
				g.w.fail("replica %d is in sync at offset %d, and a client has seen %d", c.id, c.Status().End, known)
			}
			outcome.then()
		})
	})
	return outcome
}

// checkWhole reads every copy again from its start.
func (g *group) checkWhole() {
	for _, c := range g.copies() {
		c.read = 0
		if c.observe(); c.read < g.end {
			g.w.fail("replica %d ends at offset %d, and a client has seen %d", c.id, c.read, g.end)
		}
	}
}
