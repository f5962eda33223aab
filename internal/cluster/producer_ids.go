package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// producerBlock is how many ids one durable write claims. A restart forfeits
// the rest of the block.
const producerBlock = 1000

// producerIDs are those from next up to end, which this node has claimed.
type producerIDs struct{ next, end int64 }

// NewProducerID returns an id that the cluster has never given out.
func (c *Cluster) NewProducerID(ctx context.Context) (int64, error) {
	var ids producerIDs
	select {
	case ids = <-c.producerIDs:
		defer func() { c.producerIDs <- ids }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if ids.next == ids.end {
		claimed, err := c.claimProducers(ctx)
		if err != nil {
			return 0, fmt.Errorf("claim producer ids: %w", err)
		}
		ids.end = claimed.NextProducer
		ids.next = ids.end - producerBlock
	}
	ids.next++
	return ids.next - 1, nil
}

// claimProducers waits for no partition. It may repeat a claim, since one that
// nobody uses only leaves a gap.
func (c *Cluster) claimProducers(ctx context.Context) (receipt, error) {
	for {
		claim := &claimProducers{Count: producerBlock}
		// A node of an earlier release could not read First.
		if c.View().NextProducer == 0 && c.checkUpgraded(ctx) == nil {
			claim.First = max(time.Now().UnixMicro(), 0)
		}
		claimed, err := c.commit(ctx, command{ClaimProducers: claim})
		if !errors.Is(err, ErrOutcomeUnknown) {
			return claimed, err
		}
	}
}

type claimProducers struct {
	Count uint16 `json:"count"`
	// First is where a cluster's ids begin. A client that has outlived an earlier cluster at the same
	// address goes on with its old id, and the batches of a new owner of that id would pass for repeats.
	// The clock also keeps such ids below the new ones, as the expiry of producers assumes.
	First int64 `json:"first,omitempty"`
}

func (c *claimProducers) plan(v *View) (edit, error) {
	e := edit{header: v.header}
	if v.NextProducer == 0 {
		e.header.NextProducer = c.First
	}
	e.header.NextProducer += int64(c.Count)
	return e, nil
}
