package group

import (
	"cmp"
	"container/heap"
	"time"
)

// vacancyTimeout is how long a group with no members and no positions can still
// be listed and described. Kafka sweeps such groups away as often.
const vacancyTimeout = 10 * time.Minute

// Deadline is the earliest alarm of any group.
func (m *machine) Deadline() time.Time {
	if len(m.alarms) == 0 {
		return time.Time{}
	}
	return m.alarms[0].alarm
}

// Expire acts on the time-outs that have run out.
func (m *machine) Expire(st *step) {
	for len(m.alarms) > 0 && due(m.alarms[0].alarm, st.Now) {
		g := m.alarms[0]
		if due(g.discardAt, st.Now) {
			m.discard(st, g)
			continue
		}
		g.expire(st)
		g.resetAlarm()
	}
}

func due(deadline, now time.Time) bool { return !deadline.IsZero() && !deadline.After(now) }

func (g *group) expire(st *step) {
	for id, lapses := range g.pending {
		if due(lapses, st.Now) {
			g.stopExpecting(id)
		}
	}
	before := len(g.members)
	syncIsLate := due(g.syncBy, st.Now)
	if syncIsLate {
		g.syncBy = time.Time{}
	}
	g.removeAll(st, func(mem *member) bool { return due(mem.deadline(), st.Now) || syncIsLate && mem.owesSync })
	if due(g.joinBy, st.Now) {
		g.closeJoining(st)
		before = len(g.members)
	}
	g.afterDepartures(st, before)
	if due(g.sweepAt, st.Now) {
		g.sweep(st)
	}
}

// deadline is zero while the member waits for the group, as it can send no
// heartbeat then. Its session starts again with the answer.
func (mem *member) deadline() time.Time {
	if mem.syncing != nil || mem.joining != nil && !mem.newcomer {
		return time.Time{}
	}
	if due(mem.actBy, mem.expires) {
		return mem.actBy
	}
	return mem.expires
}

// noteVacancy starts or stops the countdown to discarding the group.
func (g *group) noteVacancy(since time.Time) {
	switch {
	case len(g.members)+len(g.pending)+len(g.positions)+len(g.undecided) > 0:
		g.discardAt = time.Time{}
	case g.discardAt.IsZero():
		g.discardAt = g.deadline(since, vacancyTimeout)
	}
}

// deadline returns a time, and sees to it that the group is looked at by then.
// An alarm is never put off, which keeps a heartbeat cheap in a large group:
// when it rings early, resetAlarm finds the true next deadline.
func (g *group) deadline(now time.Time, wait time.Duration) time.Time {
	at := now.Add(wait)
	g.machine.alarms.ringBy(g, at)
	return at
}

func (g *group) resetAlarm() {
	alarms := &g.machine.alarms
	alarms.cancel(g)
	for _, at := range []time.Time{g.joinBy, g.syncBy, g.sweepAt, g.discardAt} {
		alarms.ringBy(g, at)
	}
	for _, lapses := range g.pending {
		alarms.ringBy(g, lapses)
	}
	for _, mem := range g.members {
		alarms.ringBy(g, mem.deadline())
	}
}

// alarms is a heap of the groups that have an alarm set, the earliest first.
type alarms []*group

func (a *alarms) ringBy(g *group, at time.Time) {
	switch {
	case at.IsZero():
	case g.alarm.IsZero():
		g.alarm = at
		heap.Push(a, g)
	case at.Before(g.alarm):
		g.alarm = at
		heap.Fix(a, g.alarmIndex)
	}
}

func (a *alarms) cancel(g *group) {
	if !g.alarm.IsZero() {
		heap.Remove(a, g.alarmIndex)
		g.alarm = time.Time{}
	}
}

func (a alarms) Len() int { return len(a) }

func (a alarms) Less(i, j int) bool {
	return cmp.Or(a[i].alarm.Compare(a[j].alarm), a[i].id.compare(a[j].id)) < 0
}

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].alarmIndex, a[j].alarmIndex = i, j
}

func (a *alarms) Push(x any) {
	g := x.(*group)
	g.alarmIndex = len(*a)
	*a = append(*a, g)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	g := (*a)[last]
	(*a)[last] = nil
	*a = (*a)[:last]
	return g
}
