// Package cluster keeps the metadata (members, access rules, topics with their
// settings and placements, producer ids) and makes the node's replicas follow it.
//
// The metadata is a deterministic state machine on a Raft group of its own. Every
// node has a copy, and serves from it even while the group has no leader. Any node
// takes a change and passes it to the leader. A change that returns nil is durable,
// shows in this node's View, and has reached this node's partitions. View shows a
// partition only after this node has opened its copy. A change whose context ends
// first, or that fails with ErrOutcomeUnknown, may still happen, and then in full.
//
// The metadata's leader is also the controller. It only ever changes the metadata:
// each group's own leader does the moving, so a new controller takes over nothing.
//
// Everything here is safe for concurrent use.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/partition"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
)

// DefaultRepairAfter outlasts a reboot, which should move no data.
const DefaultRepairAfter = 10 * time.Minute

// Options are what Open needs.
type Options struct {
	Storage storage.Options
	// Transport has no Listener for a node that stays alone.
	Transport transport.Options
	Self      Description
	// Seeds are the cluster ports at which a node without data finds its cluster.
	// With Founding they found one together, if none of them has data.
	Seeds    []string
	Founding bool
	// Authority returns the TLS authority to hand to a node that joins, or nil, and
	// Adopt stores the one that this node is handed. Transport needs them both.
	Authority func() ([]byte, error)
	Adopt     func([]byte) error
	// RebuildRate is that of replica.Options.
	RebuildRate int64
	// RepairAfter is how long a node is down before its copies are made again elsewhere.
	RepairAfter time.Duration
	// ScrubRate and ScrubInterval are those of partition.Scrubber. 0 is the default, and a negative rate means no scrub.
	ScrubRate     int64
	ScrubInterval time.Duration
	// Release is the program's version, which the node tells the others.
	Release string
	Logger  *slog.Logger
}

// Cluster is this node's part of the cluster.
type Cluster struct {
	options Options
	logger  *slog.Logger
	// boot tells this run of the node from any other process at its address.
	boot    ID
	started time.Time

	network    *transport.Network
	host       *replica.Host
	partitions *partition.Set
	node       int32
	machine    *machine
	metadata   atomic.Pointer[metadataCopy]

	view atomic.Pointer[View]
	// unopened is why some of the view's partitions are not open, if any.
	unopened atomic.Pointer[error]
	watchers watchers
	faults   faults
	scrubber *partition.Scrubber
	// answers are the handlers of calls, by name. They are set before any is asked.
	answers map[string]any
	// producerIDs holds one value. Whoever takes it out has the turn to use it.
	producerIDs chan producerIDs
	// recovering holds a token while Recover runs.
	recovering chan struct{}
	// cutting holds one while the node takes part in a Cut.
	cutting chan struct{}
	// seized is the version of the plan with which Recover took the metadata, or 0.
	seized   atomic.Uint64
	caughtUp atomic.Bool

	// member ends when the node learns that it was removed.
	member  context.Context
	removed context.CancelFunc
	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// metadataCopy is this node's replica of the metadata.
type metadataCopy struct {
	id replica.ID
	*replica.Replica
}

// Open recovers the node's data and takes its place in the cluster. A node without
// data founds or joins one, and waits for that as long as ctx allows.
func Open(ctx context.Context, o Options) (*Cluster, error) {
	c := &Cluster{
		options: o, logger: o.Logger, boot: newID(), started: time.Now(), machine: newMachine(), scrubber: newScrubber(o),
		producerIDs: make(chan producerIDs, 1), recovering: make(chan struct{}, 1), answers: map[string]any{},
		cutting: make(chan struct{}, 1),
	}
	c.producerIDs <- producerIDs{}
	c.member, c.removed = context.WithCancel(context.Background())
	c.running, c.stop = context.WithCancel(context.Background())
	var err error
	if c.network, err = transport.New(o.Transport); err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Drain gives away every leadership that it can, for good, ahead of Close.
func (c *Cluster) Drain(ctx context.Context) error {
	c.network.Drain()
	return c.host.HandOver(ctx)
}

// Close stops the replicas and closes the store.
func (c *Cluster) Close() error {
	c.stop()
	c.workers.Wait()
	if c.partitions != nil {
		c.partitions.Close()
	}
	err := c.network.Close()
	if c.host != nil {
		err = errors.Join(err, c.host.Close())
	}
	return err
}

// View returns the present metadata, cheaply.
func (c *Cluster) View() *View { return c.view.Load() }

// Network reaches the other nodes.
func (c *Cluster) Network() *transport.Network { return c.network }

// Disk returns the data folder, and the room on its disk.
func (c *Cluster) Disk() (folder string, freeBytes int64, err error) {
	freeBytes, err = c.options.Storage.FS.FreeBytes(c.options.Storage.Dir)
	return c.options.Storage.Dir, freeBytes, err
}

// Removed is closed once the node knows that it is no member any more.
func (c *Cluster) Removed() <-chan struct{} { return c.member.Done() }

// Err says why the node cannot do its work until someone steps in, or is nil.
func (c *Cluster) Err() error {
	if c.member.Err() != nil {
		return ErrRemoved
	}
	_, unread := c.machine.applied()
	return errors.Join(c.host.Err(), unread)
}

// Health is Err, and also an error while the disk does not answer.
func (c *Cluster) Health() error { return cmp.Or(c.Err(), c.host.Health(time.Now())) }

var errCatchingUp = errors.New("this node's copies are catching up")

// Ready is nil while the node reaches a majority, once its copies have caught up
// after its start or its return. From then on, another node can be stopped.
func (c *Cluster) Ready() error {
	switch err := c.Health(); {
	case err != nil:
		return err
	case c.cutOff():
		return ErrNoController
	case c.Controller() == c.node && c.halfRecovered() && len(c.recovering) == 0:
		return errHalfRecovered
	case !c.caughtUp.Load():
		return errCatchingUp
	}
	return nil
}

// cutOff is false during an election, which would otherwise turn all nodes unready at once.
func (c *Cluster) cutOff() bool {
	voters := c.View().Quorum.Voters
	return c.Controller() == NoNode && 2*countFunc(voters, func(id int32) bool { return c.network.Peer(id).Up }) <= len(voters)
}
