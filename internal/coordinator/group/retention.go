package group

import (
	"cmp"
	"time"
)

const (
	// sweepPause is the least time between two sweeps of a group. It is also how
	// long a group must have been loaded and unchanged before it loses a position,
	// so that a member which is only restarting finds its topics as it left them.
	sweepPause = 10 * time.Minute
	// recheckPause is how often an old position that is still in use is looked at.
	recheckPause = time.Hour
)

// keep sets a position, and sees to it that a sweep comes when it lapses.
func (g *group) keep(now time.Time, p Partition, c committed) {
	g.setPosition(g.positions, p, c)
	g.sweepBy(now, g.lapse(c))
}

func (g *group) sweepBy(now, at time.Time) {
	wait := max(at.Sub(now), sweepPause)
	if g.sweepAt.IsZero() || now.Add(wait).Before(g.sweepAt) {
		g.sweepAt = g.deadline(now, wait)
	}
}

// lapse is when a position goes, unless it is in use then (KIP-211).
func (g *group) lapse(c committed) time.Time {
	since := c.at
	if g.state == Empty && g.storedAt.After(since) {
		since = g.storedAt
	}
	return since.Add(cmp.Or(c.retention, g.machine.retention))
}

// sweep forgets the positions that have lapsed and that nothing uses.
func (g *group) sweep(st *step) {
	g.sweepAt = time.Time{}
	g.forgetDeletedTopics(st)
	reads, unstable := g.mayRead(st.Now), g.unstable()
	lapsed := map[Partition]bool{}
	for p, c := range g.positions {
		switch at := g.lapse(c); {
		case !due(at, st.Now):
			g.sweepBy(st.Now, at)
		case unstable[p] || reads(p.Topic):
			g.sweepBy(st.Now, st.Now.Add(recheckPause))
		default:
			lapsed[p] = true
		}
	}
	g.forget(st, func(p Partition) bool { return lapsed[p] })
}

// mayRead returns a test that is false only for topics which no member wants.
func (g *group) mayRead(now time.Time) func(topic [16]byte) bool {
	subscribed, legible := g.subscribedTopics()
	settled := g.state == Stable && due(g.storedAt.Add(sweepPause), now)
	unsure := g.state != Empty && (!settled || !legible || g.protocolType != ConsumerProtocol)
	return func(id [16]byte) bool {
		t, _ := g.machine.topics.byID(id)
		return unsure || subscribed[t.name]
	}
}
