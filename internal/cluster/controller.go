package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"caudal/internal/replica"
)

const (
	// MaxMoves bounds the partitions that the controller has moving at a time.
	MaxMoves = 256

	// The controller rests between rounds, so that changes collect, and for so many
	// times as long as it has thought, so that it leaves the processor to others.
	controlPause = 20 * time.Millisecond
	restPerWork  = 10
)

// control runs on every node, and acts while that leads the metadata. It wakes
// only when something has changed.
func (c *Cluster) control(ctx context.Context) {
	changed := make(chan struct{}, 1)
	c.Watch(changed)
	defer c.Unwatch(changed)
	for {
		var again <-chan time.Time
		if c.Controller() == c.node {
			if wait := c.controlOnce(ctx); wait > 0 {
				again = time.After(wait)
			}
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// controlOnce returns how soon a round is due though nothing changes, or 0.
func (c *Cluster) controlOnce(ctx context.Context) time.Duration {
	began, view := time.Now(), c.View()
	h, nextGone := c.health(view)
	commands := c.decide(view, h)
	rest := max(controlPause, restPerWork*time.Since(began))
	for _, cmd := range commands {
		r, err := c.commitAt(ctx, c.node, cmd)
		if err == nil {
			err = c.awaitView(ctx, r.Index)
		}
		if err != nil {
			if !errors.Is(err, replica.ErrNotLeader) && ctx.Err() == nil && c.Err() == nil {
				c.logger.Warn("the controller could not make a change; will try again", "error", err)
			}
			nextGone = standingInterval
			break
		}
		if cmd.RemoveNode != nil {
			c.logger.Info("removed a decommissioned node", "node", cmd.RemoveNode.Node)
		}
	}
	_ = sleep(ctx, rest)
	return nextGone
}

// decide returns the next steps towards what the metadata should be.
func (c *Cluster) decide(v *View, h health) (commands []command) {
	if voters := v.wantedVoters(h); !slices.Equal(voters, v.Quorum.Voters) {
		commands = append(commands, command{SetVoters: &setVoters{voters}})
	} else if c.host.Leadership(metadataGroup).Settled >= v.Quorum.Version {
		for _, n := range v.Nodes {
			if n.Leaving && !v.needs(n.ID) {
				commands = append(commands, command{RemoveNode: &removeNode{n.ID}})
			}
		}
	}

	var settled []settlement
	room := MaxMoves
	for ref, p := range v.placements() {
		if !p.Moving() {
			continue
		}
		switch l := c.host.Leadership(p.Group); {
		case l.Settled >= p.Version:
			settled = append(settled, settlement{ref, p.Group, p.Version})
		// A move that waits for a node must not hold up the others.
		case l.Leader != 0 && len(without(p.Wanted(), h.down)) == len(p.Replicas):
			room--
		}
	}
	for some := range slices.Chunk(settled, perCommand) {
		commands = append(commands, command{Steer: &steer{Settled: some}})
	}
	for some := range slices.Chunk(c.planMoves(v, h, room), perCommand) {
		commands = append(commands, command{Steer: &steer{Moves: some}})
	}
	return commands
}

func (c *Cluster) planMoves(v *View, h health, room int) []move {
	if len(v.Nodes) == 1 {
		return nil
	}
	return (&balancer{view: v, health: h, leader: c.Leader, room: room}).plan()
}
