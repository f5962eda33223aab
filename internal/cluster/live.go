package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// NoNode stands where no node leads.
const NoNode int32 = -1

// Leader is who leads a partition, as far as this node has heard.
type Leader struct {
	Node int32
	// Epoch stays when the leader is lost.
	Epoch  record.Epoch
	InSync []int32
}

// Self is this node's id.
func (c *Cluster) Self() int32 { return c.node }

// Live returns the members that are up, in order of id.
func (c *Cluster) Live() []Node {
	return slices.DeleteFunc(slices.Clone(c.View().Nodes), func(n Node) bool { return !c.network.Peer(n.ID).Up })
}

// Controller is the node that leads the metadata, or NoNode.
func (c *Cluster) Controller() int32 { return leadingNode(c.host.Leadership(metadataGroup)) }

// Leader is cheap enough to call for every request.
func (c *Cluster) Leader(p Placement) Leader {
	l := c.host.Leadership(p.Group)
	if l.Term == 0 {
		return Leader{Node: NoNode, Epoch: record.NoEpoch}
	}
	return Leader{leadingNode(l), record.Epoch(l.Term), nodesOf(l.InSync)}
}

func leadingNode(l replica.Leadership) int32 {
	if l.Leader == 0 {
		return NoNode
	}
	return l.Leader.Node()
}

// Partition returns this node's copy of a partition, or nil if it has none open.
func (c *Cluster) Partition(p Placement) *partition.Partition {
	id, ok := p.On(c.node)
	if !ok {
		return nil
	}
	return c.partitions.Get(id)
}

// Internal returns an internal topic.
func (c *Cluster) Internal(name string) *Topic { return c.View().Topic(internalNamespace, name) }

// health tells which of the view's members do not work, and how soon the next of
// them will count as gone. That is 0 if none will.
func (c *Cluster) health(v *View) (h health, next time.Duration) {
	for _, n := range v.Nodes {
		peer := c.network.Peer(n.ID)
		if !peer.Up || peer.Draining {
			h.down = append(h.down, n.ID)
		}
		if peer.Up {
			continue
		}
		left := c.options.RepairAfter - min(time.Since(peer.Since), time.Since(c.started))
		if left <= 0 {
			h.gone = append(h.gone, n.ID)
		} else if next == 0 || left < next {
			next = left
		}
	}
	return h, next
}

func (c *Cluster) down() []int32 {
	h, _ := c.health(c.View())
	return h.down
}

// Watch signals ch, without blocking, after a change of View, of this node's open
// partitions, of any leader, or of any peer.
func (c *Cluster) Watch(ch chan<- struct{}) {
	c.watchers.add(ch)
	c.host.Watch(ch)
	c.network.Watch(ch)
}

// Unwatch undoes one Watch.
func (c *Cluster) Unwatch(ch chan<- struct{}) {
	c.watchers.remove(ch)
	c.host.Unwatch(ch)
	c.network.Unwatch(ch)
}

// until waits for a condition on what Watch covers.
func (c *Cluster) until(ctx context.Context, holds func() bool) error {
	if holds() {
		return nil
	}
	changed := make(chan struct{}, 1)
	c.Watch(changed)
	defer c.Unwatch(changed)
	for !holds() {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.running.Done():
			return replica.ErrClosed
		}
	}
	return nil
}

// preferably waits a while for what the caller can do without.
func (c *Cluster) preferably(ctx context.Context, patience time.Duration, holds func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = c.until(ctx, holds)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type watchers struct {
	mu       sync.Mutex
	channels []chan<- struct{}
}

func (w *watchers) add(ch chan<- struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.channels = append(w.channels, ch)
}

func (w *watchers) remove(ch chan<- struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.Index(w.channels, ch); i >= 0 {
		w.channels = slices.Delete(w.channels, i, i+1)
	}
}

func (w *watchers) notify() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ch := range w.channels {
		signal(ch)
	}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
