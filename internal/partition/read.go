package partition

import (
	"errors"
	"iter"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

// Read returns whole committed batches, from the one that holds offset from, up
// to maxBytes. With atLeastOne, the first batch may exceed that.
func (p *Partition) Read(from record.Offset, maxBytes int, atLeastOne bool) (segment.Span, Status, error) {
	span, err := p.segments.Read(from, maxBytes, atLeastOne)
	status := p.Status()
	if !status.Leading {
		// Above all, "out of range" would make the reader give up its position.
		return segment.Span{}, status, replica.ErrNotLeader
	}
	if span.Len() > 0 {
		// A batch is readable an instant before it is applied.
		status.End = max(status.End, span.End())
	}
	return span, status, err
}

// Scan lends each batch, from the one that holds offset from to the log's end.
func (p *Partition) Scan(from record.Offset) iter.Seq2[record.Batch, error] {
	return p.segments.Scan(from)
}

// Position is a record's place in the log and in time.
type Position struct {
	Offset    record.Offset
	Timestamp int64
	Epoch     record.Epoch
}

// OffsetAt finds the first record whose timestamp is at or after the given one.
func (p *Partition) OffsetAt(timestamp int64) (found Position, ok bool, err error) {
	err = p.recordsSince(timestamp, func(at Position) bool {
		found, ok = at, true
		return false
	})
	return found, ok, err
}

// Newest finds the first of the records with the largest timestamp.
func (p *Partition) Newest() (found Position, ok bool, err error) {
	if bound := p.segments.NewestTimestamp(); bound >= 0 {
		found, ok, err = p.OffsetAt(bound)
		if ok || err != nil {
			return found, ok, err
		}
	}
	// The record that set the bound has been deleted, so all that are left must be read.
	err = p.recordsSince(0, func(at Position) bool {
		if !ok || at.Timestamp > found.Timestamp {
			found, ok = at, true
		}
		return true
	})
	return found, ok, err
}

// recordsSince visits the records with a timestamp at or after since, until visit has enough.
func (p *Partition) recordsSince(since int64, visit func(Position) (more bool)) error {
	for {
		start := p.Status().Start
		// Retention may delete a segment under the scan, which then starts again.
		if err := p.visitRecords(start, since, visit); !errors.Is(err, ErrOutOfRange) {
			return err
		} else if p.Status().Start == start {
			return replica.ErrNotLeader
		}
	}
}

func (p *Partition) visitRecords(start record.Offset, since int64, visit func(Position) bool) error {
	for batch, err := range p.segments.ScanSince(since) {
		if err != nil {
			return err
		}
		for r, err := range batch.Records() {
			if err != nil {
				return err
			}
			if r.Offset >= start && r.Timestamp >= since && !visit(Position{r.Offset, r.Timestamp, batch.LeaderEpoch()}) {
				return nil
			}
		}
	}
	return nil
}
