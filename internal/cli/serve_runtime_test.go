package cli

import "testing"

func TestTheMemoryLimitLeavesTheCollectorRoom(t *testing.T) {
	const mib, memory = 1 << 20, 256 << 20
	for name, c := range map[string]struct {
		heap heap
		want int64
	}{
		"buffers that fit":    {heap{live: 170 * mib, scanned: 3 * mib, overhead: 10 * mib}, memory - programBytes},
		"buffers that do not": {heap{live: 300 * mib, scanned: 3 * mib, overhead: 10 * mib}, 340 * mib},
		"many partitions":     {heap{live: 170 * mib, scanned: 100 * mib, overhead: 10 * mib}, 580 * mib},
		"many stacks":         {heap{live: 100 * mib, scanned: 20 * mib, overhead: 200 * mib}, 380 * mib},
	} {
		if got := c.heap.limit(memory); got != c.want {
			t.Errorf("%s: the limit is %d MiB, want %d", name, got/mib, c.want/mib)
		}
	}
}

// Reading panics if Go has dropped one of the names.
func TestTheHeapCanBeRead(t *testing.T) {
	if h := readHeap(); h.overhead <= 0 {
		t.Fatalf("got %+v", h)
	}
}
