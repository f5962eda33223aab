package partition

import (
	"context"
	"hash/maphash"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// maxPassKeys bounds the memory of compaction, to about 50 MB. More keys take more passes.
const maxPassKeys = 1_000_000

// keyHash stands for a key. Its seeds are secret, so no client can make two keys collide.
type keyHash [2]uint64

// pass decides what one run of compaction keeps. It sees the batches in order.
type pass struct {
	before segment.Cleaning
	// The pass thins the batches in [start, end), and drops those before.
	start, end record.Offset
	aborted    map[int64]abortedList
	// horizon is for the tombstones and markers that have none yet.
	now, horizon int64

	seeds  [2]maphash.Seed
	newest map[keyHash]record.Offset
	// holding has the producers whose present transaction has kept an event, and so needs its marker.
	holding map[int64]bool
	// due is the earliest horizon of what has been kept, or 0.
	due int64
}

func newPass(before segment.Cleaning, start record.Offset, aborted abortedList, now, tombstoneMs int64) *pass {
	p := &pass{
		before: before, start: start, now: now, horizon: now + tombstoneMs,
		seeds:   [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		aborted: map[int64]abortedList{}, newest: map[keyHash]record.Offset{}, holding: map[int64]bool{},
	}
	for _, a := range aborted {
		p.aborted[a.ProducerID] = append(p.aborted[a.ProducerID], a)
	}
	return p
}

func (p *pass) hash(key []byte) keyHash {
	return keyHash{maphash.Bytes(p.seeds[0], key), maphash.Bytes(p.seeds[1], key)}
}

func (p *pass) isAborted(b record.Batch) bool {
	own := p.aborted[b.ProducerID()].from(b.BaseOffset())
	return b.IsTransactional() && len(own) > 0 && own[0].First <= b.BaseOffset()
}

// findNewest reads what is not compacted yet, up to limit or until it has c.MaxKeys, and ends the pass there.
func (p *pass) findNewest(ctx context.Context, segments *segment.Log, limit record.Offset, c Cleaning) error {
	if p.end = max(p.before.Offset, p.start); p.end >= limit {
		return nil
	}
	for b, err := range segments.Scan(p.end) {
		if err != nil {
			return err
		}
		if !b.IsControl() && !p.isAborted(b) {
			for r, err := range b.Records() {
				if err != nil {
					return err
				}
				if r.Key != nil {
					p.newest[p.hash(r.Key)] = r.Offset
				}
			}
		}
		c.Rest()
		if p.end = b.NextOffset(); p.end >= limit || len(p.newest) >= c.MaxKeys || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// thin is a segment.Thinner.
func (p *pass) thin(b record.Batch, last bool) (record.Batch, error) {
	switch {
	case b.NextOffset() > p.end:
		return b, nil
	case b.IsControl():
		return p.thinMarker(b, last)
	}
	kept, err := p.thinEvents(b)
	switch {
	case err == nil && kept == nil && last:
		return b.Emptied(), nil
	case kept != nil && b.IsTransactional():
		p.holding[b.ProducerID()] = true
	}
	return kept, err
}

// horizonOf does not trust a horizon that a producer has set.
func (p *pass) horizonOf(b record.Batch) (horizon int64, passed bool) {
	if own := b.DeleteHorizon(); own != record.NoTimestamp && b.NextOffset() <= p.before.Offset {
		return own, p.now >= own
	}
	return p.horizon, false
}

// thinMarker lets a marker outlast its events as a tombstone does, for a reader that has seen them.
func (p *pass) thinMarker(b record.Batch, last bool) (record.Batch, error) {
	needed := p.holding[b.ProducerID()]
	delete(p.holding, b.ProducerID())
	horizon, passed := p.horizonOf(b)
	switch {
	case needed, passed && last:
		return b, nil
	case passed:
		return nil, nil
	}
	p.due = earlier(p.due, horizon)
	return b.Thin(horizon, func(record.Record) bool { return true })
}

func (p *pass) thinEvents(b record.Batch) (record.Batch, error) {
	if b.NextOffset() <= p.start || p.isAborted(b) {
		return nil, nil
	}
	horizon, passed := p.horizonOf(b)
	// An event without a key is from before the topic was compacted, and nothing replaces it.
	keep := func(r record.Record) bool {
		return r.Key == nil || p.newest[p.hash(r.Key)] <= r.Offset && (r.Value != nil || !passed)
	}
	kept, hasTombstone := 0, false
	for r, err := range b.Records() {
		if err != nil {
			return nil, err
		}
		if keep(r) {
			kept, hasTombstone = kept+1, hasTombstone || r.Key != nil && r.Value == nil
		}
	}
	if hasTombstone {
		p.due = earlier(p.due, horizon)
	} else {
		horizon = record.NoTimestamp
	}
	switch {
	case kept == 0:
		return nil, nil
	case kept == b.Count() && horizon == b.DeleteHorizon():
		return b, nil
	}
	return b.Thin(horizon, keep)
}

// cleaningAt describes the log once the pass has come to an offset.
func (p *pass) cleaningAt(offset record.Offset) segment.Cleaning {
	c := segment.Cleaning{Offset: max(p.before.Offset, min(offset, p.end)), Due: p.due}
	if offset < p.before.Offset {
		c.Due = earlier(c.Due, p.before.Due)
	}
	return c
}

// earlier takes 0 for "never".
func earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
