package socket

import (
	"container/list"
	"iter"
	"maps"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxConnections is for one protocol. A process with few descriptors gets fewer.
	maxConnections = 50_000
	// maxNewcomers bounds the memory that can be held without a credential.
	maxNewcomers = 10_000
)

// A Roster holds a server's connections to their limit. Where there is no room, the oldest
// stranger gives way, so that strangers cannot lock clients out. The caller guards it.
type Roster[C comparable] struct {
	Limit int
	// Warning keeps a crowd that is refused from flooding the log.
	Warning rate.Sometimes

	mostNewcomers int
	isStranger    func(C) bool
	places        map[C]*list.Element // in newcomers, or nil
	newcomers     list.List           // oldest first; every stranger is among them
}

// NewRoster takes a test that stays false for a connection once it has been.
func NewRoster[C comparable](isStranger func(C) bool) *Roster[C] {
	// One protocol leaves a quarter of the descriptors to the others, and so do the strangers of all three.
	quarter := clientDescriptors() / 4
	return &Roster[C]{
		Limit: min(maxConnections, 3*quarter), mostNewcomers: min(maxNewcomers, quarter), Warning: rate.Sometimes{Interval: 10 * time.Second},
		isStranger: isStranger, places: map[C]*list.Element{},
	}
}

// MakeRoom reports whether another connection fits. It may remove a stranger, which evict must close.
func (r *Roster[C]) MakeRoom(evict func(C)) bool {
	for r.newcomers.Len() >= r.mostNewcomers || r.newcomers.Len() > 0 && len(r.places) >= r.Limit {
		oldest := r.newcomers.Remove(r.newcomers.Front()).(C)
		if r.places[oldest] = nil; r.isStranger(oldest) {
			delete(r.places, oldest)
			evict(oldest)
		}
	}
	return len(r.places) < r.Limit
}

// Add follows MakeRoom.
func (r *Roster[C]) Add(c C) { r.places[c] = r.newcomers.PushBack(c) }

// Remove does nothing to a connection that has given way.
func (r *Roster[C]) Remove(c C) {
	if place := r.places[c]; place != nil {
		r.newcomers.Remove(place)
	}
	delete(r.places, c)
}

// All yields the connections in any order.
func (r *Roster[C]) All() iter.Seq[C] { return maps.Keys(r.places) }
