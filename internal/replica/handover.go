package replica

import (
	"context"
	"slices"
	"time"
)

const (
	handOverLimit = 2 * time.Second
	// A preferred leader must have kept up this long, so that a node that keeps failing does not get its groups back.
	probation = 5 * time.Second
	drainPoll = 5 * time.Millisecond
)

// handOver holds new proposals back, lets those in flight commit, and then has
// Raft transfer leadership. So no proposal ends with an unknown outcome.
type handOver struct {
	to       ID
	deadline time.Time
	begun    bool
	watchers []chan<- error
}

func (o *handOver) finish(err error) {
	for _, w := range o.watchers {
		w <- err
	}
}

// mustLeave means that any voter would be a better leader than this one.
func (r *Replica) mustLeave() bool {
	return r.host.draining || r.damaged || (r.planIsCurrent() && !slices.Contains(r.plan.Voters, r.id))
}

func (r *Replica) canLead(f *follower) bool {
	return f != nil && f.voter && f.current() && !r.host.peers[f.id.Node()].draining
}

// successor returns the follower that should lead instead of this replica, or nil.
func (r *Replica) successor() *follower {
	l := r.lead
	if !r.mustLeave() {
		if r.planIsCurrent() && r.canLead(l.follower(r.plan.Voters[0])) {
			return l.follower(r.plan.Voters[0])
		}
		return nil
	}
	for _, id := range r.plan.Voters {
		if f := l.follower(id); r.canLead(f) {
			return f
		}
	}
	// One that is on its way out too would only hand the group back.
	if i := slices.IndexFunc(l.followers, r.canLead); i >= 0 && (r.host.draining || r.damaged) {
		return l.followers[i]
	}
	return nil
}

// steerLeadership begins, continues or gives up a hand-over.
func (r *Replica) steerLeadership() {
	l, now := r.lead, r.host.now
	if l.handOver == nil {
		f := r.successor()
		if f == nil || now.Before(l.restUntil) || (!r.mustLeave() && now.Sub(f.provenAt) < probation) {
			if f != nil {
				r.host.wake(r)
			}
			return
		}
		r.beginHandOver(f)
	}
	switch o := l.handOver; {
	case !now.Before(o.deadline) || !r.canLead(l.follower(o.to)):
		// A transfer to itself calls off the one in progress.
		r.node.TransferLeader(uint64(r.id))
		l.handOver, l.restUntil = nil, now.Add(handOverLimit)
		o.finish(ErrNotInSync)
		r.host.wake(r)
	case !o.begun && (l.last <= r.log.Applied() || (l.starved && len(l.unsent) == 0)):
		o.begun = true
		r.node.TransferLeader(uint64(o.to))
		r.host.activate(r)
	}
}

func (r *Replica) beginHandOver(to *follower) {
	r.lead.handOver = &handOver{to: to.id, deadline: r.host.now.Add(handOverLimit)}
	r.host.wake(r)
}

// HandBack has the leader give way to the preferred one now.
func (r *Replica) HandBack(ctx context.Context) error {
	done := make(chan error, 1)
	if !r.host.post(func() {
		switch l := r.lead; {
		case l == nil || !l.serving:
			done <- ErrNotLeader
		case !r.planIsCurrent() || r.plan.Voters[0] == r.id:
			done <- nil
		case !r.canLead(l.follower(r.plan.Voters[0])):
			done <- ErrNotInSync
		default:
			if l.handOver == nil {
				r.beginHandOver(l.follower(r.plan.Voters[0]))
			}
			l.handOver.watchers = append(l.handOver.watchers, done)
			r.review()
		}
	}) {
		return ErrClosed
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// HandOver prepares a stop. The host stands in no more elections, and gives away
// each group that another replica can lead. It returns once those have their new leaders.
func (h *Host) HandOver(ctx context.Context) error {
	var led []*Replica
	if err := h.do(func() {
		h.draining = true
		h.each(func(r *Replica) {
			if r.lead != nil {
				led = append(led, r)
				r.review()
			}
		})
	}); err != nil {
		return err
	}
	poll := time.NewTicker(drainPoll)
	defer poll.Stop()
	for {
		// Only a deadline tells a slow election from one that cannot be won.
		if err := h.do(func() { led = slices.DeleteFunc(led, (*Replica).handedOver) }); err != nil || len(led) == 0 {
			return err
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Replica) handedOver() bool {
	if l := r.lead; l != nil {
		// A follower that a new leader has not heard from yet may turn out to be current.
		return l.serving && !slices.ContainsFunc(l.followers, func(f *follower) bool {
			return f.voter && f.inSync && !r.host.peers[f.id.Node()].draining
		})
	}
	return r.halted || r.host.Leadership(r.group).Leader != 0 || !r.quorumIsUp()
}
