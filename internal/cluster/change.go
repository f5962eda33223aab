package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

const (
	// electionPatience is how long a change waits for a leader: several elections.
	electionPatience = 5 * time.Second
	// resendPause gives a deposed leader's successor time to announce itself.
	resendPause = 50 * time.Millisecond
)

// receipt is what a proposer learns from the leader.
type receipt struct {
	Index uint64 `json:"index"`
	// Refusal is an encoded error, if the command changed nothing.
	Refusal      []byte `json:"refusal,omitempty"`
	Topic        ID     `json:"topic,omitzero"`
	Rule         *Rule  `json:"rule,omitempty"`
	Node         *Node  `json:"node,omitempty"`
	NextProducer int64  `json:"next_producer"`

	planned edit // by a dry run
}

// Sync returns once View shows every change that any node had finished before the call.
func (c *Cluster) Sync(ctx context.Context) error {
	if err := c.metadata.Load().Sync(ctx); errors.Is(err, replica.ErrNotLeader) {
		return ErrNoController
	} else if err != nil {
		return err
	}
	index, err := c.machine.applied()
	if err != nil {
		return err
	}
	return c.awaitView(ctx, index)
}

func (c *Cluster) awaitView(ctx context.Context, index uint64) error {
	if err := c.until(ctx, func() bool { return c.View().index >= index || c.Err() != nil }); err != nil || c.View().index >= index {
		return err
	}
	return c.Err()
}

// change commits a command and waits until this node has followed it.
func (c *Cluster) change(ctx context.Context, cmd command, dryRun bool) (receipt, error) {
	if namespaceNamedBy(cmd.operation()) != "" {
		cmd.Generation = c.View().NamespacesDeleted
	}
	// Apply has the last word. This only keeps hopeless commands out of the log.
	if _, err := cmd.plan(c.View()); err != nil || dryRun {
		if err := c.Sync(ctx); err != nil {
			return receipt{}, err
		}
		if e, err := cmd.plan(c.View()); err != nil || dryRun {
			return receipt{planned: e}, err
		}
	}
	r, err := c.commit(ctx, cmd)
	// A refusal waits too: whoever is told that a topic exists must then find it.
	if r.Index > 0 {
		if err := c.awaitView(ctx, r.Index); err != nil {
			return receipt{}, err
		}
	}
	return r, err
}

// changeTopic is change for a command that leaves one topic behind.
func (c *Cluster) changeTopic(ctx context.Context, cmd command, dryRun bool) (*Topic, error) {
	r, err := c.change(ctx, cmd, dryRun)
	if err != nil {
		return nil, err
	}
	if dryRun {
		return r.planned.topics[0], nil
	}
	t := c.View().TopicByID(r.Topic)
	if t == nil {
		return nil, fmt.Errorf("%w: it was deleted just after this change", ErrUnknownTopic)
	}
	if err := c.unopened.Load(); err != nil {
		return nil, fmt.Errorf("the change to %s is stored, but its partitions are not ready: %w", t.Name, *err)
	}
	return t, nil
}

// addAndAwait also waits for the partitions from first on to have leaders, which
// spares their first clients a retry.
func (c *Cluster) addAndAwait(ctx context.Context, cmd command, first int, dryRun bool) (*Topic, error) {
	t, err := c.changeTopic(ctx, cmd, dryRun)
	if err == nil && !dryRun {
		c.preferably(ctx, electionPatience, func() bool {
			for first < len(t.Partitions) && c.host.Leadership(t.Partitions[first].Group).Leader != 0 {
				first++
			}
			return first == len(t.Partitions)
		})
	}
	return t, err
}

// commit has the leader apply a command. It sends it again only while it is
// certain that the command is in no log.
func (c *Cluster) commit(ctx context.Context, cmd command) (receipt, error) {
	if cmd.isNewerThanFirstRelease() {
		if err := c.awaitUpgrade(ctx); err != nil {
			return receipt{}, err
		}
	}
	for deadline := time.Now().Add(electionPatience); ; {
		r, err := c.commitAt(ctx, c.Controller(), cmd)
		if !errors.Is(err, ErrNoController) || time.Now().After(deadline) {
			return r, err
		}
		if err := sleep(ctx, resendPause); err != nil {
			return receipt{}, err
		}
	}
}

func (c *Cluster) commitAt(ctx context.Context, leader int32, cmd command) (receipt, error) {
	if err := c.host.Err(); err != nil {
		return receipt{}, err
	}
	if leader == NoNode {
		return receipt{}, ErrNoController
	}
	data, err := cmd.encode()
	if err != nil {
		return receipt{}, err
	}
	r, err := commitCall.ask(ctx, c, leader, data)
	switch {
	case err == nil && r.Refusal != nil:
		return r, transport.DecodeError(r.Refusal)
	case err == nil, ctx.Err() != nil:
		return r, err
	case errors.Is(err, replica.ErrLeadershipLost):
		return receipt{}, ErrOutcomeUnknown
	case errors.Is(err, replica.ErrNotLeader), errors.Is(err, transport.ErrUnreachable):
		return receipt{}, ErrNoController
	case leader != c.node:
		return receipt{}, fmt.Errorf("%w: node %d: %s", ErrOutcomeUnknown, leader, err.Error())
	}
	return receipt{}, err
}

func (c *Cluster) commitHere(ctx context.Context, data json.RawMessage) (receipt, error) {
	// A command from a newer release would stop every node that still runs this one.
	cmd, err := decodeCommand(data)
	if err != nil {
		return receipt{Refusal: transport.EncodeError(fmt.Errorf("node %d must be upgraded first: %w", c.node, err))}, nil
	}
	if c.waitsForRecovery(cmd.operation()) {
		return receipt{}, replica.ErrNotLeader
	}
	result, err := c.metadata.Load().Command(ctx, data)
	if err != nil {
		return receipt{}, err
	}
	o := result.(outcome)
	r := receipt{Index: o.index, Node: o.edit.node, NextProducer: o.edit.header.NextProducer}
	if o.refusal != nil {
		r.Refusal = transport.EncodeError(o.refusal)
	}
	if len(o.edit.topics) > 0 {
		r.Topic = o.edit.topics[0].ID
	}
	if len(o.edit.rules) > 0 {
		r.Rule = o.edit.rules[0]
	}
	return r, nil
}
