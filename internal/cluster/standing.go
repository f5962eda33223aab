package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
)

// standing answers a member that checks on itself.
func (c *Cluster) standing(context.Context, struct{}) (roster, error) { return c.View().roster(), nil }

// watchStanding notices that the node was removed, or that its copy of the
// metadata is void. That copy cannot tell it, since nothing is sent to it any more.
func (c *Cluster) watchStanding(ctx context.Context) {
	for sleep(ctx, standingInterval) == nil {
		err := c.checkStanding(ctx)
		if errors.Is(err, ErrRemoved) {
			c.removed()
			c.watchers.notify()
			return
		}
		if err != nil && ctx.Err() == nil {
			c.logger.Warn("cannot renew this node's copy of the metadata; will try again", "error", err)
		}
	}
}

func (c *Cluster) checkStanding(ctx context.Context) error {
	metadata, controller := c.metadata.Load().id, c.Controller()
	// Nodes that a recovery has given up on may have a leader among themselves.
	if view := c.View(); len(c.Live()) < len(view.Nodes) {
		silent := c.noteOf(view)
		maps.DeleteFunc(silent.Members, func(id int32, _ string) bool { return c.network.Peer(id).Up })
		replies, _ := c.greetAll(ctx, nil, silent)
		for _, r := range replies {
			if _, err := r.value.judge(metadata); err != nil {
				return err
			}
		}
	}
	if controller == c.node || controller == NoNode {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// Without an answer the roster is empty, and says nothing against this node.
	members, _ := standingCall.ask(ctx, c, controller, struct{}{})
	superseded, err := members.judge(metadata)
	if _, faulty := c.faults.all()[metadata]; err != nil || superseded == nil && !faulty {
		return err
	}
	// It never takes up an id that it was only told of: another run may have voted under it.
	r, err := c.commitAt(ctx, controller, command{RenewMetadata: &renewMetadata{c.node}})
	if err != nil {
		return fmt.Errorf("ask node %d: %w", controller, err)
	}
	c.logger.Warn("fetching the metadata anew", "replica", r.Node.Metadata)
	return c.openMetadata(ctx, r.Node.Metadata)
}
