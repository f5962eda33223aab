package group

import "time"

func (m *machine) heartbeat(st *step, id ID, c Caller) error {
	g, mem, err := m.member(id, c)
	if err != nil {
		return err
	}
	g.renew(st.Now, mem)
	if g.state == PreparingRebalance || g.plan != nil && g.mustRejoin(st, mem) {
		return ErrRebalancing
	}
	return nil
}

func (g *group) renew(now time.Time, mem *member) {
	mem.expires = g.deadline(now, mem.SessionTimeout)
}

func (m *machine) leave(st *step, id ID, leavers []Identity) ([]error, error) {
	if err := id.check(); err != nil {
		return nil, err
	}
	outcomes := make([]error, len(leavers))
	g := m.groups[id]
	if g == nil {
		for i := range outcomes {
			outcomes[i] = ErrUnknownMember
		}
		return outcomes, nil
	}
	before := len(g.members)
	for i, who := range leavers {
		outcomes[i] = g.leave(st, who)
	}
	g.afterDepartures(st, before)
	return outcomes, nil
}

func (g *group) leave(st *step, who Identity) error {
	if _, isPending := g.pending[who.MemberID]; isPending {
		g.stopExpecting(who.MemberID)
		return nil
	}
	if static := g.instances[who.InstanceID]; static != nil && who.MemberID == "" {
		who = static.Identity
	}
	mem, err := g.identify(who)
	if err != nil {
		return err
	}
	g.remove(st, mem, ErrUnknownMember)
	return nil
}

// afterDepartures rebalances if members have gone. A rebalance under way may
// also have been waiting for no more than a pending id.
func (g *group) afterDepartures(st *step, membersBefore int) {
	switch departed := len(g.members) < membersBefore; {
	case departed && g.plan != nil:
		g.replan(st)
	case departed || g.state == PreparingRebalance:
		g.rebalance(st)
	}
	g.noteVacancy(st.Now)
}
