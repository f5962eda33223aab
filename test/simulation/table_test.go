package simulation

import (
	"errors"
	"maps"

	"caudal/internal/partition"
	"caudal/internal/record"
)

// table is the history of a compacted group: each event as the first copy to commit it showed it.
type table struct {
	group *group
	// trimmed lets the faults move the log's start too.
	trimmed bool
	made    int64

	written      map[record.Offset]*change
	open         map[int64][]*change // by producer
	acknowledged []acknowledgement
	// thinnedImages counts the copies that have begun with, or leapt to, what another had compacted.
	thinnedImages int
}

type change struct {
	name      int64
	key       string
	size      int // -1 in a tombstone
	committed bool
}

// A copy is read again only once its copyState has changed.
type copyState struct {
	start, stable          record.Offset
	passSteps, diskChanges int
}

type tableCheck struct {
	copyState
	events, keys int
}

type acknowledgement struct {
	offset record.Offset
	name   int64
}

func changeOf(r record.Record) change {
	c := change{r.Timestamp, string(r.Key), len(r.Value), true}
	if r.Value == nil {
		c.size = -1
	}
	return c
}

// observe runs after every turn, so it sees a batch before any copy can have compacted it.
func (tb *table) observe(c *replicaCopy) {
	g, status := tb.group, c.Status()
	from, thinned := max(c.read, status.Start), false
	if from >= status.End {
		return
	}
	for b, err := range c.Scan(from) {
		g.w.must(err)
		thinned = thinned || c.read > 0 && b.BaseOffset() > from || b.Count() < int(b.NextOffset()-b.BaseOffset())
		if from = b.NextOffset(); b.NextOffset() > g.end {
			tb.extend(b)
		}
	}
	if c.read = from; thinned {
		tb.thinnedImages++
	}
}

func (tb *table) extend(b record.Batch) {
	g, id := tb.group, b.ProducerID()
	if b.BaseOffset() != g.end {
		g.w.fail("the log goes on at offset %d, not %d", b.BaseOffset(), g.end)
	}
	if g.end = b.NextOffset(); b.IsControl() {
		marker, err := b.Marker()
		g.w.must(err)
		for _, c := range tb.open[id] {
			c.committed = marker.Commit
		}
		delete(tb.open, id)
		return
	}
	for r, err := range b.Records() {
		g.w.must(err)
		c := new(changeOf(r))
		if tb.written[r.Offset] = c; b.IsTransactional() {
			c.committed, tb.open[id] = false, append(tb.open[id], c)
		}
	}
}

// check demands that a reader of committed data gets from a copy only committed events,
// and ends with the newest of each key. It counts the events and the keys that are left.
func (tb *table) check(c *replicaCopy) (events, keys int) {
	w, status := tb.group.w, c.Status()
	now := copyState{status.Start, status.Stable, c.passSteps, c.node.diskChanges}
	if now == c.checked.copyState {
		return c.checked.events, c.checked.keys
	}
	got, want := map[string]int64{}, map[string]int64{}
	apply := func(state map[string]int64, e change) {
		if state[e.key] = e.name; e.size < 0 {
			delete(state, e.key)
		}
	}
	for offset := status.Start; offset < status.Stable; offset++ {
		if e := tb.written[offset]; e != nil && e.committed {
			apply(want, *e)
		}
	}
	for next := status.Start; next < status.Stable; {
		next = c.fetchCommitted(next, func(r record.Record) {
			if known := tb.written[r.Offset]; known == nil || *known != changeOf(r) {
				w.fail("replica %d shows %+v at offset %d, which was %+v", c.id, changeOf(r), r.Offset, known)
			}
			events++
			apply(got, changeOf(r))
		})
	}
	if !maps.Equal(got, want) {
		w.fail("a reader of replica %d ends with\n%v, and not\n%v", c.id, got, want)
	}
	c.checked = tableCheck{now, events, len(want)}
	return events, len(want)
}

// fetchCommitted is one fetch of Java's consumer, which knows where an aborted transaction ends only by its marker.
func (c *replicaCopy) fetchCommitted(from record.Offset, visit func(record.Record)) (next record.Offset) {
	w := c.group.w
	span, aborted, _, err := c.ReadStable(from, 1+w.rng.IntN(8000), true)
	data := make([]byte, span.Len())
	if w.must(errors.Join(err, span.Fill(data, 0))); span.Len() == 0 {
		w.fail("replica %d gives nothing at offset %d, below its stable offset", c.id, from)
	}
	waiting, skipping := map[partition.Aborted]bool{}, map[int64]bool{}
	for _, a := range aborted {
		waiting[a] = true
	}
	for b, err := range record.Split(data) {
		w.must(errors.Join(err, b.Verify()))
		for a := range waiting {
			if a.First < b.NextOffset() {
				skipping[a.ProducerID] = true
				delete(waiting, a)
			}
		}
		if b.IsControl() {
			if marker, _ := b.Marker(); !marker.Commit {
				delete(skipping, b.ProducerID())
			}
			continue
		}
		for r, err := range b.Records() {
			if w.must(err); r.Offset >= from && !skipping[b.ProducerID()] {
				visit(r)
			}
		}
	}
	return span.End()
}

func (tb *table) checkAcknowledged() {
	for _, a := range tb.acknowledged {
		if known := tb.written[a.offset]; known == nil || known.name != a.name {
			tb.group.w.fail("event %d was acknowledged at offset %d, which has %+v", a.name, a.offset, known)
		}
	}
}
