package send

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/iotest"

	"caudal/internal/endpoint/web"
	"caudal/internal/memory"
)

// A request that waits for memory can run out of time for its body, through no fault of its own.
func TestLateBodyIsWorthARetry(t *testing.T) {
	lease := memory.NewBudget(1 << 20).Lease()
	_, err := readBody(t.Context(), httptest.NewRequest("POST", "/", iotest.ErrReader(os.ErrDeadlineExceeded)), 100, &lease)
	if got := statusOf(err); got != http.StatusServiceUnavailable {
		t.Errorf("got %d for %v", got, err)
	}
}

// Otherwise senders that give up and try again would fill the memory of a node whose disk hangs.
func TestBatchesStayChargedAfterTheirSenderLeaves(t *testing.T) {
	budget := memory.NewBudget(100)
	isFree := func() bool {
		other := budget.Lease()
		defer other.Shrink(0)
		return other.GrowIfSpare(75)
	}
	f := web.NewFlight(budget)
	if err := f.Lease.Grow(t.Context(), 10); err != nil {
		t.Fatal(err)
	}
	f.Add(nil)
	f.Add(nil)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.Wait(gone); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	f.Done()
	if isFree() {
		t.Error("the memory is free while a batch is on its way")
	}
	if f.Done(); !isFree() {
		t.Error("the memory was not given back")
	}
}
