package group

import (
	"slices"
	"time"
)

// rebalance follows any change of membership. It calls on the members to join,
// and starts the next generation once all of them have.
func (g *group) rebalance(st *step) {
	if g.state != PreparingRebalance {
		g.state = PreparingRebalance
		g.syncBy = time.Time{}
		g.joinBy = g.deadline(st.Now, g.rebalanceTimeout())
		for _, mem := range g.sortedMembers() {
			if mem.syncing != nil {
				mem.failSync(st, ErrRebalancing)
				g.renew(st.Now, mem)
			}
		}
	}
	allJoined := g.joined == len(g.members) && len(g.pending) == 0
	if len(g.members) == 0 || allJoined && g.gatherBy.IsZero() {
		g.closeJoining(st)
	}
}

// gather keeps a group that was empty open a little longer for each newcomer.
func (g *group) gather(st *step) {
	wait := min(g.machine.initialDelay, g.gatherBy.Sub(st.Now))
	if wait <= 0 {
		g.closeJoining(st)
		return
	}
	g.joinBy = g.deadline(st.Now, wait)
}

func (g *group) rebalanceTimeout() time.Duration {
	var longest time.Duration
	for _, mem := range g.members {
		longest = max(longest, mem.RebalanceTimeout)
	}
	return longest
}

// closeJoining starts the next generation with those who have joined. A static
// member keeps its place even if it has not, until its session ends.
func (g *group) closeJoining(st *step) {
	g.joinBy, g.gatherBy = time.Time{}, time.Time{}
	g.removeAll(st, func(mem *member) bool { return mem.joining == nil && mem.InstanceID == "" })
	members := g.sortedMembers()
	if len(members) == 0 {
		g.generation++
		g.state, g.protocol, g.leader = Empty, "", ""
		g.store(st)
		return
	}
	if leader := g.members[g.leader]; leader == nil || leader.joining == nil {
		first := slices.IndexFunc(members, func(mem *member) bool { return mem.joining != nil })
		if first < 0 {
			// No one is there to lead. The floor keeps a time-out of zero from spinning.
			g.joinBy = g.deadline(st.Now, max(g.rebalanceTimeout(), time.Second))
			return
		}
		g.leader = members[first].MemberID
	}

	g.generation++
	g.state, g.protocol = CompletingRebalance, g.electProtocol()
	for _, mem := range members {
		mem.assignment, mem.newcomer = nil, false
	}
	g.awaitSyncs(st.Now)
	// Stored before anyone hears of it, so that no restart can reuse the generation.
	g.store(st)
	for _, mem := range members {
		g.renew(st.Now, mem)
		g.answerJoin(st, mem, g.joinResult(mem), nil)
	}
}

// electProtocol gives each member one vote, for its favourite among the
// protocols that all offer. The leader's order of preference breaks a tie.
func (g *group) electProtocol() string {
	votes := map[string]int{}
	for _, mem := range g.members {
		votes[mem.Protocols[slices.IndexFunc(mem.Protocols, g.allOffer)].Name]++
	}
	candidates := g.members[g.leader].Protocols
	return slices.MaxFunc(candidates, func(a, b Protocol) int { return votes[a.Name] - votes[b.Name] }).Name
}
