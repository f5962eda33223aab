package web

import (
	"context"
	"sync/atomic"

	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// Flight is a request's appends. Its lease lasts until the last of them has
// ended, which may be long after the client has left.
type Flight struct {
	Lease   memory.Lease
	appends []*partition.Append
	// open counts the unfinished appends, and the request until it waits.
	open   atomic.Int32
	landed chan struct{}
}

// NewFlight returns one whose lease is empty.
func NewFlight(budget *memory.Budget) *Flight {
	f := &Flight{Lease: budget.Lease(), landed: make(chan struct{})}
	f.open.Store(1)
	return f
}

// Add returns an append to start. If that fails at once, the caller must call Done for it.
func (f *Flight) Add(batch record.Batch) *partition.Append {
	a := &partition.Append{Batch: batch, Done: f}
	f.appends = append(f.appends, a)
	f.open.Add(1)
	return a
}

// Done is told of each append.
func (f *Flight) Done() {
	if f.open.Add(-1) == 0 {
		f.Lease.Shrink(0)
		close(f.landed)
	}
}

// Wait returns nil once every append is durable. It must be called once.
func (f *Flight) Wait(ctx context.Context) error {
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

// Recycle gives the batches back for reuse, after Wait has returned nil.
func (f *Flight) Recycle() {
	for _, a := range f.appends {
		memory.Put(a.Batch)
	}
}
