package simulation

import (
	"errors"
	"slices"
	"time"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage"
)

type outcome struct {
	done   bool
	offset record.Offset
	err    error
	then   func()
}

func newOutcome() *outcome { return &outcome{then: func() {}} }

var blank [1 << 20]byte

type doneFunc func()

func (f doneFunc) Done() { f() }

// send appends a producer's batch of one event to a replica.
func (c *replicaCopy) send(producer int64, sequence int32, size int) *outcome {
	var builder record.Builder
	builder.Add(record.Record{Timestamp: c.group.w.now.UnixMilli(), Value: blank[:size]})
	a, o := &partition.Append{Batch: builder.Batch()}, newOutcome()
	a.Batch.SetProducer(producer, 0, sequence)
	name := nameOf(a.Batch)
	a.Done = doneFunc(func() {
		if o.done {
			c.group.w.fail("%s is answered twice", name)
		}
		if o.done, o.offset, o.err = true, a.Offset, a.Err; a.Err == nil {
			c.group.witness(c.id, a.Offset, seen{name: name})
			// A connection reuses the buffer at once.
			clear(a.Batch)
		}
		c.group.w.note("group %d answers %s with %d, %v", c.group.id, name, a.Offset, a.Err)
		o.then()
	})
	c.Append(a)
	c.node.later(0, func() {})
	return o
}

// write sends a batch to the leader, and waits for its offset.
func (g *group) write(producer int64, sequence int32, size int) record.Offset {
	g.w.t.Helper()
	g.w.await("a leader", 10*time.Second, func() bool { return g.leader() != nil })
	o := g.w.finish(g.leader().send(producer, sequence, size))
	g.w.must(o.err)
	return o.offset
}

func (w *world) finish(o *outcome) *outcome {
	w.t.Helper()
	w.await("an answer", 30*time.Second, func() bool { return o.done })
	return o
}

func (g *group) deleteBefore(offset record.Offset) {
	if c := g.leader(); c != nil && (g.table == nil || g.table.trimmed) {
		g.start = max(g.start, offset)
		_, _ = c.DeleteBefore(impatient, offset) // It is only started.
		c.node.later(0, func() {})
	}
}

// producer is idempotent: it keeps a few batches in flight, and sends them again after any trouble.
type producer struct {
	group *group
	id    int64
	// Sequences below acked are acknowledged, those below sent are in flight, and those below made exist.
	acked, sent, made int32
	attempt           int
	answeredAt        time.Time
	target            *replicaCopy
	lastOffset        record.Offset
	stopped           bool
	// unknown counts the outcomes that left a batch in doubt.
	unknown int
}

func (g *group) produce(id int64, interval time.Duration) *producer {
	p := &producer{group: g, id: id, lastOffset: -1}
	g.w.every(interval, p.act)
	return p
}

func (p *producer) startOver() { p.attempt, p.sent, p.target = p.attempt+1, p.acked, nil }

func (p *producer) act() {
	g, w := p.group, p.group.w
	if !p.stopped {
		p.made = min(p.made+1+w.rng.Int32N(2), p.acked+3)
	}
	if p.target != nil && (!slices.Contains(p.target.node.copies, p.target) || (p.sent > p.acked && w.now.Sub(p.answeredAt) > 2*time.Second)) {
		p.startOver()
	}
	if asked := w.nodes[w.rng.IntN(len(w.nodes))]; p.target == nil && asked.host != nil {
		if leader := asked.host.Leadership(g.id).Leader; leader != 0 {
			p.target = g.on(leader.Node())
		}
	}
	if p.sent == p.acked {
		p.answeredAt = w.now
	}
	for ; p.target != nil && p.sent < p.made; p.sent++ {
		attempt, sequence := p.attempt, p.sent
		o := p.target.send(p.id, sequence, []int{10, 10, 600, 4000}[sequence%4])
		o.then = func() {
			if attempt == p.attempt {
				p.answered(sequence, o)
			}
		}
	}
}

func (p *producer) answered(sequence int32, o *outcome) {
	w := p.group.w
	switch {
	case o.err == nil && sequence == p.acked && o.offset > p.lastOffset:
		p.acked, p.lastOffset, p.answeredAt = p.acked+1, o.offset, w.now
	case errors.Is(o.err, replica.ErrLeadershipLost), errors.Is(o.err, replica.ErrNotEnoughReplicasAfterAppend), errors.Is(o.err, storage.ErrFailed):
		p.unknown++
		p.startOver()
	case errors.Is(o.err, replica.ErrNotLeader), errors.Is(o.err, replica.ErrNotEnoughReplicas), errors.Is(o.err, storage.ErrDiskFull):
		p.startOver()
	default:
		w.fail("producer %d, with %d acknowledged up to offset %d, gets %d, %v for sequence %d", p.id, p.acked, p.lastOffset, o.offset, o.err, sequence)
	}
}

func (p *producer) finish() {
	p.group.w.t.Helper()
	p.stopped = true
	p.group.w.await("every batch is acknowledged", time.Minute, func() bool { return p.acked == p.made })
}
