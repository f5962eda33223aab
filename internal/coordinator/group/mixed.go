package group

import (
	"fmt"
	"slices"
	"time"
)

// A classic member of a modern group joins and syncs as ever, but alone: it is
// answered at once, never leads, and its generation is its own epoch.

func (g *group) joinMixed(st *step, known *member, r JoinRequest, reply joinReply) error {
	subscription, owned, legible := g.readSubscription(r.Protocols[0].Metadata)
	if !legible {
		return fmt.Errorf("%w: its subscription cannot be read", ErrInconsistentProtocol)
	}
	r.Subscription = subscription
	mem := g.seat(st, known, r.Identity, r.Profile)
	g.setMatches(st, mem, newMatchList(nil), 0) // it may be replacing a modern member
	g.advance(st, mem, Optional[[]Share]{owned, true})
	g.awaitAction(st.Now, mem)
	reply.Send(st, JoinResult{
		MemberID: mem.MemberID, Generation: mem.epoch, ProtocolType: ConsumerProtocol, Protocol: mem.Protocols[0].Name,
	}, nil)
	g.downgradeIfDue(st)
	return nil
}

func (g *group) syncMixed(st *step, mem *member, r SyncRequest) (SyncResult, error) {
	protocol := mem.Protocols[0].Name
	switch {
	// A member with partitions to give up stays in its epoch, and learns here which they are.
	case mem.epoch != g.plan.epoch && len(mem.revoking) == 0:
		g.awaitAction(st.Now, mem)
		return SyncResult{}, ErrRebalancing
	case !r.expects(ConsumerProtocol, protocol):
		return SyncResult{}, ErrInconsistentProtocol
	}
	mem.actBy = time.Time{}
	g.renew(st.Now, mem)
	return SyncResult{ConsumerProtocol, protocol, g.encodeAssignment(mem)}, nil
}

// mustRejoin lets a member wait until all of its new partitions are free, since
// each join interrupts an eager consumer.
func (g *group) mustRejoin(st *step, mem *member) bool {
	g.retarget(st)
	if g.reconciled(mem) {
		return false
	}
	heldByAnother := func(p Partition) bool { return g.plan.held[p] && !has(mem.assigned, p) }
	if mem.epoch == g.plan.epoch && slices.ContainsFunc(mem.target, heldByAnother) {
		return false
	}
	g.awaitAction(st.Now, mem)
	return true
}
