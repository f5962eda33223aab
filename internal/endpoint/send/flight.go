package send

import (
	"context"
	"sync/atomic"

	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// flight is a request's appends. Its lease lasts until the last of them has
// ended, which may be long after the client has left.
type flight struct {
	lease   memory.Lease
	appends []*partition.Append
	// open counts the unfinished appends, and the request until it waits.
	open   atomic.Int32
	landed chan struct{}
}

func newFlight(budget *memory.Budget) *flight {
	f := &flight{lease: budget.Lease(), landed: make(chan struct{})}
	f.open.Store(1)
	return f
}

func (f *flight) add(batch record.Batch) *partition.Append {
	a := &partition.Append{Batch: batch, Done: f}
	f.appends = append(f.appends, a)
	f.open.Add(1)
	return a
}

// Done is told of each append.
func (f *flight) Done() {
	if f.open.Add(-1) == 0 {
		f.lease.Shrink(0)
		close(f.landed)
	}
}

// wait returns nil once every append is durable. It must be called once.
func (f *flight) wait(ctx context.Context) error {
	f.Done()
	select {
	case <-f.landed:
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, a := range f.appends {
		if a.Err != nil {
			return a.Err
		}
	}
	return nil
}
