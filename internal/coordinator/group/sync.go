package group

import (
	"fmt"
	"time"
)

// awaitSyncs gives the members of a new generation a time to sync by. Without
// it, a leader that only sent heartbeats would hold up the group for ever.
func (g *group) awaitSyncs(now time.Time) {
	g.syncBy = g.deadline(now, g.rebalanceTimeout())
	for _, mem := range g.members {
		mem.owesSync = true
	}
}

func (m *machine) sync(st *step, id ID, r SyncRequest, reply syncReply) {
	if r.MustNameProtocol && (r.ProtocolType == nil || r.Protocol == nil) {
		reply.Fail(st, ErrInconsistentProtocol)
		return
	}
	g, mem, err := m.member(id, r.Caller)
	if err == nil && g.plan != nil {
		result, err := g.syncMixed(st, mem, r)
		reply.Send(st, result, err)
		return
	}
	if err == nil {
		err = g.checkSync(r)
	}
	if err != nil {
		reply.Fail(st, err)
		return
	}
	mem.failSync(st, ErrRebalancing) // from a connection that it has given up on
	mem.syncing, mem.owesSync = reply, false
	switch {
	case g.state == Stable:
		g.answerSync(st, mem)
	case mem.MemberID == g.leader:
		g.assign(st, r.Assignments)
	}
}

func (g *group) checkSync(r SyncRequest) error {
	size := 0
	for _, assignment := range r.Assignments {
		size += len(assignment)
	}
	switch {
	// Just after a downgrade, a member may still name the protocol that it was given alone.
	case g.state == PreparingRebalance:
		return ErrRebalancing
	case !r.expects(g.protocolType, g.protocol):
		return ErrInconsistentProtocol
	case size > MaxGroupBytes:
		return fmt.Errorf("%w: a group's assignments may take at most %d bytes", ErrInvalidRequest, MaxGroupBytes)
	}
	return nil
}

func (r SyncRequest) expects(protocolType, protocol string) bool {
	return (r.ProtocolType == nil || *r.ProtocolType == protocolType) && (r.Protocol == nil || *r.Protocol == protocol)
}

// assign makes the group stable. A member that the leader left out gets nothing.
func (g *group) assign(st *step, assignments map[string][]byte) {
	g.state = Stable
	for _, mem := range g.sortedMembers() {
		mem.assignment = assignments[mem.MemberID]
		if mem.syncing != nil {
			g.answerSync(st, mem)
		}
	}
	g.store(st)
}

func (g *group) answerSync(st *step, mem *member) {
	mem.syncing.Send(st, SyncResult{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: mem.assignment}, nil)
	mem.syncing = nil
	g.renew(st.Now, mem)
}
