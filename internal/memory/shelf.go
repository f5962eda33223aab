package memory

import (
	"runtime"
	"slices"
	"sync"
)

const (
	// shelvedClass is the smallest that waits on the shelf. In a sync.Pool for each
	// size, every size would keep as many buffers as were ever in use at once.
	shelvedClass = 18
	// spareBytes may stay on the shelf while new buffers are made, so that a mix of sizes settles.
	// A third of this saves 40 MB under bulk writes, and costs a tenth more CPU.
	spareBytes = 48 << 20
)

// A shelf keeps large idle buffers. With those in use, they take at most spareBytes more than were once in use together.
type shelf struct {
	mu    sync.Mutex
	idle  [][]byte // oldest first
	bytes int
	used  bool // since the last sweep
}

var large shelf

func init() { large.keepSweeping() }

// keepSweeping sweeps now, and after each collection.
func (s *shelf) keepSweeping() {
	s.sweep()
	runtime.AddCleanup(new(*byte), (*shelf).keepSweeping, s)
}

// take returns an idle buffer of that capacity. Lacking one, it drops others to make room, and returns nil.
func (s *shelf) take(capacity int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = true
	for i, buf := range slices.Backward(s.idle) {
		if cap(buf) == capacity {
			s.remove(i)
			return buf
		}
	}
	for keep := max(s.bytes-capacity, spareBytes); s.bytes > keep; {
		s.remove(0)
	}
	return nil
}

func (s *shelf) remove(i int) {
	s.bytes -= cap(s.idle[i])
	s.idle = slices.Delete(s.idle, i, i+1)
}

func (s *shelf) put(buf []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle, s.bytes = append(s.idle, buf), s.bytes+cap(buf)
}

// sweep empties a shelf from which nothing was asked since the last sweep.
func (s *shelf) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.used {
		s.idle, s.bytes = nil, 0
	}
	s.used = false
}
