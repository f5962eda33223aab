package memory

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

func TestGrowWaitsOnceTheBudgetIsOverdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(100)
		most, huge, first, second, small := budget.Lease(), budget.Lease(), budget.Lease(), budget.Lease(), budget.Lease()
		grow := func(ctx context.Context, l *Lease, n int) chan error {
			result := make(chan error, 1)
			go func() { result <- l.Grow(ctx, n) }()
			synctest.Wait()
			return result
		}
		if len(grow(t.Context(), &most, 90)) == 0 || len(grow(t.Context(), &huge, 1000)) == 0 || budget.Exhausted() {
			t.Fatal("one lease may go beyond the limit without waiting")
		}
		ctx, cancel := context.WithCancel(t.Context())
		older, younger := grow(t.Context(), &first, 50), grow(ctx, &second, 50)
		if len(older)+len(younger) > 0 || !budget.Exhausted() {
			t.Fatal("a second lease went beyond the limit")
		}
		if len(grow(t.Context(), &small, 10)) == 0 {
			t.Fatal("a lease that fits had to wait")
		}
		huge.Shrink(0)
		synctest.Wait()
		if len(older) != 1 || len(younger) != 0 {
			t.Fatal("the turn did not pass to the oldest waiter alone")
		}
		cancel()
		if err := <-younger; !errors.Is(err, context.Canceled) || budget.Exhausted() {
			t.Fatalf("a cancelled wait gave %v", err)
		}
	})
}

func TestGrowIfSpareLeavesAQuarter(t *testing.T) {
	lease := NewBudget(100).Lease()
	if lease.GrowIfSpare(76) || !lease.GrowIfSpare(75) || lease.GrowIfSpare(1) {
		t.Fatal("spare memory must end at three quarters of the budget")
	}
}

func TestAllLeasesButOneStayWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 100
		budget := NewBudget(limit)
		leases := []Lease{budget.Lease(), budget.Lease(), budget.Lease(), budget.Lease()}
		held := make([]int, len(leases))
		noWait, cancel := context.WithCancel(context.Background())
		cancel()
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			i, n := rapid.IntRange(0, len(leases)-1).Draw(t, "lease"), rapid.IntRange(0, 150).Draw(t, "bytes")
			if rapid.Bool().Draw(t, "shrink") {
				leases[i].Shrink(n)
				held[i] = min(held[i], n)
			} else if leases[i].Grow(noWait, n) == nil {
				held[i] += n
			}
			total, largest := 0, 0
			for _, n := range held {
				total, largest = total+n, max(largest, n)
			}
			if total-largest > limit {
				t.Fatalf("leases hold %v", held)
			}
		}
		for i := range leases {
			leases[i].Shrink(0)
		}
		if budget.used != 0 || budget.overdrawn != nil {
			t.Fatalf("%d bytes are still in use", budget.used)
		}
	})
}
