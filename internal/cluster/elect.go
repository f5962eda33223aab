package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

// Why leadership was not handed to the preferred copy.
var (
	ErrAlreadyLeads = sentinel("the preferred leader leads already")
	ErrCannotLead   = sentinel("the preferred leader is not available")
)

// HandBack has the preferred copies lead now, as they would by themselves within
// seconds of being in sync. It returns a refusal or nil for each partition.
func (c *Cluster) HandBack(ctx context.Context, partitions []PartitionRef) []error {
	view, refusals := c.View(), make([]error, len(partitions))
	byLeader := map[int32][]int{}
	for i, ref := range partitions {
		p, ok := view.placement(ref)
		switch leader := leadingNode(c.host.Leadership(p.Group)); {
		case !ok:
			refusals[i] = ErrUnknownPartition
		case leader == NoNode:
			refusals[i] = fmt.Errorf("%w: the partition has no majority", ErrCannotLead)
		case leader == p.Replicas[0].Node():
			refusals[i] = ErrAlreadyLeads
		default:
			byLeader[leader] = append(byLeader[leader], i)
		}
	}
	askEach(slices.Collect(maps.Keys(byLeader)), func(leader int32) (struct{}, error) {
		for some := range slices.Chunk(byLeader[leader], perCommand) {
			refs := make([]PartitionRef, len(some))
			for j, i := range some {
				refs[j] = partitions[i]
			}
			answers, err := handBackCall.ask(ctx, c, leader, refs)
			for j, i := range some {
				if err != nil {
					refusals[i] = fmt.Errorf("%w: node %d: %s", ErrCannotLead, leader, err.Error())
				} else if answers[j] != nil {
					refusals[i] = transport.DecodeError(answers[j])
				}
			}
		}
		return struct{}{}, nil
	})
	// Whoever asks this node next should hear of the new leaders.
	c.preferably(ctx, electionPatience, func() bool {
		for i, ref := range partitions {
			if p, _ := view.placement(ref); refusals[i] == nil && c.host.Leadership(p.Group).Leader != p.Replicas[0] {
				return false
			}
		}
		return true
	})
	return refusals
}

// handBackHere answers with an encoded error or nil for each partition.
func (c *Cluster) handBackHere(ctx context.Context, partitions []PartitionRef) ([][]byte, error) {
	if err := c.Sync(ctx); err != nil {
		return nil, err
	}
	view := c.View()
	answers := make([][]byte, len(partitions))
	for i, r := range askEach(partitions, func(ref PartitionRef) (struct{}, error) {
		p, _ := view.placement(ref)
		local := c.Partition(p)
		if local == nil {
			return struct{}{}, replica.ErrNotLeader
		}
		return struct{}{}, local.Replica().HandBack(ctx)
	}) {
		// A leader that is deposed meanwhile has most likely handed back by itself.
		if r.err != nil && !errors.Is(r.err, replica.ErrNotLeader) {
			answers[i] = transport.EncodeError(fmt.Errorf("%w: %w", ErrCannotLead, r.err))
		}
	}
	return answers, nil
}

// Rebalance hurries what the cluster does by itself: every preferred copy that can
// takes over now. With unpin, the controller may also move what people have placed.
func (c *Cluster) Rebalance(ctx context.Context, unpin bool) error {
	prepare := c.Sync
	if unpin {
		prepare = c.unpin
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	var all []PartitionRef
	for ref := range c.View().placements() {
		all = append(all, ref)
	}
	c.HandBack(ctx, all) // Status tells of those that it leaves.
	return nil
}
