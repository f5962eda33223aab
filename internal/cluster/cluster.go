// Package cluster keeps the metadata: namespaces, access rules, topics with their
// settings and placements, and producer ids.
//
// The metadata is a deterministic state machine on a Raft group of its own. A
// change that returns nil is durable, shows in View, and has reached this node's
// partitions: new ones serve, altered ones follow their settings, deleted ones
// are gone. View shows a partition only after it has been opened. A change whose
// context ends first may still happen, and then happens in full.
//
// Everything here is safe for concurrent use.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/partition"
	"caudal/internal/replica"
)

// GroupsTopic is the internal topic that holds consumer groups and their offsets.
const GroupsTopic = "groups"

const (
	groupPartitions = 32

	// internalNamespace is no namespace's name, so no client reaches its topics.
	internalNamespace = ""

	metadataGroup   = 1
	metadataReplica = 1
)

// The owner of an internal topic trims it, and small segments return the space soon.
var internalSettings = []ConfigChange{
	{Name: "retention.ms", Value: "-1"},
	{Name: "segment.bytes", Value: "8388608"},
}

// Options are what Open needs.
type Options struct {
	Host       *replica.Host
	Partitions *partition.Set
	// Self describes this node.
	Self   Node
	Logger *slog.Logger
}

// Cluster is this node's copy of the metadata.
type Cluster struct {
	node       int32
	partitions *partition.Set
	logger     *slog.Logger
	machine    *machine
	log        *replica.Replica
	view       atomic.Pointer[View]
	watchers   watchers
	// producerIDs holds one value. Whoever takes it out has the turn to use it.
	producerIDs chan producerIDs

	closed    <-chan struct{}
	stop      context.CancelFunc
	following sync.WaitGroup
}

// Open recovers the metadata, or founds a cluster at the first start. It
// returns once every partition leads.
func Open(ctx context.Context, o Options) (*Cluster, error) {
	c := &Cluster{
		node: o.Self.ID, partitions: o.Partitions, logger: o.Logger,
		machine: newMachine(), producerIDs: make(chan producerIDs, 1),
	}
	c.producerIDs <- producerIDs{}

	var err error
	spec := replica.Spec{ID: metadataReplica, Group: metadataGroup, Founders: []replica.ID{metadataReplica}}
	if c.log, err = o.Host.Open(spec, c.machine); err != nil {
		return nil, fmt.Errorf("open the metadata: %w", err)
	}
	if err := c.log.AwaitLeader(ctx); err != nil {
		return nil, fmt.Errorf("catch up with the metadata: %w", err)
	}
	view, err := c.machine.view()
	if err != nil {
		return nil, err
	}
	if view.founded() && view.indexOf(c.node) < 0 {
		return nil, fmt.Errorf("this is node %d, and the data belongs to a cluster of the nodes %v", c.node, view.nodeIDs())
	}
	if err := c.removeLeftovers(view, o.Host.Stored()); err != nil {
		return nil, err
	}
	if !view.founded() {
		if err := c.found(ctx); err != nil {
			return nil, err
		}
	}

	if known, _ := view.Member(c.node); !reflect.DeepEqual(known, o.Self) {
		if _, err := c.commit(ctx, command{DescribeNode: &describeNode{o.Self}}); err != nil {
			return nil, fmt.Errorf("record this node's addresses: %w", err)
		}
	}

	view, _ = c.machine.take()
	if err := c.partitions.Ensure(ctx, c.specs(view.topics.all())); err != nil {
		return nil, fmt.Errorf("open the partitions: %w", err)
	}
	c.view.Store(view)

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.closed, c.stop = running.Done(), stop
	c.following.Go(func() { c.follow(running) })
	return c, nil
}

func (c *Cluster) found(ctx context.Context) error {
	founded, err := c.commit(ctx, command{Found: &found{
		ClusterID: newID(), Node: c.node, Time: time.Now().UTC(),
		Root:     newRule(DefaultNamespace, "", RootRule, Manage),
		GroupsID: newID(), GroupPartitions: groupPartitions,
	}})
	if err == nil {
		err = founded.refusal
	}
	if err != nil {
		return fmt.Errorf("found the cluster: %w", err)
	}
	return nil
}

// Close stops changing the partitions. Call it before they are closed.
func (c *Cluster) Close() {
	c.stop()
	c.following.Wait()
}

// View returns the present metadata, cheaply.
func (c *Cluster) View() *View { return c.view.Load() }

// change commits a command and waits until this node has followed it.
func (c *Cluster) change(ctx context.Context, cmd command, dryRun bool) (edit, error) {
	// Apply has the last word. This only keeps hopeless commands out of the log.
	if e, err := cmd.operation().plan(c.View()); err != nil || dryRun {
		return e, err
	}
	o, err := c.commit(ctx, cmd)
	if err != nil {
		return edit{}, err
	}
	// A refusal waits too: whoever is told that a topic exists must then find it.
	select {
	case <-o.backlog.done:
	case <-ctx.Done():
		return edit{}, ctx.Err()
	case <-c.closed:
		return edit{}, replica.ErrClosed
	}
	if o.edit.topic != nil && o.backlog.err != nil {
		return edit{}, fmt.Errorf("the change to %s is stored, but its partitions are not ready: %w", o.edit.topic.Name, o.backlog.err)
	}
	return o.edit, o.refusal
}

func (c *Cluster) commit(ctx context.Context, cmd command) (outcome, error) {
	data, err := cmd.encode()
	if err != nil {
		return outcome{}, err
	}
	result, err := c.log.Command(ctx, data)
	if err != nil {
		return outcome{}, err
	}
	return result.(outcome), nil
}
