package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"caudal/internal/replica"
)

const (
	// standingInterval separates a node's checks that it still is what it takes itself for.
	standingInterval = time.Second
	upkeepPause      = 20 * time.Millisecond
	// announcePatience is how long a partition may seem leaderless only because its leader has not been heard yet.
	announcePatience = 2 * time.Second
	// perCommand bounds the partitions in one command of the cluster's own.
	perCommand = 1000
)

// harm is what is wrong with one of this node's replicas.
type harm bool

const (
	damaged harm = false
	lost    harm = true
)

// faults are the replicas that wait for a successor.
type faults struct {
	mu   sync.Mutex
	byID map[replica.ID]harm
	// causes has those that are damaged, and found counts them.
	causes map[replica.ID]cause
	found  int
}

func (f *faults) note(id replica.ID, h harm) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byID == nil {
		f.byID = map[replica.ID]harm{}
	}
	f.byID[id] = h
}

func (f *faults) all() map[replica.ID]harm {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.byID)
}

func (f *faults) forget(gone func(replica.ID, harm) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.byID, gone)
	maps.DeleteFunc(f.causes, func(id replica.ID, _ cause) bool { return gone(id, damaged) })
}

// keepUp does what only a node can do for itself. Whatever fails is tried again.
func (c *Cluster) keepUp(ctx context.Context) {
	changed := make(chan struct{}, 1)
	c.Watch(changed)
	defer c.Unwatch(changed)
	var heardAt time.Time
	for {
		began := time.Now()
		err := errors.Join(c.replaceFaulty(ctx), c.catchUp(ctx, &heardAt))
		if err != nil && !errors.Is(err, replica.ErrNotLeader) && ctx.Err() == nil {
			c.logger.Warn("cannot bring this node up to date; will try again", "error", err)
		}
		_ = sleep(ctx, max(upkeepPause, min(time.Since(began), standingInterval)))
		var again <-chan time.Time
		if err != nil || !c.caughtUp.Load() {
			again = time.After(standingInterval)
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// catchUp records the node's addresses, and notes when its copies are in sync.
// heardAt is when it last came to hear of the metadata's leader, or zero.
func (c *Cluster) catchUp(ctx context.Context, heardAt *time.Time) error {
	if c.cutOff() {
		c.caughtUp.Store(false)
		*heardAt = time.Time{}
	}
	if c.caughtUp.Load() || c.Controller() == NoNode {
		return nil
	}
	if heardAt.IsZero() {
		*heardAt = time.Now()
	}
	if err := c.Sync(ctx); err != nil {
		return err
	}
	if self, _ := c.View().Member(c.node); !self.equal(c.options.Self) {
		if _, err := c.change(ctx, command{DescribeNode: &describeNode{c.node, c.options.Self}}, false); err != nil {
			return err
		}
	}
	if metadata := c.metadata.Load(); predecessorVotes(metadata.id, metadata.Replica) {
		return nil
	}
	for _, p := range c.View().placements() {
		// It waits neither for a copy that is new to it, nor for a group that cannot go on anyway.
		id, ok := idOn(p.Replicas, c.node)
		if !ok || slices.Contains(p.Adding(), c.node) {
			continue
		}
		l := c.host.Leadership(p.Group)
		if l.Leader != 0 && !slices.Contains(l.InSync, id) || l.Leader == 0 && time.Since(*heardAt) < announcePatience {
			return nil
		}
		if local := c.partitions.Get(id); l.Leader != 0 && p.Moving() && local != nil && predecessorVotes(id, local.Replica()) {
			return nil
		}
	}
	c.caughtUp.Store(true)
	c.watchers.notify()
	return nil
}

// predecessorVotes reports that a group still counts on a copy which this node has
// lost. Until it has let that go, the loss of one more node could cost its majority.
func predecessorVotes(id replica.ID, r *replica.Replica) bool {
	return slices.ContainsFunc(r.Report().Voters, func(voter replica.ID) bool { return voter != id && voter.Node() == id.Node() })
}

// replaceFaulty asks for new ids for the replicas whose groups can do without them.
// The others stay as they are, for Recover or for the return of their disk.
func (c *Cluster) replaceFaulty(ctx context.Context) error {
	known := c.faults.all()
	if len(known) == 0 {
		return nil
	}
	view, placed := c.View(), map[replica.ID]bool{c.metadata.Load().id: true}
	var due []fault
	for ref, p := range view.placements() {
		id, _ := p.On(c.node)
		h, faulty := known[id]
		if !faulty {
			continue
		}
		placed[id] = true
		c.logDamage(view, ref, id)
		if l := c.host.Leadership(p.Group); l.Leader != 0 && slices.Contains(p.Replicas, id) && canReplace(p, id, h, l.InSync) {
			due = append(due, fault{ref, id, bool(h)})
		}
	}
	c.faults.forget(func(id replica.ID, _ harm) bool {
		_, seen := known[id]
		return seen && !placed[id] && id.Serial() < view.NextSerial
	})
	for some := range slices.Chunk(due, perCommand) {
		if _, err := c.change(ctx, command{ReplaceReplicas: &replaceReplicas{some}}, false); err != nil {
			return err
		}
	}
	return nil
}

// canReplace keeps a damaged copy for as long as the others are no majority of
// themselves: most of it is still sound.
func canReplace(p Placement, id replica.ID, h harm, inSync []replica.ID) bool {
	sound := len(without(inSync, []replica.ID{id}))
	return sound > 0 && (h == lost || len(p.voters()) > 1 && sound > (len(p.voters())-1)/2)
}
