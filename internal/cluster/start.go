package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"caudal/internal/partition"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
)

const (
	// restartPatience is how long a member waits to hear from its cluster before it
	// serves from its own copy of the metadata.
	restartPatience = 3 * time.Second
	// formingPatience is how long a new node waits for the cluster to make use of it.
	formingPatience = 20 * time.Second
)

// arrival is how a node came by its metadata.
type arrival struct {
	// fresh is set for a node that was no member before.
	fresh bool
	// peers are the addresses that other members have just given.
	peers map[int32]string
	// cluster is known before a joiner's metadata has arrived.
	cluster ID
}

func (c *Cluster) start(ctx context.Context) error {
	damage := c.openStore(ctx)
	if damage != nil && !errors.Is(damage, storage.ErrDamaged) {
		return damage
	}
	view, err := c.machine.view()
	if err != nil {
		return err
	}
	var a arrival
	if metadata := c.metadata.Load(); metadata != nil && view.NextNode > metadata.id.Node() && view.indexOf(metadata.id.Node()) < 0 {
		return ErrRemoved
	} else if metadata != nil && view.includes(metadata.id) {
		a, err = c.resume(ctx, view)
	} else {
		a, err = c.enter(ctx, damage)
	}
	if err != nil {
		return err
	}
	c.node = c.metadata.Load().id.Node()
	c.network.Start(transport.Identity{Cluster: a.cluster.String(), Node: c.node}, c.host)
	c.network.SetPeers(a.peers)
	if err := c.startFollowing(ctx, a); err != nil {
		return err
	}
	c.serveCalls()
	return c.settleIn(ctx, a)
}

// openStore starts the host, and opens the stored metadata if there is any.
func (c *Cluster) openStore(ctx context.Context) error {
	store, err := storage.Open(c.options.Storage)
	if err != nil {
		return fmt.Errorf("open data folder %s: %w", c.options.Storage.Dir, err)
	}
	id := storedMetadata(store)
	c.host = replica.NewHost(store, replica.Options{Logger: c.logger, RebuildRate: c.options.RebuildRate, Broken: c.broken})
	c.partitions = partition.NewSet(c.host, c.logger)
	if id == 0 {
		return nil
	}
	return c.openMetadata(ctx, id)
}

// storedMetadata returns the newest copy of the metadata, or 0.
func storedMetadata(store *storage.Store) (newest replica.ID) {
	for _, id := range store.Replicas() {
		if store.Log(id).Group() == metadataGroup {
			newest = max(newest, id)
		}
	}
	return newest
}

// openMetadata makes id the node's copy of the metadata, in place of any other.
func (c *Cluster) openMetadata(ctx context.Context, id replica.ID) error {
	if old := c.metadata.Load(); old != nil && old.id == id {
		return nil
	} else if old != nil {
		c.host.Remove([]replica.ID{old.id})
	}
	r, err := c.host.Open(replica.Spec{ID: id, Group: metadataGroup, Founders: []replica.ID{firstMetadata}, Essential: true}, c.machine)
	if err != nil {
		return fmt.Errorf("open the metadata: %w", err)
	}
	c.metadata.Store(&metadataCopy{id, r})
	signal(c.machine.changed)
	if !slices.Equal(r.Report().Voters, []replica.ID{id}) {
		return nil
	}
	if err := r.AwaitLeader(ctx); err != nil {
		return fmt.Errorf("catch up with the metadata: %w", err)
	}
	return nil
}

// startFollowing opens the partitions, once the node has metadata to go by.
func (c *Cluster) startFollowing(ctx context.Context, a arrival) error {
	metadata := c.metadata.Load().id
	f := &follower{
		Cluster: c, done: newView(), pending: map[ID]struct{}{}, peers: a.peers,
		unplaced: without(c.host.Stored(), []replica.ID{metadata}),
	}
	for {
		view, err := c.machine.view()
		if err != nil {
			return err
		}
		if view.includes(metadata) {
			if err := view.checkPlaced(f.unplaced); err != nil {
				return err
			}
			break
		}
		select {
		case <-c.machine.changed:
		case <-time.After(remindAfter):
			c.logger.Warn("waiting for the metadata's leader to send it", "members", a.peers, "up", c.network.Up())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := f.step(ctx); err != nil {
		return fmt.Errorf("open the partitions: %w", err)
	}
	if c.View() == nil {
		return ErrRemoved
	}
	c.workers.Go(func() { f.run(c.running) })
	return nil
}

// settleIn starts the node's own chores, and gives them a moment, so that the first
// client finds true addresses and a cluster that already tolerates a failure.
func (c *Cluster) settleIn(ctx context.Context, a arrival) error {
	c.workers.Go(func() { c.keepUp(c.running) })
	if c.options.Transport.Listener != nil {
		c.workers.Go(func() { c.watchStanding(c.running) })
	}
	c.workers.Go(func() { c.control(c.running) })
	if c.scrubber.Rate > 0 {
		c.workers.Go(func() { c.scrubber.Run(c.running, c.partitions) })
	}
	switch alone := len(c.View().Nodes) == 1; {
	case a.fresh:
		members := 0
		if c.options.Founding && int(c.node) <= len(c.options.Seeds) {
			members = len(c.options.Seeds)
		}
		c.preferably(ctx, formingPatience, func() bool { return c.caughtUp.Load() && c.formed(members) })
	case alone:
		c.preferably(ctx, formingPatience, func() bool { return c.caughtUp.Load() || c.Err() != nil })
	case len(a.peers) > 0:
		c.preferably(ctx, restartPatience, c.caughtUp.Load)
	}
	return errors.Join(ctx.Err(), c.Err())
}

// formed reports whether the metadata and the internal topics have the copies that
// a cluster of at least so many members should have.
func (c *Cluster) formed(members int) bool {
	v := c.View()
	if len(v.Nodes) < members || len(v.Quorum.Voters) != v.voterCount() || c.host.Leadership(metadataGroup).Settled < v.Quorum.Version {
		return false
	}
	for t := range v.Topics(internalNamespace) {
		for _, p := range t.Partitions {
			if p.Moving() || len(p.Replicas) < v.DefaultFactor() {
				return false
			}
		}
	}
	return true
}
