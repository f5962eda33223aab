package partition

import (
	"context"
	"errors"
	"iter"
	"slices"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

// Read is ReadCopy at the leader only.
func (p *Partition) Read(from record.Offset, maxBytes int, atLeastOne bool) (segment.Span, Status, error) {
	span, status, err := p.ReadCopy(from, maxBytes, atLeastOne)
	if !status.Leading {
		// Above all, "out of range" would make the reader give up its position.
		return segment.Span{}, status, replica.ErrNotLeader
	}
	return span, status, err
}

// ReadCopy returns whole committed batches, from the one that holds offset from,
// up to maxBytes. With atLeastOne, the first batch may exceed that. The copy may
// be behind: ErrOutOfRange is the partition's answer only after Sync.
func (p *Partition) ReadCopy(from record.Offset, maxBytes int, atLeastOne bool) (segment.Span, Status, error) {
	segments := p.segments.Load()
	span, err := segments.Read(from, maxBytes, atLeastOne)
	status := p.Status()
	if span.Len() > 0 {
		// A batch is readable an instant before it is applied.
		status.End = max(status.End, span.End())
	}
	return span, status, p.explain(segments, err)
}

// explain tells a read that lost its segments to a rebuild or a removal from one that failed.
func (p *Partition) explain(segments *segment.Log, err error) error {
	if err != nil && segments.Closed() {
		return replica.ErrNotLeader
	}
	return p.noteDamage(err)
}

// noteDamage has a damaged copy replaced.
func (p *Partition) noteDamage(err error) error {
	if err != nil && p.replica != nil && errors.As(err, new(*segment.DamageError)) {
		p.replica.ReportDamage(err)
	}
	return err
}

// vouchForEpochs must wait until the epochs are those of the attached segments.
func (m *machine) vouchForEpochs() {
	if segments := m.segments.Load(); segments != nil {
		segments.CheckEpochsWith((*Partition)(m).EpochAt)
	}
}

// Sync returns once this copy shows all that was committed before the call.
func (p *Partition) Sync(ctx context.Context) error { return p.replica.Sync(ctx) }

// SyncAll is Sync for many partitions at once. It returns nil, or an error or nil for each.
func SyncAll(ctx context.Context, partitions []*Partition) (errs []error) {
	type result struct {
		index int
		err   error
	}
	if !slices.ContainsFunc(partitions, func(p *Partition) bool { return !p.replica.Alone() }) {
		return nil
	}
	results := make(chan result, len(partitions))
	for i, p := range partitions {
		p.replica.SyncThen(func(err error) { results <- result{i, err} })
	}
	for range partitions {
		select {
		case r := <-results:
			if r.err != nil && errs == nil {
				errs = make([]error, len(partitions))
			}
			if r.err != nil {
				errs[r.index] = r.err
			}
		case <-ctx.Done():
			return slices.Repeat([]error{ctx.Err()}, len(partitions))
		}
	}
	return errs
}

// Scan lends each batch, from the one that holds offset from to the log's end.
func (p *Partition) Scan(from record.Offset) iter.Seq2[record.Batch, error] {
	return func(yield func(record.Batch, error) bool) {
		for batch, err := range p.segments.Load().Scan(from) {
			if !yield(batch, p.noteDamage(err)) {
				return
			}
		}
	}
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
	if bound := p.segments.Load().NewestTimestamp(); bound >= 0 {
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
			return p.noteDamage(err)
		} else if p.Status().Start == start {
			return replica.ErrNotLeader
		}
	}
}

func (p *Partition) visitRecords(start record.Offset, since int64, visit func(Position) bool) error {
	for batch, err := range p.segments.Load().ScanSince(since) {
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
