package quota

import (
	"math"
	"time"

	"caudal/internal/cluster"
)

const (
	// InflateWindow is the time over which use is averaged.
	InflateWindow = 3 * time.Second

	inflateAt = 0.8
	// Use cannot show a demand past the limit, so from saturatedAt the step is a guess.
	saturatedAt, saturatedGrowth = 0.95, 1.5
	// deflateTo leaves a margin, so that a steady load never goes up and down.
	deflateTo = 0.6
)

// Inflater decides a namespace's capacity from its use. It is for one goroutine.
type Inflater struct {
	since time.Time // the window's start
	used  Load
	busy  bool // the window before had traffic
	// The capacity has been more than needed since calmSince, and peak would have done.
	calmSince time.Time
	peak      int
}

// Next takes the traffic of all nodes since the last call, and returns the capacity
// that the namespace should have. It deflates once less would have done for all of calm.
func (i *Inflater) Next(now time.Time, used Load, n *cluster.Namespace, calm time.Duration) int {
	u := n.Units
	if i.used = i.used.Plus(used); i.since.IsZero() {
		i.since, i.calmSince = now, now
	}
	if now.Sub(i.since) < InflateWindow {
		return u.Capacity
	}
	use, capacity := i.used.units(now.Sub(i.since))/float64(n.SKU.Unit().Worth()), float64(u.Capacity)
	i.since, i.used, i.busy = now, Load{}, use > 0
	i.peak = max(i.peak, int(math.Ceil(use/deflateTo)), u.Minimum, 1)
	next := u.Capacity
	switch {
	case u.AutoInflate && use >= saturatedAt*capacity:
		next = min(int(math.Ceil(saturatedGrowth*capacity)), u.Maximum)
	case u.AutoInflate && use >= inflateAt*capacity:
		next = min(int(use/inflateAt)+1, u.Maximum)
	case !u.AutoDeflate || i.peak >= u.Capacity:
	case now.Sub(i.calmSince) < calm:
		return next
	default:
		next = i.peak
	}
	i.calmSince, i.peak = now, 0
	return next
}

// Busy reports whether this window or the one before has had traffic.
func (i *Inflater) Busy() bool { return i.busy || i.used != Load{} }
