package replica

import "time"

// A round costs a sync, and a wake-up of every reader, however little it holds. So after
// one, the host gives the writers that it has answered a moment to come back. Writers that
// wait for their answers then share one round, and the moment ends when the last is back:
// a lone writer never waits. A stream that waits for nothing gets fewer, fuller rounds.
const (
	// Go's timers make this a millisecond on a node that is otherwise idle.
	gatherTime = 500 * time.Microsecond
	// A round of this many proposals has paid for its sync.
	fullRound = 64
)

// gathering belongs to the loop.
type gathering struct {
	// answered counts the proposals that have finished in this turn.
	answered int
	on       bool
	timer    *time.Timer
}

// gather reports whether the proposals that wait are left for a later turn.
func (h *Host) gather() bool {
	g := &h.gathering
	answered, was := g.answered, g.on
	g.answered, g.on = 0, false
	if h.simulated() {
		return false
	}
	h.mu.Lock()
	waiting := len(h.inbox)
	expected := min(waiting+answered, fullRound)
	g.on = !was && expected > max(waiting, 1) && !h.store.Due()
	if h.wakeAt = 1; g.on {
		h.wakeAt = expected
		drain(h.proposed)
	}
	h.mu.Unlock()
	switch {
	case g.on:
		g.timer.Reset(gatherTime)
	case was:
		g.timer.Stop()
	}
	return g.on
}
