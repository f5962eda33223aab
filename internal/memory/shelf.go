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

// A shelf keeps large idle buffers. With those in use, they take at most spareBytes more than were lately in use together.
type shelf struct {
	mu    sync.Mutex
	idle  [][]byte // oldest first
	bytes int
	// Since the last sweep: whether anything was asked for, and the fewest bytes that were idle.
	used   bool
	fewest int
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
	s.drop(capacity)
	return nil
}

// drop lets go of that many of the oldest bytes, but not of the spare ones.
func (s *shelf) drop(bytes int) {
	for keep := max(s.bytes-bytes, spareBytes); s.bytes > keep; {
		s.remove(0)
	}
}

func (s *shelf) remove(i int) {
	s.bytes -= cap(s.idle[i])
	s.fewest = min(s.fewest, s.bytes)
	s.idle = slices.Delete(s.idle, i, i+1)
}

func (s *shelf) put(buf []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle, s.bytes = append(s.idle, buf), s.bytes+cap(buf)
}

// sweep drops what was not needed since the last sweep. A burst leaves such buffers, and so does a caller that puts back ones of its own making.
func (s *shelf) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drop(s.fewest); !s.used {
		s.idle, s.bytes = nil, 0
	}
	s.used, s.fewest = false, s.bytes
}
