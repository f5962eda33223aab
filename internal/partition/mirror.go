package partition

import (
	"context"
	"errors"
	"fmt"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage"
)

// Why a mirror's partition refuses a batch.
var (
	// errReadOnly meets only a batch that the broker admitted just before a change, so its client should try again.
	errReadOnly = fmt.Errorf("%w: the partition is read-only", replica.ErrNotLeader)
	// ErrPromoted means that the mirror may write no more.
	ErrPromoted = errors.New("the partition is no longer this mirror's")
	// ErrOutOfStep means that the log does not end where the mirror believes.
	ErrOutOfStep = errors.New("an earlier batch was not copied")
)

// mostCopiedTransactions bounds the search that each marker costs. No coordinator limits those of a source.
const mostCopiedTransactions = 10_000

var errManyTransactions = fmt.Errorf("the source has left %d transactions open in the partition, and no more are copied", mostCopiedTransactions)

// isHollow reports a mirrored batch whose events compaction had removed. It must
// open no transaction, since its marker may be gone too.
func isHollow(b record.Batch) bool { return b.Count() == 0 && !b.IsControl() }

// Tenure is a mirror's right to write to a partition during one leader epoch.
type Tenure struct {
	Mirror int64 // its serial
	Epoch  record.Epoch
}

func (p *Partition) checkTenure(t Tenure) error {
	switch {
	case t.Epoch != p.status.Epoch:
		return replica.ErrNotLeader
	case t.Mirror <= p.leader.promoted || !p.config.Load().Mirrored:
		return ErrPromoted
	}
	return nil
}

// Copy appends a batch at the offsets that it states, if the log ends at after. It never blocks, and neither
// may done. The batch has passed CheckCopy, begins at or past after, and is handed over.
func (p *Partition) Copy(t Tenure, after record.Offset, b record.Batch, done func(error)) {
	p.replica.Submit(step{done: done, prepare: func(with replica.Proposing) ([]byte, error) {
		if err := p.checkTenure(t); err != nil {
			return nil, err
		}
		if p.leader.next != after || b.BaseOffset() < after {
			return nil, ErrOutOfStep
		}
		if len(p.transactions.open) >= mostCopiedTransactions && b.IsTransactional() && !b.IsControl() {
			return nil, errManyTransactions
		}
		if err := with.Admit(len(b)); err != nil {
			return nil, err
		}
		return p.place(b, b.BaseOffset()), nil
	}})
}

// place proposes a batch without looking at its producer's sequence.
func (p *Partition) place(b record.Batch, at record.Offset) record.Batch {
	b.Stamp(at, p.status.Epoch)
	if p.leader.next = b.NextOffset(); !isHollow(b) {
		p.producers.propose(b)
	}
	return b
}

// Settle answers at the leader, once all that was appended before the call is committed.
func (p *Partition) Settle(ctx context.Context) (Status, error) {
	err := p.replica.AwaitLeader(ctx)
	return p.Status(), err
}

// OpenTransactions is how many transactions have no marker yet.
func (p *Partition) OpenTransactions() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.transactions.open)
}

// FollowStart moves the log's start towards the source's, as far as capture allows.
func (p *Partition) FollowStart(t Tenure, start record.Offset) {
	status := p.Status()
	if start = min(start, status.End, p.heldFrom()); start > status.Start {
		p.replica.Submit(step{prepare: p.commandIn(t, moveStart, int64(start)), done: func(error) {}}) // The next call tries again.
	}
}

// Abandon is for a log whose continuation the source has deleted. The markers of its open
// transactions are lost, so if there are any, all events go, as they have at the source.
func (p *Partition) Abandon(ctx context.Context, t Tenure) error {
	if p.OpenTransactions() == 0 {
		return nil
	}
	if err := p.take(ctx, p.commandIn(t, moveStart, int64(p.Status().End))); err != nil {
		return err
	}
	return p.take(ctx, p.commandIn(t, forgetSource, 0))
}

func (p *Partition) commandIn(t Tenure, kind, number int64) preparation {
	return func(replica.Proposing) ([]byte, error) {
		if err := p.checkTenure(t); err != nil {
			return nil, err
		}
		return storage.CommandData(command(kind, number)), nil
	}
}

// Promote ends a mirror's writes for good, aborts the open transactions, and forgets the source's
// producers, whose ids this cluster may give out too. It may be repeated at any time.
func (p *Partition) Promote(ctx context.Context, mirror int64) error {
	for finished := false; !finished; {
		err := p.take(ctx, func(with replica.Proposing) ([]byte, error) {
			if finished = p.promoted >= mirror; finished {
				return nil, nil
			}
			if p.leader.promoted = max(p.leader.promoted, mirror); p.leader.forgetting == mirror {
				return nil, nil // Another call's command is on its way.
			}
			if abort := p.producers.nextAbort(); abort.ProducerID != record.NoProducer {
				return p.place(abort.Batch(with.Now.UnixMilli()), p.leader.next), nil
			}
			p.leader.forgetting = mirror
			return storage.CommandData(command(forgetSource, mirror)), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// nextAbort ends the open transaction with the lowest producer id. It has NoProducer if there is none.
func (ps *producers) nextAbort() record.Marker {
	abort := record.Marker{ProducerID: record.NoProducer}
	for id, p := range ps.byID {
		if s := p.ahead; s.open && (abort.ProducerID == record.NoProducer || id < abort.ProducerID) {
			abort = record.Marker{ProducerID: id, ProducerEpoch: s.epoch, CoordinatorEpoch: s.coordinatorEpoch}
		}
	}
	return abort
}

// Rewind returns an offset from which Scan gives the last n batches before another, or all that there are.
func (p *Partition) Rewind(before record.Offset, n int) (from record.Offset, err error) {
	segments, start := p.segments.Load(), p.Status().Start
	for from = before; n > 0 && from > start && err == nil; n-- {
		from, err = segments.EndBefore(from - 1)
	}
	return max(from, start), p.explain(segments, err)
}
