package cluster

import (
	"context"
	"fmt"
	"slices"

	"caudal/internal/replica"
)

// copies tells how far this node's replicas reach. One that it cannot
// open must not pass for lost, or a recovery would delete it.
func (c *Cluster) copies(_ context.Context, ids []replica.ID) (ages []copyAge, err error) {
	if err := c.unopened.Load(); err != nil {
		return nil, *err
	}
	faulty := c.faults.all()
	for _, id := range ids {
		if local := c.partitions.Get(id); local != nil {
			age := ageOf(id, local.Replica(), faulty)
			age.End = int64(local.Status().End)
			ages = append(ages, age)
		}
	}
	return ages, nil
}

// planSalvages finds the partitions that have no majority without the lost nodes.
func (c *Cluster) planSalvages(ctx context.Context, v *View, lost []int32) ([]salvage, []RecoveredPartition, error) {
	held := map[int32][]replica.ID{}
	for _, p := range v.placements() {
		for _, node := range p.Nodes() {
			id, _ := p.On(node)
			held[node] = append(held[node], id)
		}
	}
	ages := map[replica.ID]copyAge{}
	for _, node := range without(v.nodeIDs(), lost) {
		for some := range slices.Chunk(held[node], perCommand) {
			found, err := copiesCall.ask(ctx, c, node, some)
			if err != nil {
				return nil, nil, fmt.Errorf("%w: node %d cannot tell what it holds: %s", ErrUnsafe, node, err.Error())
			}
			for _, age := range found {
				ages[age.ID] = age
			}
		}
	}
	var salvages []salvage
	told := []RecoveredPartition{}
	for ref, p := range v.placements() {
		best, complete, needed := v.assess(p, ages, lost)
		if !needed {
			continue
		}
		t, from := v.TopicByID(ref.Topic), NoNode
		if best.ID != 0 {
			from = best.ID.Node()
		}
		salvages = append(salvages, salvage{p.Group, best.ID})
		told = append(told, RecoveredPartition{TopicName{t.Namespace, t.Name}, ref.Partition, from, best.End, complete})
	}
	return salvages, told, nil
}

// assess returns a group's most complete copy, whether that has all that the group
// has acknowledged, and whether the group needs it to go on.
func (v *View) assess(p Placement, ages map[replica.ID]copyAge, lost []int32) (best copyAge, complete, needed bool) {
	for _, id := range slices.Concat(p.Replicas, p.Leaving) {
		// A copy that knows no voters has received nothing yet.
		if age := ages[id]; len(age.Voters) > 0 && (best.ID == 0 || compareAges(age, best) > 0) {
			best = age
		}
	}
	voters := best.Voters
	if best.ID == 0 {
		voters = p.founders()
	}
	intact := countFunc(voters, func(id replica.ID) bool {
		if age, open := ages[id]; open {
			return !age.Damaged || len(voters) == 1
		}
		// Its node may be just about to create it.
		node, _ := v.Member(id.Node())
		held, _ := p.On(node.ID)
		return held == id && !slices.Contains(lost, node.ID) && id.Serial() >= node.Metadata.Serial()
	})
	// A copy that lags may not have heard of later voters, so only a group at rest can vouch.
	complete = best.ID != 0 && !p.Moving() && len(without(voters, p.Replicas)) == 0 && 2*intact >= len(p.Replicas)
	return best, complete, 2*intact <= len(voters)
}
