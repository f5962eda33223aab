package memory

import (
	"context"
	"slices"
	"sync"
)

// Budget bounds the memory that its leases hold together.
//
// A lease grows in steps, so leases that each hold a part could wait for one
// another for ever. To rule that out, one lease at a time stands outside the
// budget and grows freely: the one that has waited longest. The true bound is
// therefore the limit plus one lease, and a lease larger than the limit passes.
type Budget struct {
	limit int64

	mu        sync.Mutex
	used      int64 // by every lease but the overdrawn one
	overdrawn *Lease
	waiters   []*waiter // oldest first
}

type waiter struct {
	lease   *Lease
	bytes   int64
	granted chan struct{}
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Exhausted reports whether any lease is waiting to grow.
func (b *Budget) Exhausted() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiters) > 0
}

// Lease is one holder's share of a budget. It must not be copied once it has grown.
type Lease struct {
	budget *Budget
	held   int64
}

// Lease returns a lease that holds nothing yet.
func (b *Budget) Lease() Lease { return Lease{budget: b} }

// Grow adds n bytes to the lease, and waits for them if the budget is spent.
func (l *Lease) Grow(ctx context.Context, n int) error {
	b := l.budget
	b.mu.Lock()
	if b.grant(l, int64(n)) {
		b.mu.Unlock()
		return nil
	}
	w := &waiter{lease: l, bytes: int64(n), granted: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	b.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.Index(b.waiters, w)
	if at < 0 {
		return nil // granted in the meantime
	}
	b.waiters = slices.Delete(b.waiters, at, at+1)
	return ctx.Err()
}

// GrowIfSpare adds n bytes only if a quarter of the budget stays free. It is for
// memory that speeds the holder up but that it can do without.
func (l *Lease) GrowIfSpare(n int) bool {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used+int64(n) <= b.limit/4*3 && b.grant(l, int64(n))
}

// Shrink gives back all but keep bytes. It never blocks.
func (l *Lease) Shrink(keep int) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.shrinkTo(min(l.held, int64(keep)))
}

// Release gives back n of the lease's bytes. It never blocks, and may run beside Grow.
func (l *Lease) Release(n int) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.shrinkTo(max(l.held-int64(n), 0))
}

func (l *Lease) shrinkTo(kept int64) {
	b := l.budget
	switch {
	case b.overdrawn != l:
		b.used -= l.held - kept
	case kept == 0 || b.used+kept <= b.limit:
		b.overdrawn = nil
		b.used += kept
	}
	l.held = kept
	b.waiters = slices.DeleteFunc(b.waiters, func(w *waiter) bool {
		granted := b.grant(w.lease, w.bytes)
		if granted {
			close(w.granted)
		}
		return granted
	})
}

// grant lets whatever fits overtake the waiters. They cannot starve, since
// each in turn becomes the overdrawn lease.
func (b *Budget) grant(l *Lease, n int64) bool {
	switch {
	case b.overdrawn == l:
	case b.used+n <= b.limit:
		b.used += n
	case b.overdrawn == nil:
		b.overdrawn = l
		b.used -= l.held
	default:
		return false
	}
	l.held += n
	return true
}
