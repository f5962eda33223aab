package partition

import (
	"errors"
	"slices"

	"caudal/internal/record"
)

// LastEvent finds the last record before an offset that is neither a marker nor
// aborted. If all such records have been deleted, it gives the offset before the
// log's start, with no timestamp.
func (p *Partition) LastEvent(before record.Offset) (Position, error) {
	for status := p.Status(); min(before, status.End) > status.Start; status = p.Status() {
		before = min(before, status.End)
		last, err := p.lastInBatch(before)
		if err == nil && last.Offset < status.Start {
			var previous record.Offset
			if previous, err = p.segments.Load().EndBefore(before - 1); err == nil {
				before = previous
				continue
			}
		}
		// Retention may have come between.
		if !errors.Is(err, ErrOutOfRange) || p.Status().Start == status.Start {
			return last, err
		}
	}
	return Position{p.Status().Start - 1, record.NoTimestamp, record.NoEpoch}, nil
}

// lastInBatch looks only at the batch that holds the offset before the given one.
func (p *Partition) lastInBatch(before record.Offset) (last Position, err error) {
	last.Offset = -1
	p.mu.Lock()
	aborted := p.transactions.aborted
	p.mu.Unlock()
	for batch, err := range p.Scan(before - 1) {
		if err != nil || batch.IsControl() || aborted.holds(batch) {
			return last, err
		}
		for r, err := range batch.Records() {
			if err != nil {
				return last, err
			}
			if r.Offset < before {
				last = Position{r.Offset, r.Timestamp, batch.LeaderEpoch()}
			}
		}
		break
	}
	return last, nil
}

func (l abortedList) holds(b record.Batch) bool {
	return b.IsTransactional() &&
		slices.ContainsFunc(l.within(b.BaseOffset(), b.NextOffset()), func(a Aborted) bool { return a.ProducerID == b.ProducerID() })
}
