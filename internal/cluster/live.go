package cluster

import (
	"context"
	"slices"
	"sync"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica/transport"
)

// NoNode stands where no node leads.
const NoNode int32 = -1

// Leader is who leads a partition, as far as this node has heard.
type Leader struct {
	Node   int32
	Epoch  record.Epoch
	InSync []int32
}

// Self is this node's id.
func (c *Cluster) Self() int32 { return c.node }

// Live returns the members that are up, in order of id.
func (c *Cluster) Live() []Node { return c.View().Members() }

// Controller is the node that leads the metadata, or NoNode.
func (c *Cluster) Controller() int32 { return c.node }

// Leader is cheap enough to call for every request.
func (c *Cluster) Leader(p Placement) Leader {
	if local := c.Partition(p); local != nil {
		if status := local.Status(); status.Leading {
			return Leader{c.node, status.Epoch, []int32{c.node}}
		}
	}
	return Leader{Node: NoNode, Epoch: record.NoEpoch}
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

// Sync returns once View shows every change that any node had finished before the call.
func (c *Cluster) Sync(ctx context.Context) error { return ctx.Err() }

// Watch signals ch, without blocking, after a change of View, of this node's open
// partitions, of any leader, or of any peer.
func (c *Cluster) Watch(ch chan<- struct{}) { c.watchers.add(ch) }

// Unwatch undoes one Watch.
func (c *Cluster) Unwatch(ch chan<- struct{}) { c.watchers.remove(ch) }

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

// Network is that of a node alone.
func (c *Cluster) Network() *transport.Network {
	alone, _ := transport.New(transport.Options{}) // only a listener can fail it
	return alone
}
