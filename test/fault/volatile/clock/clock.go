// Package clock is a wall clock that can jump. The fault tests build a server in which it stands in for package time's.
package clock

import (
	"sync/atomic"
	"time"
	"unsafe"
)

var offset atomic.Int64

// Set puts the wall clock ahead of the machine's, or behind it.
func Set(ahead time.Duration) { offset.Store(int64(ahead)) }

// reading has the layout of time.Time, which has no call that moves the wall clock alone.
type reading struct {
	_         uint64
	monotonic int64
}

// Now leaves the monotonic reading as it is, as a real jump does.
func Now() time.Time {
	ahead := offset.Load()
	now := time.Now().Add(time.Duration(ahead))
	(*reading)(unsafe.Pointer(&now)).monotonic -= ahead
	return now
}

// Since is time.Since.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is time.Until.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }
