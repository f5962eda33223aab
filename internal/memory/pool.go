// Package memory bounds and recycles the buffers that carry events.
package memory

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Buffers come in powers of two. Larger ones are too rare to be worth keeping.
const (
	smallestClass = 9
	largestClass  = 25
)

// Each pool holds pointers to the first byte, so that Put allocates nothing.
var pools [shelvedClass]sync.Pool

func classOf(n int) int { return max(bits.Len(uint(max(n, 1)-1)), smallestClass) }

// Capacity is that of the buffer which Get(n) returns.
func Capacity(n int) int {
	if class := classOf(n); class <= largestClass {
		return 1 << class
	}
	return n
}

// Get hands over a buffer of length n with arbitrary contents.
func Get(n int) []byte {
	class := classOf(n)
	if class > largestClass {
		return make([]byte, n)
	}
	if class >= shelvedClass {
		if buf := large.take(1 << class); buf != nil {
			return buf[:n]
		}
	} else if first, ok := pools[class].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<class)[:n]
	}
	return make([]byte, n, 1<<class)
}

// Put takes back a buffer that nothing refers to any more. Calling it is optional.
func Put(buf []byte) {
	class := bits.Len(uint(cap(buf))) - 1
	switch {
	case class < smallestClass || class > largestClass || cap(buf) != 1<<class:
	case class >= shelvedClass:
		large.put(buf)
	default:
		pools[class].Put(unsafe.SliceData(buf))
	}
}
