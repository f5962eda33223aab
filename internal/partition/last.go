package partition

import (
	"errors"

	"caudal/internal/record"
)

// LastEvent finds the last record before an offset that is no transaction
// marker. If all such records have been deleted, it gives the offset before the
// log's start, with no timestamp.
func (p *Partition) LastEvent(before record.Offset) (Position, error) {
	for status := p.Status(); min(before, status.End) > status.Start; status = p.Status() {
		before = min(before, status.End)
		last, base, err := p.lastInBatch(before)
		switch {
		case errors.Is(err, ErrOutOfRange) && p.Status().Start > status.Start: // Retention came between.
		case err != nil || last.Offset >= status.Start:
			return last, err
		default:
			before = min(before-1, base)
		}
	}
	return Position{p.Status().Start - 1, record.NoTimestamp, record.NoEpoch}, nil
}

// lastInBatch looks only at the batch that holds the offset before the given one.
func (p *Partition) lastInBatch(before record.Offset) (last Position, base record.Offset, err error) {
	last.Offset = -1
	for batch, err := range p.Scan(before - 1) {
		if err != nil {
			return last, 0, err
		}
		for r, err := range batch.Records() {
			if err != nil {
				return last, 0, err
			}
			if !batch.IsControl() && r.Offset < before {
				last = Position{r.Offset, r.Timestamp, batch.LeaderEpoch()}
			}
		}
		return last, batch.BaseOffset(), nil
	}
	return last, before, nil
}
