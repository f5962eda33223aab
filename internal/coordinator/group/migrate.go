package group

import (
	"fmt"
	"time"
)

// upgrade makes a classic group modern, and leaves its members what they hold.
// After an error, nothing has changed.
func (g *group) upgrade(st *step) error {
	if g.state != Empty && g.protocolType != ConsumerProtocol {
		return g.cannotUpgrade("its members are not consumers")
	}
	members := g.sortedMembers()
	subscriptions := make([]Subscription, len(members))
	assigned, owned := make([][]Share, len(members)), make([][]Share, len(members))
	for i, mem := range members {
		var legible bool
		if subscriptions[i], owned[i], legible = g.readSubscription(mem.Protocols[0].Metadata); !legible {
			return g.cannotUpgrade("a subscription cannot be read")
		}
		if assigned[i], legible = g.readAssignment(mem.assignment); !legible {
			return g.cannotUpgrade("its assignor hands out more than partitions")
		}
	}

	g.removeAll(st, func(mem *member) bool { return mem.newcomer }) // they hold nothing, and start again
	g.generation = max(g.generation, 1)                             // as in Kafka, a first member has epoch 2
	g.plan = newPlan(g.generation)
	g.state, g.protocolType, g.protocol, g.leader = Stable, ConsumerProtocol, "", ""
	g.joinBy, g.gatherBy, g.syncBy = time.Time{}, time.Time{}, time.Time{}
	for i, mem := range members {
		if !mem.newcomer {
			g.answerJoin(st, mem, JoinResult{}, ErrRebalancing)
			mem.failSync(st, ErrRebalancing)
			mem.Subscription, mem.stake, mem.assignment, mem.owesSync = subscriptions[i], newStake(), nil, false
			mem.epoch, mem.lastEpoch = g.generation, g.generation
			g.claim(mem, assigned[i])
		}
	}
	// In mid-rebalance, a cooperative member still reads what it owned when it joined.
	for i, mem := range members {
		if !mem.newcomer {
			g.claim(mem, owned[i])
			mem.target = sortedPartitions(mem.assigned)
			g.renew(st.Now, mem)
			g.save(st, mem)
		}
	}
	g.outdate(st)
	return nil
}

// cannotUpgrade has the code that Kafka gives.
func (g *group) cannotUpgrade(reason string) error {
	return fmt.Errorf("%w: %q is a classic group, and cannot change protocol since %s", ErrNotFound, g.id.Name, reason)
}

func (g *group) claim(mem *member, shares []Share) {
	for _, s := range shares {
		for _, index := range s.Partitions {
			if p := (Partition{s.TopicID, index}); !g.plan.held[p] {
				g.plan.held[p] = true
				mem.assigned[p] = mem.epoch
			}
		}
	}
}

// downgradeIfDue makes a group classic once all of its members are, and are in one
// epoch. That becomes the generation, so none is refused the commit with which it hands over.
func (g *group) downgradeIfDue(st *step) {
	if g.classic < len(g.members) {
		return
	}
	var first *member
	for _, mem := range g.members {
		if first != nil && mem.epoch != first.epoch {
			return
		}
		first = mem
	}
	g.generation = first.epoch
	members := g.sortedMembers()
	for _, mem := range members {
		mem.assignment = g.encodeAssignment(mem)
		mem.Subscription, mem.stake = Subscription{}, stake{}
		st.Delete(memberKey(g.id, mem.MemberID))
	}
	g.plan, g.leader = nil, members[0].MemberID
	g.protocol = g.electProtocol()
	// The leader must learn that it leads, so the rebalance has to outlive a restart.
	g.rebalance(st)
	g.store(st)
}
