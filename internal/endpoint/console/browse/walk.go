package browse

import (
	"context"
	"errors"
	"slices"

	"caudal/internal/broker"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// Reads begin small, since they count against the namespace's throughput, and most pages need few events.
const firstRead, largestRead = 8 << 10, 1 << 20

// walk is a page's way through one partition.
type walk struct {
	*reading
	partition int32
	// The offsets in [low, high) are left.
	low, high record.Offset
	scanned   int

	found      []Event
	foundBytes int
	// window is how many offsets are thought to fit in a read, since a log can be read only forwards.
	window record.Offset
}

func (w *walk) done() bool { return w.low >= w.high }

func (w *walk) position() record.Offset {
	if w.Forward {
		return w.low
	}
	return w.high
}

func (w *walk) advance(to record.Offset) {
	if w.Forward {
		w.low = to
	} else {
		w.high = to
	}
}

// giveBack returns to just before an event.
func (w *walk) giveBack(e *Event) {
	if w.scanned = e.scannedBefore; w.Forward {
		w.low = e.Offset
	} else {
		w.high = e.Offset + 1
	}
}

// satisfied reports whether a further event could not get into the page.
func (w *walk) satisfied() bool {
	if len(w.found) >= w.Limit || w.foundBytes >= maxPageBytes {
		return true
	}
	kept := w.page.Events
	return len(kept) == w.Limit && len(w.found) > 0 && !w.precedes(&w.found[len(w.found)-1], &kept[len(kept)-1])
}

// run finds events until it has enough, or has done its share of the work.
func (w *walk) run(ctx context.Context, share int) ([]Event, error) {
	began, limit := w.position(), w.work+share
	stops := func() bool {
		return w.done() || w.satisfied() || w.position() != began && (w.work >= limit || w.exhausted())
	}
	w.window = 1
	for size := firstRead; !stops(); size = min(2*size, largestRead) {
		batches, reached, err := w.read(ctx, size)
		if errors.Is(err, partition.ErrOutOfRange) {
			break // Retention has overtaken it, which the next page will see.
		} else if err != nil {
			return w.found, err
		}
		for _, batch := range batches {
			if err := w.scan(batch); err != nil || stops() {
				return w.found, err
			}
		}
		w.advance(reached)
	}
	return w.found, nil
}

// read returns the next batches in the page's order, and the position after them.
func (w *walk) read(ctx context.Context, size int) (batches []record.Batch, reached record.Offset, err error) {
	if w.Forward {
		batches, reached, err = w.fetch(ctx, w.low, size)
		return batches, min(reached, w.high), err
	}
	from := max(w.high-w.window, w.low)
	batches, reached, err = w.fetch(ctx, from, size)
	if err != nil || reached < w.high {
		w.window = max(min(reached-from, w.window/2), 1)
		return nil, w.high, err
	}
	used := 1
	for _, batch := range batches {
		used += batch.Size()
	}
	if len(batches) > 0 {
		from = max(min(from, batches[0].BaseOffset()), w.low)
	}
	// The next read is larger, which leaves room for error. Only a gap widens the window by much.
	growth := min(float64(min(size, largestRead/2))/float64(used), 16)
	w.window = max(record.Offset(min(float64(w.high-from)*growth, float64(w.high))), 1)
	slices.Reverse(batches)
	return batches, from, nil
}

// fetch returns the committed events' batches from an offset up to high, and how far it got.
func (w *walk) fetch(ctx context.Context, from record.Offset, size int) (batches []record.Batch, reached record.Offset, _ error) {
	fetch := peer.Fetch{MaxBytes: size, Reads: []peer.Read{{
		Topic: broker.TopicRef{ID: w.topic.ID}, Partition: w.partition,
		Want: peer.Want{Offset: from, MaxBytes: size, Epoch: record.NoEpoch, LastEpoch: record.NoEpoch},
	}}, MinBytes: 1, Wait: maxWorkTime} // This node's copy may be a moment behind the leader's.
	w.session.Fetch(ctx, &fetch)
	read := &fetch.Reads[0]
	switch {
	case read.Err != nil:
		return nil, 0, read.Err
	case read.Events.Len() == 0 && read.Status.Stable < w.high:
		return nil, 0, context.DeadlineExceeded
	case read.Events.Len() == 0:
		return nil, w.high, nil
	}
	data := make([]byte, read.Events.Len())
	if err := read.Events.Fill(data, 0); errors.Is(err, replica.ErrNotLeader) {
		return nil, from, nil // Compaction has replaced the segment, so it is read again.
	} else if err != nil {
		return nil, 0, err
	}
	w.work += len(data)
	sieve := read.Sieve()
	for batch, err := range record.Split(data) {
		if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return nil, 0, err
		}
		if sieve.Passes(batch) && batch.BaseOffset() < w.high {
			batches = append(batches, batch)
		}
	}
	return batches, read.Events.End(), nil
}

// scan takes a batch's events, and moves past the batch unless that fills the page.
func (w *walk) scan(batch record.Batch) error {
	matches, seen, err := w.matchesIn(batch)
	if err != nil {
		return err
	}
	wanted := map[record.Offset]int{}
	for _, e := range matches {
		if w.satisfied() {
			w.giveBack(&e)
			break
		}
		wanted[e.Offset] = len(w.found)
		w.found, w.foundBytes = append(w.found, e), w.foundBytes+e.size
	}
	if len(wanted) == len(matches) {
		if w.scanned += seen; w.Forward {
			w.low = min(batch.NextOffset(), w.high)
		} else {
			w.high = max(batch.BaseOffset(), w.low)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	for r, err := range batch.Records() {
		if err != nil {
			return err
		}
		if at, ok := wanted[r.Offset]; ok {
			w.found[at].keep(&r)
		}
	}
	return nil
}

// matchesIn lists a batch's first matches in the page's order, without their content: all of them, or
// more than a page takes.
func (w *walk) matchesIn(batch record.Batch) (matches []Event, seen int, _ error) {
	for r, err := range batch.Records() {
		if err != nil {
			return nil, 0, err
		}
		own, size := measure(&r)
		if batch.Codec() != record.None {
			w.work += size
		}
		if r.Offset < w.low || r.Offset >= w.high {
			continue
		}
		if seen++; w.Matches != nil && !w.Matches(&r) {
			continue
		}
		matches = append(matches, Event{
			Partition: w.partition, Record: record.Record{Offset: r.Offset, Timestamp: r.Timestamp},
			Bytes: own, size: min(size, MaxEventBytes), walk: w, scannedBefore: seen - 1,
		})
		if w.Forward && len(matches) > w.Limit {
			break
		} else if len(matches) > 2*w.Limit {
			matches = slices.Delete(matches, 0, w.Limit)
		}
	}
	for i := range matches {
		if e := &matches[i]; w.Forward {
			e.scannedBefore += w.scanned
		} else {
			e.scannedBefore = w.scanned + seen - 1 - e.scannedBefore
		}
	}
	if !w.Forward {
		slices.Reverse(matches)
	}
	return matches, seen, nil
}
