package replica

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

const (
	// A follower leaves the in-sync set when it takes this long to reach what was the log's end.
	lagLimit = 10 * time.Second
	// It comes back when it takes no longer than this.
	catchUpLimit = 2 * time.Second
	// A leader that hears from no majority for this many ticks steps down, though their nodes are up.
	silenceLimit = 75
)

// follower is what a leader knows of another member.
type follower struct {
	id    ID
	voter bool
	// The follower has said that it holds match, and that it knows of commit.
	match, commit uint64
	// heard is set by an answer, and cleared when the follower may have restarted.
	heard bool
	// absent means that its node has no such replica, yet or any more.
	absent bool
	// silence counts the ticks without an answer, while one is due.
	silence int
	// moved means that match or commit has risen since the last tick.
	moved bool

	// target was the log's end at targetAt.
	target   uint64
	targetAt time.Time
	inSync   bool
	// provenAt is when the follower was first seen to keep up, or zero.
	provenAt time.Time

	feeding bool
	// paid is the part of lead.appended that has earned the follower bytes beyond the rebuild rate.
	paid int64
	// image is on its way to the follower, or the entries after it are. It pins the log.
	image *storage.Image
	// pull is the follower's request for the image's batches.
	pull      *raftpb.Message
	askedAt   time.Time
	sentBytes int64
}

// current means that the follower is in sync, and has shown it to this leader.
func (f *follower) current() bool { return f.inSync && !f.provenAt.IsZero() }

func (r *Replica) reachable(f *follower) bool  { return !f.absent && r.host.isUp(f.id) }
func (r *Replica) responsive(f *follower) bool { return r.reachable(f) && f.silence < silenceLimit }

func (l *lead) follower(id ID) *follower {
	for _, f := range l.followers {
		if f.id == id {
			return f
		}
	}
	return nil
}

// listFollowers brings the followers in line with the members.
func (r *Replica) listFollowers() {
	l, members := r.lead, r.log.Members()
	var followers []*follower
	for _, id := range toIDs(slices.Concat(members.Voters, members.Learners)) {
		if id == r.id {
			continue
		}
		f := l.follower(id)
		if f == nil {
			f = &follower{id: id, target: r.end(), targetAt: r.host.now, paid: l.appended}
		}
		f.voter = has(members.Voters, id)
		followers = append(followers, f)
	}
	for _, f := range l.followers {
		if !slices.Contains(followers, f) {
			r.dropImage(f)
		}
	}
	l.followers = followers
}

// end is the last index that the leader has written.
func (r *Replica) end() uint64 {
	last, _ := r.log.LastIndex() // It cannot fail.
	return max(last, 1)
}

// hear takes in a follower's answer.
func (r *Replica) hear(f *follower, m *raftpb.Message) {
	if !f.heard {
		f.heard, f.absent, f.paid = true, false, r.lead.appended
		r.host.wake(r)
	}
	f.silence = 0
	if m.Type == raftpb.MsgAppResp && !m.Reject && m.Index > f.match {
		f.match, f.moved, f.askedAt = m.Index, true, r.host.now
	}
	if m.Commit > f.commit {
		f.commit, f.moved = m.Commit, true
	}
	if !f.current() && r.judge(f) {
		r.review()
	}
}

// doubt forgets what a restart, or a lost message, can make untrue.
func (r *Replica) doubt(f *follower) {
	f.heard, f.commit, f.silence = false, 0, 0
	r.node.ReportUnreachable(uint64(f.id))
	r.dropImage(f)
	if r.reachable(f) {
		r.command(raftpb.MsgBeat)
		r.host.wake(r)
	} else {
		r.judge(f)
		r.review()
	}
}

// judge moves a follower into or out of the in-sync set, and reports a change.
func (r *Replica) judge(f *follower) (changed bool) {
	now, inSync, current := r.host.now, f.inSync, f.current()
	switch waited := now.Sub(f.targetAt); {
	case !r.reachable(f):
		f.inSync, f.provenAt = false, time.Time{}
	case f.heard && f.match >= f.target:
		end := r.end()
		if !current && (waited <= catchUpLimit || f.match >= end) {
			f.inSync, f.provenAt = true, now
			r.dropImage(f)
		}
		f.target, f.targetAt = end, now
	case f.match >= f.target && f.silence < silenceLimit:
		// The time that the group slept is no lag.
		f.targetAt = now
	case waited > lagLimit:
		f.inSync, f.provenAt = false, time.Time{}
	}
	return f.inSync != inSync || f.current() != current
}

// tickFollower reports whether a follower lacks something, and whether it has stopped getting it.
func (r *Replica) tickFollower(f *follower) (behind, stuck bool) {
	moved := f.moved
	f.moved = false
	if !r.reachable(f) {
		return false, false
	}
	l := r.lead
	// A follower that never left the in-sync set does not come back to it, which would drop its image.
	if f.image != nil && !f.feeding && (f.match >= l.last || r.host.now.Sub(f.askedAt) > imageLifetime) {
		r.dropImage(f)
	}
	behind = f.image != nil || !f.heard || !l.serving || f.match < l.last || f.commit < r.log.Applied() || r.syncs != nil
	if behind {
		f.silence++
	}
	return behind, behind && !moved
}
