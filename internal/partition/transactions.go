package partition

import (
	"errors"
	"fmt"
	"sort"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// Why a transaction's batch or marker is refused.
var (
	ErrTransactionEnded = errors.New("the batch belongs to a transaction that has ended")
	ErrInTransaction    = errors.New("the producer has a transaction open, and the batch is not part of it")
	ErrNoTransaction    = errors.New("the producer has no transaction open in the partition")
)

// standing is where a producer's batches and markers have left it.
type standing struct {
	epoch int16
	open  bool
	// ended is the serial of its last transaction here. It fences a write that
	// was delayed past its marker, and a marker that is sent again.
	ended            int64
	coordinatorEpoch int32
}

// markerOf is for batches that have passed admitMarker.
func markerOf(b record.Batch) record.Marker {
	m, err := b.Marker()
	if err != nil {
		panic(fmt.Sprintf("partition: the control batch at offset %d: %v", b.BaseOffset(), err))
	}
	return m
}

func (s *standing) advance(b record.Batch) {
	s.epoch = max(s.epoch, b.ProducerEpoch())
	if s.open = b.IsTransactional() && !b.IsControl(); b.IsControl() {
		m := markerOf(b)
		s.ended, s.coordinatorEpoch = max(s.ended, m.Serial), m.CoordinatorEpoch
	}
}

func (s standing) admit(b record.Batch, serial int64) error {
	switch {
	case b.IsTransactional() && serial <= s.ended:
		return fmt.Errorf("%w: number %d of producer %d", ErrTransactionEnded, serial, b.ProducerID())
	case !b.IsTransactional() && s.open:
		return fmt.Errorf("%w: producer %d", ErrInTransaction, b.ProducerID())
	}
	return nil
}

// A coordinator's marker is never refused: its decision is final, and it would retry for ever.
func (s standing) admitMarker(b record.Batch) (repeated bool, err error) {
	m, err := b.Marker()
	switch {
	case err != nil:
		return false, err
	case m.Serial != 0:
		return m.Serial <= s.ended, nil
	case !s.open:
		return false, fmt.Errorf("%w: producer %d", ErrNoTransaction, m.ProducerID)
	case m.ProducerEpoch != s.epoch:
		return false, fmt.Errorf("%w: producer %d is at epoch %d, not %d", ErrStaleProducerEpoch, m.ProducerID, s.epoch, m.ProducerEpoch)
	}
	return false, nil
}

// Aborted is a transaction whose events a reader of committed data passes over.
type Aborted struct {
	ProducerID int64
	// First is the offset of its first event, and Last that of its marker.
	First, Last record.Offset
	// stable is where the oldest open transaction began after this one ended, which bounds a search.
	stable record.Offset
}

// abortedList rises in Last and in stable. Its elements are never overwritten, so a reader may keep it.
type abortedList []Aborted

func (l abortedList) from(offset record.Offset) abortedList {
	return l[sort.Search(len(l), func(i int) bool { return l[i].Last >= offset }):]
}

// within returns the transactions that reach into [from, to).
func (l abortedList) within(from, to record.Offset) (found []Aborted) {
	for _, a := range l.from(from) {
		if a.First < to {
			found = append(found, a)
		}
		if a.stable >= to {
			break
		}
	}
	return found
}

type openTransaction struct {
	first record.Offset
	standing
}

// transactions is the committed state that readers need.
type transactions struct {
	open    map[int64]openTransaction
	aborted abortedList
	// revision rises when aborted loses entries.
	revision uint64
}

// commit takes a transactional batch or a marker, and its producer's standing after it.
func (ts *transactions) commit(b record.Batch, after standing) {
	id := b.ProducerID()
	t, wasOpen := ts.open[id]
	if after.open {
		if !wasOpen {
			t.first = b.BaseOffset()
		}
		ts.begin(id, openTransaction{t.first, after})
		return
	}
	delete(ts.open, id)
	if wasOpen && !markerOf(b).Commit {
		ts.aborted = append(ts.aborted, Aborted{id, t.first, b.BaseOffset(), ts.stable(b.NextOffset())})
	}
}

func (ts *transactions) begin(id int64, t openTransaction) {
	if ts.open == nil {
		ts.open = map[int64]openTransaction{}
	}
	ts.open[id] = t
}

func (ts *transactions) stable(end record.Offset) record.Offset {
	for _, t := range ts.open {
		end = min(end, t.first)
	}
	return end
}

// forgetBefore drops the aborted transactions whose events are gone.
func (ts *transactions) forgetBefore(offset record.Offset) {
	if kept := ts.aborted.from(offset); len(kept) < len(ts.aborted) {
		ts.aborted = append(abortedList(nil), kept...)
		ts.revision++
	}
}

// OpenTransaction returns, at the leader, a serial under which the producer may
// go on with the transaction that it has open here. The next marker voids it.
func (p *Partition) OpenTransaction(id int64, epoch int16) (serial int64, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, open := p.transactions.open[id]
	return t.ended + 1, open && t.epoch == epoch && p.status.Leading
}

// ReadStable is ReadCopy up to the stable offset. It also lists the aborted transactions in the span.
func (p *Partition) ReadStable(from record.Offset, maxBytes int, atLeastOne bool) (segment.Span, []Aborted, Status, error) {
	for {
		p.mu.Lock()
		segments, stable, before := p.segments.Load(), p.status.Stable, p.transactions
		p.mu.Unlock()
		span, err := segments.ReadBefore(from, stable, maxBytes, atLeastOne)
		p.mu.Lock()
		status, revision := p.status, p.transactions.revision
		p.mu.Unlock()
		// Otherwise the list may name a transaction whose marker compaction has removed.
		if revision == before.revision {
			var aborted []Aborted
			if span.Len() > 0 {
				aborted = before.aborted.within(from, span.End())
			}
			return span, aborted, status, p.explain(segments, err)
		}
	}
}

// Aborted lists the aborted transactions that have events in the log.
func (p *Partition) Aborted() []Aborted {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.transactions.aborted.within(p.status.Start, p.status.End)
}
