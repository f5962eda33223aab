package partition

import (
	"context"

	"caudal/internal/record"
	"caudal/internal/replica"
)

// Append is one batch on its way into a partition.
type Append struct {
	// Batch has passed record.Check, or is a marker. It is borrowed and changed in place, and may
	// be reused after Done only if Err is nil.
	Batch record.Batch
	// Fence, unless it is 0, is the only leader epoch in which the batch may be appended.
	Fence record.Epoch
	// Transaction is the serial of a transactional batch's transaction, as its coordinator gave it.
	Transaction int64
	// Done is told once, on any goroutine, when the results are set. It must not block.
	Done interface{ Done() }

	// Offset is that of the first record. A repeated batch gets the original's.
	Offset record.Offset
	// AppendTime is the time that the records were given, or record.NoTimestamp.
	AppendTime int64
	// Start is the log's start, which a producer needs to make sense of some errors.
	Start record.Offset
	Err   error

	partition *Partition
	// refusedIn is the epoch whose leader has refused the batch for its producer's state, or 0.
	refusedIn record.Epoch
}

// Append never blocks. Calls from one goroutine keep their order.
func (p *Partition) Append(a *Append) {
	a.partition, a.Offset, a.AppendTime, a.Err, a.refusedIn = p, -1, record.NoTimestamp, nil, 0
	p.replica.Submit((*proposal)(a))
}

// Write appends a batch and waits until it is committed. After an error, the batch may still be in use.
func (p *Partition) Write(ctx context.Context, b record.Batch) (record.Offset, error) {
	return p.WriteIn(ctx, 0, b)
}

// WriteIn is Write with a Fence.
func (p *Partition) WriteIn(ctx context.Context, epoch record.Epoch, b record.Batch) (record.Offset, error) {
	done := make(signal)
	a := &Append{Batch: b, Fence: epoch, Done: done}
	p.Append(a)
	select {
	case <-done:
		return a.Offset, a.Err
	case <-ctx.Done():
		return -1, ctx.Err()
	}
}

type signal chan struct{}

func (s signal) Done() { close(s) }

// proposal is an Append as the replica sees it.
type proposal Append

func (a *proposal) Prepare(with replica.Proposing) ([]byte, error) {
	p, b := a.partition, a.Batch
	if a.Fence != 0 && a.Fence != p.status.Epoch {
		return nil, replica.ErrNotLeader
	}
	config := p.config.Load()
	if (config.Mirrored || config.Frozen) && !b.IsControl() {
		return nil, errReadOnly
	}
	if config.Mirrored {
		// The marker's transaction began before a mirror adopted the topic. The source's
		// log says how it ends, and a coordinator that was refused would try for ever.
		return nil, nil
	}
	original, repeated, err := p.producers.check(b, a.Transaction, config.PriorProducers)
	if err != nil {
		a.refusedIn = p.status.Epoch
		return nil, err
	}
	if repeated {
		// The answer waits for the original, which may not be committed yet.
		a.Offset, a.AppendTime = original.offset, original.appendTime
		return nil, nil
	}
	// A marker is small, and a transaction that cannot end holds up every reader.
	if !config.Essential && !b.IsControl() {
		if err := with.Admit(len(b)); err != nil {
			return nil, err
		}
	}
	if config.AppendTime {
		p.leader.appendTime = max(p.leader.appendTime, with.Now.UnixMilli())
		a.AppendTime = p.leader.appendTime
		b.SetAppendTime(a.AppendTime)
	}
	a.Offset = p.leader.next
	b.Stamp(a.Offset, p.status.Epoch)
	p.leader.next = b.NextOffset()
	p.producers.propose(b)
	return b, nil
}

func (a *proposal) Finish(_ any, err error) {
	p := a.partition
	if a.refusedIn == 0 || p.replica.Alone() {
		a.answer(err)
		return
	}
	// A producer gives up on such a refusal, and a deposed leader has missed its latest batches.
	p.replica.SyncThen(func(doubt error) {
		if status := p.Status(); doubt != nil || !status.Leading || status.Epoch != a.refusedIn {
			a.answer(replica.ErrNotLeader)
		} else {
			a.answer(err)
		}
	})
}

func (a *proposal) answer(err error) {
	a.Start, a.Err = a.partition.Status().Start, err
	if err != nil {
		a.Offset, a.AppendTime = -1, record.NoTimestamp
	}
	a.Done.Done()
}
