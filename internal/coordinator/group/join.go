package group

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

// newcomerTimeout bounds a first join, however long the rebalance may take. An
// old client that gives up and tries again does so as yet another newcomer.
const newcomerTimeout = 5 * time.Minute

// join admits a member or takes one back. A newcomer gets freshID.
func (m *machine) join(st *step, id ID, r JoinRequest, freshID string, reply joinReply) {
	if err := checkJoin(id, r); err != nil {
		reply.Fail(st, err)
		return
	}
	if m.groups[id] == nil && r.MemberID != "" {
		reply.Fail(st, ErrUnknownMember)
		return
	}
	g, err := m.admitGroup(id)
	if err != nil {
		reply.Fail(st, err)
		return
	}
	if err := g.join(st, r, freshID, reply); err != nil {
		reply.Fail(st, err)
	}
	g.noteVacancy(st.Now)
}

func checkJoin(id ID, r JoinRequest) error {
	if err := id.check(); err != nil {
		return err
	}
	longName := func(p Protocol) bool { return len(p.Name) > MaxNameBytes }
	switch {
	case r.SessionTimeout < MinSessionTimeout || r.SessionTimeout > MaxSessionTimeout:
		return fmt.Errorf("%w: %s is not within %s to %s",
			ErrInvalidSessionTimeout, r.SessionTimeout, MinSessionTimeout, MaxSessionTimeout)
	case r.ProtocolType == "" || len(r.Protocols) == 0:
		return ErrInconsistentProtocol
	case len(r.Protocols) > MaxProtocols:
		return fmt.Errorf("%w: a member may offer at most %d protocols", ErrInvalidRequest, MaxProtocols)
	case max(len(r.InstanceID), len(r.ProtocolType)) > MaxNameBytes || slices.ContainsFunc(r.Protocols, longName):
		return fmt.Errorf("%w: instance ids and protocol names may have at most %d bytes", ErrInvalidRequest, MaxNameBytes)
	}
	return nil
}

// join either returns an error or takes charge of the reply.
func (g *group) join(st *step, r JoinRequest, freshID string, reply joinReply) error {
	if !g.accepts(r) {
		return ErrInconsistentProtocol
	}
	_, isPending := g.pending[r.MemberID]
	isNew := r.MemberID == ""
	var known *member
	switch {
	case isNew:
		r.MemberID = freshID
		known = g.instances[r.InstanceID]
	case !isPending || r.InstanceID != "":
		var err error
		if known, err = g.identify(r.Identity); err != nil {
			return err
		}
	}
	if err := g.checkRoom(r.Identity, r.Profile, known, isPending); err != nil {
		return err
	}

	switch {
	case isNew && r.InstanceID == "" && r.RequireMemberID:
		g.expect(r.MemberID, g.deadline(st.Now, r.SessionTimeout))
		reply.Send(st, JoinResult{MemberID: r.MemberID}, ErrMemberIDRequired)
	case g.plan != nil && len(g.members) > 0:
		return g.joinMixed(st, known, r, reply)
	case known != nil && isNew:
		g.replace(st, known, r, reply)
	case known != nil:
		g.rejoin(st, known, r, reply)
	default:
		g.admit(st, r, reply)
	}
	return nil
}

// accepts reports whether the caller offers a protocol that every classic member does.
func (g *group) accepts(r JoinRequest) bool {
	return len(g.members) == 0 ||
		r.ProtocolType == g.protocolType && slices.ContainsFunc(r.Protocols, g.allOffer)
}

func (g *group) allOffer(p Protocol) bool { return g.support[p.Name] == g.classic }

func (g *group) checkRoom(who Identity, p Profile, known *member, isPending bool) error {
	size := g.bytes + sizeOf(who, p)
	if known != nil {
		size -= sizeOf(known.Identity, known.Profile)
	} else if !isPending && len(g.members)+len(g.pending) >= MaxMembers {
		return fmt.Errorf("%w: it may have at most %d members", ErrFull, MaxMembers)
	}
	if size > MaxGroupBytes {
		return fmt.Errorf("%w: its subscriptions may take at most %d bytes", ErrFull, MaxGroupBytes)
	}
	if size > g.bytes {
		return g.machine.checkGrowth(false, ErrFull)
	}
	return nil
}

func (g *group) admit(st *step, r JoinRequest, reply joinReply) {
	g.stopExpecting(r.MemberID)
	if len(g.members) == 0 {
		g.protocolType, g.leader, g.plan = r.ProtocolType, r.MemberID, nil
	}
	mem := &member{Identity: r.Identity, Profile: r.Profile, newcomer: true, expires: g.deadline(st.Now, newcomerTimeout)}
	g.add(mem)
	g.awaitJoin(st, mem, reply)
	if g.state == Empty {
		g.gatherBy = st.Now.Add(max(r.RebalanceTimeout, g.machine.initialDelay))
	}
	g.rebalance(st)
	if !g.gatherBy.IsZero() {
		g.gather(st)
	}
}

// rejoin starts a rebalance only if the member has news. Otherwise it has
// merely missed the answer to its last join. A stable group's leader always has
// news: joining is how it says that a topic has gained partitions.
func (g *group) rejoin(st *step, mem *member, r JoinRequest, reply joinReply) {
	unchanged := slices.EqualFunc(mem.Protocols, r.Protocols, func(a, b Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
	if unchanged && (g.state == CompletingRebalance || g.state == Stable && mem.MemberID != g.leader) {
		g.renew(st.Now, mem)
		reply.Send(st, g.joinResult(mem), nil)
		return
	}
	g.update(mem, r.Profile)
	g.awaitJoin(st, mem, reply)
	g.rebalance(st)
}

// replace gives a static member's place to its next incarnation, and fences the
// last (KIP-345). A stable group carries on without a rebalance.
func (g *group) replace(st *step, old *member, r JoinRequest, reply joinReply) {
	mem := &member{Identity: r.Identity, Profile: r.Profile, assignment: old.assignment, owesSync: old.owesSync}
	g.remove(st, old, ErrFenced)
	g.add(mem)
	g.renew(st.Now, mem)
	if g.leader == old.MemberID {
		g.leader = mem.MemberID
	}
	// An assignment still to come would name the old id, so that too means a rebalance.
	if g.state != Stable || g.electProtocol() != g.protocol {
		g.awaitJoin(st, mem, reply)
		g.rebalance(st)
		return
	}

	g.store(st)
	result := g.joinResult(mem)
	if g.leader == mem.MemberID {
		if r.CanSkipAssignment {
			result.SkipAssignment = true
		} else {
			// Told that it leads, it would work out an assignment that no one would get.
			result.Leader, result.Members = old.MemberID, nil
		}
	}
	reply.Send(st, result, nil)
}

func (g *group) joinResult(mem *member) JoinResult {
	result := JoinResult{
		MemberID: mem.MemberID, Leader: g.leader, Generation: g.generation,
		ProtocolType: g.protocolType, Protocol: g.protocol,
	}
	if mem.MemberID == g.leader {
		for _, other := range g.sortedMembers() {
			result.Members = append(result.Members, other.describe(g.protocol))
		}
	}
	return result
}
