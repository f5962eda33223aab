package simulation

import (
	"context"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"caudal/internal/partition"
	"caudal/internal/record"
)

const simulatedKeys = 12

// Snappy is slow to expand a shorter pattern.
var filler = []byte(strings.Repeat("the quick brown fox jumps over the lazy dog, and then the dog wakes up. ", 50))

// Tombstones expire while a node is away, and a pass takes several rewrites and meets its limit of keys.
var compactedTopic = partition.Config{
	RetentionMs: -1, RetentionBytes: -1, SegmentBytes: 6000, SegmentMs: 2000,
	Compaction: partition.Compaction{Enabled: true, MaxLagMs: math.MaxInt64, TombstoneMs: 1000},
}

func runCompaction(w *world, size size) {
	w.config = compactedTopic
	g := w.addGroup(2, w.someNodes(3)...)
	g.table = &table{group: g, written: map[record.Offset]*change{}, open: map[int64][]*change{}, trimmed: w.rng.IntN(3) == 0}
	writing, compacting := true, true
	for id := range int64(3) {
		teller := &teller{table: g.table, id: id}
		w.every(150*time.Millisecond, func() { teller.act(writing) })
	}
	w.every(110*time.Millisecond, func() {
		if writing {
			g.table.send(g.table.newBatch(), 0, func() {})
		}
	})
	w.every(400*time.Millisecond, func() {
		for _, c := range g.copies() {
			if g.table.check(c); compacting {
				c.compact()
			}
		}
	})
	w.suffer(size)
	w.run(3 * time.Second)
	writing = false
	w.await("every copy is compacted", 2*time.Minute, func() bool {
		w.run(time.Second)
		for _, c := range g.copies() {
			if events, keys := g.table.check(c); events > keys || c.Status().Stable < g.end {
				return false
			}
		}
		return g.atRest()
	})
	compacting = false
	w.awaitRest()
	g.table.checkAcknowledged()
	w.covered[thinnedImages] += g.table.thinnedImages
}

// pausing lets the world go on whenever a pass looks at its context, which is at every batch.
type pausing struct {
	context.Context
	pause func(time.Duration) bool
}

func (p pausing) Err() error {
	if !p.pause(0) {
		return context.Canceled
	}
	return nil
}

// compact starts a pass, as a coroutine of the node, unless one is running.
func (c *replicaCopy) compact() {
	if c.compacting {
		return
	}
	c.compacting = true
	w := c.group.w
	var err error
	resume, stop := iter.Pull(func(pause func(time.Duration) bool) {
		err = c.Compact(pausing{context.Background(), pause}, partition.Cleaning{
			Now: w.now, MaxKeys: 1 + w.rng.IntN(4*simulatedKeys), Rest: func() {},
			Await: func(_ context.Context, adopted <-chan bool) bool {
				for len(adopted) == 0 && pause(50*time.Millisecond) {
				}
				return len(adopted) > 0 && <-adopted
			},
		})
	})
	w.coroutines = append(w.coroutines, stop)
	var step func()
	hindered := false
	step = func() {
		c.passSteps++
		hindered = hindered || c.node.syncsFail || c.node.full
		if wait, more := resume(); more {
			c.node.later(wait, func() { c.node.schedule(step) })
		} else if c.compacting = false; err != nil && !hindered {
			w.fail("replica %d cannot compact: %v", c.id, err)
		}
	}
	c.node.schedule(step)
}

func (tb *table) newBatch() record.Batch {
	w := tb.group.w
	builder := record.Builder{Codec: record.Codec(w.rng.IntN(2)) * record.Snappy}
	for range 1 + w.rng.IntN(3) {
		tb.made++
		// The timestamp names the event. Low keys are the busier, so the others' tombstones last long enough to expire.
		r := record.Record{Timestamp: tb.made, Key: fmt.Append(nil, w.rng.IntN(1+w.rng.IntN(simulatedKeys)))}
		if w.rng.IntN(3) > 0 {
			r.Value = filler[:[]int{1, 10, 600, 3500}[w.rng.IntN(4)]]
		}
		builder.Add(r)
	}
	return builder.Batch()
}

// send gives a batch to the leader, once.
func (tb *table) send(b record.Batch, serial int64, acknowledged func()) {
	c := tb.group.leader()
	if c == nil {
		return
	}
	a, name := &partition.Append{Batch: b, Transaction: serial}, b.MaxTimestamp()
	a.Done = doneFunc(func() {
		if a.Err != nil {
			return
		}
		if acknowledged(); !b.IsControl() {
			tb.acknowledged = append(tb.acknowledged, acknowledgement{b.NextOffset() - 1, name})
		}
	})
	c.Append(a)
	c.node.later(0, func() {})
}

// A teller writes transactions. It repeats only the marker, as a coordinator does.
type teller struct {
	table          *table
	id, ended      int64
	sequence       int32
	ending, commit bool
}

func (t *teller) act(writing bool) {
	w, serial := t.table.group.w, t.ended+1
	if !t.ending && t.sequence > 0 && (!writing || w.rng.IntN(3) == 0) {
		t.ending, t.commit = true, w.rng.IntN(3) > 0
	}
	switch {
	case t.ending:
		marker := record.Marker{ProducerID: t.id, ProducerEpoch: int16(serial), Commit: t.commit, Serial: serial}
		t.table.send(marker.Batch(0), 0, func() {
			if t.ended < serial {
				t.ended, t.sequence, t.ending = serial, 0, false
			}
		})
	case writing:
		const attributes, transactional = 22, 0x10
		b := t.table.newBatch()
		b[attributes] |= transactional
		b.SetProducer(t.id, int16(serial), t.sequence)
		t.sequence += int32(b.Count())
		t.table.send(b, serial, func() {})
	}
}
