package replica

import (
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"
)

// lead is a term of leading. All of it is thrown away at the term's end.
type lead struct {
	term uint64
	// serving is set once an entry of the term is applied.
	serving bool
	// last is the index of the newest proposal; unsent are those that Raft has not seen yet.
	last    uint64
	unsent  []raftpb.Entry
	waiters []waiter
	// appended counts the bytes that were proposed.
	appended int64

	followers []*follower
	// extra is how many followers must hold an entry before it is seen, if that is more than Raft asks.
	extra int
	// starved means that fewer than that are in sync.
	starved bool
	// released is the last index that may be seen whatever the followers hold.
	released uint64

	// changing is the index of the last change of members that was proposed.
	changing  uint64
	reviewDue bool
	announced Leadership

	handOver *handOver
	// restUntil keeps a hand-over that failed from holding up proposals again at once.
	restUntil time.Time

	// lagging means that Raft has asked for entries that are not in memory. offer answers it.
	lagging bool
	offer   offer
}

func (r *Replica) takeLead(term uint64) {
	r.lead = &lead{term: term}
	r.log.Segments().SetLeading(true)
	r.listFollowers()
	// The last leader's word stands until the followers have had time to answer.
	known := r.host.Leadership(r.group).InSync
	for _, f := range r.lead.followers {
		f.inSync = r.host.isUp(f.id) && (known == nil || slices.Contains(known, f.id))
	}
	r.endRebuild()
	if len(r.lead.followers) > 0 {
		r.host.wake(r)
	}
}

// serve starts at the leader's first entry, which commits all before it.
func (r *Replica) serve(first uint64) {
	l := r.lead
	l.serving, l.last, l.released, l.reviewDue = true, first, first, true
	if r.recorder != nil {
		r.recorder.Lead()
	}
}

// stepDown ends a term of leading, if there is one.
func (r *Replica) stepDown() {
	l := r.lead
	if l == nil {
		return
	}
	r.lead = nil
	r.alone.Store(false)
	r.log.Segments().SetLeading(false)
	if l.serving {
		if r.recorder != nil {
			r.recorder.Follow()
		}
		l.announced.Leader = 0
		r.host.announce(r.group, l.announced)
	}
	for _, f := range l.followers {
		r.dropImage(f)
	}
	l.abandon(ErrLeadershipLost)
	if l.handOver != nil {
		l.handOver.finish(nil)
	}
	r.acceptHeld()
}

// abdicate makes Raft step down, which it has no call for: the second check finds
// no follower active since the first.
func (r *Replica) abdicate() {
	r.command(raftpb.MsgCheckQuorum)
	r.command(raftpb.MsgCheckQuorum)
	r.changeRole()
}

// visible is the last index that may be applied, and that followers may learn to be committed.
func (r *Replica) visible() uint64 {
	l := r.lead
	if l == nil || l.extra == 0 {
		return math.MaxUint64
	}
	for _, f := range l.followers {
		holders := 0
		for _, other := range l.followers {
			if other.voter && other.match >= f.match {
				holders++
			}
		}
		if holders >= l.extra {
			l.released = max(l.released, f.match)
		}
	}
	return l.released
}

// review draws the conclusions from a change in the followers, the members or the plan.
func (r *Replica) review() {
	l, members := r.lead, r.log.Members()
	if r.countVoters(r.responsive) < majority(len(members.Voters)) {
		r.abdicate()
		return
	}
	if !l.serving {
		return
	}
	l.reviewDue = false
	r.alone.Store(len(members.Voters) == 1)
	now := Leadership{Term: l.term, Leader: r.id, InSync: []ID{r.id}, Settled: l.announced.Settled}
	for _, f := range l.followers {
		if f.voter && f.inSync {
			now.InSync = append(now.InSync, f.id)
		}
	}
	if !members.Moving {
		now.Settled = max(members.Plan, 1)
	}
	if !now.equal(l.announced) {
		l.announced = now
		r.host.announce(r.group, now)
	}
	r.steerLeadership()
	r.steerMembers()
	r.enforceMinimum(len(now.InSync))
	r.acceptHeld()
}

// enforceMinimum holds entries back from readers until MinInSync replicas have them.
func (r *Replica) enforceMinimum(inSync int) {
	l, voters := r.lead, len(r.log.Members().Voters)
	// As in Kafka, the minimum is at most the number of replicas.
	needed := min(r.plan.MinInSync, voters)
	if l.extra == 0 {
		l.released = max(l.released, r.node.BasicStatus().Commit)
	}
	l.extra, l.starved = 0, false
	if needed > majority(voters) {
		l.extra, l.starved = needed-1, inSync < needed
	}
	if l.starved {
		l.abandon(ErrNotEnoughReplicasAfterAppend)
		// Only a change of members can replace a replica that is gone for good.
		l.released = max(l.released, l.changing)
	}
	r.host.activate(r)
}

// countVoters counts this replica and the voting followers that pass a test.
func (r *Replica) countVoters(test func(*follower) bool) int {
	n := 1
	for _, f := range r.lead.followers {
		if f.voter && test(f) {
			n++
		}
	}
	return n
}

// tickLeader reports whether the leader still waits for something.
func (r *Replica) tickLeader() (waits bool) {
	l, beat, changed := r.lead, false, false
	for _, f := range l.followers {
		behind, stuck := r.tickFollower(f)
		waits, beat = waits || behind, beat || stuck
		changed = r.judge(f) || f.silence == silenceLimit || changed
	}
	if beat {
		r.command(raftpb.MsgBeat)
	}
	if l.lagging {
		r.host.activate(r)
	}
	if l.handOver != nil || r.successor() != nil {
		waits, changed = true, true
	}
	if changed {
		r.review()
	}
	return waits
}
