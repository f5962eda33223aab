// Package peer reaches a partition's leader, on this node or on another: to
// append, to read, to look up offsets, and for calls that other packages name.
//
// It checks no rights. Trouble with reaching a leader is always a kind of
// replica.ErrNotLeader. It is replica.ErrLeadershipLost if the request may have
// taken effect, and such a request is never sent again.
//
// Everything here is safe for concurrent use, and ends with the cluster's network.
package peer

import (
	"context"
	"net"
	"sync"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/replica"
)

// Reach says what becomes of a request for a partition that another node leads.
type Reach int8

const (
	// Anywhere takes the request to the leader, and waits through an election.
	Anywhere Reach = iota
	// HereOnly refuses it at once, for clients that find leaders by themselves.
	HereOnly
)

// TopicRef names a topic, by its id if Name is empty.
type TopicRef struct {
	Name string
	ID   [16]byte
}

// Finder returns a topic that has a partition of that index, or why the caller may not have it.
type Finder interface {
	Find(ref TopicRef, index int32) (*cluster.Topic, error)
}

const (
	// patience is how long a request waits for a partition to get a leader.
	patience = 5 * time.Second
	// The pauses between its attempts double from the shortest to the longest.
	shortestPause = 2 * time.Millisecond
	longestPause  = 64 * time.Millisecond
)

// Router is a node's way to every leader.
type Router struct {
	cluster *cluster.Cluster
	self    int32

	appends, calls links
	handlers       sync.Map // a handler by name
	intakes        sync.Map // an intake by node
	// What this node holds for others has budgets of its own. Two nodes whose
	// clients had spent a shared one would wait for each other for ever.
	appendBudget, replyBudget *memory.Budget
}

// NewRouter returns a router that holds about memoryBytes for other nodes at most.
func NewRouter(c *cluster.Cluster, memoryBytes int64) *Router {
	r := &Router{
		cluster: c, self: c.Self(),
		appendBudget: memory.NewBudget(memoryBytes / 2), replyBudget: memory.NewBudget(memoryBytes / 2),
	}
	opener := func(stream string) func(context.Context, int32) (net.Conn, error) {
		return func(ctx context.Context, node int32) (net.Conn, error) {
			return c.Network().OpenStream(ctx, node, stream)
		}
	}
	r.appends = links{open: opener(appendStream), silence: appendSilence, byNode: map[int32]*link{}}
	r.calls = links{open: opener(callStream), byNode: map[int32]*link{}}
	r.handlers.Store(awaitCall, handler(r.serveAwait))
	r.handlers.Store(readCall, handler(r.serveRead))
	handleGob(r, lookupCall, r.serveLookup)
	return r
}

// Serve lets the other nodes in. Every method must be registered by then.
func (r *Router) Serve() {
	r.cluster.Network().HandleStream(appendStream, r.serveAppends)
	r.cluster.Network().HandleStream(callStream, r.serveCalls)
}

// leader returns this node's copy if that leads. Otherwise it returns the node
// to ask instead, or an error.
func (r *Router) leader(p cluster.Placement, reach Reach) (*partition.Partition, int32, error) {
	if local := r.cluster.Partition(p); local != nil && local.Status().Leading {
		return local, r.self, nil
	}
	if reach == HereOnly {
		return nil, cluster.NoNode, replica.ErrNotLeader
	}
	node := r.cluster.Leader(p).Node
	if node == cluster.NoNode || node == r.self {
		return nil, cluster.NoNode, replica.ErrNoLeader
	}
	return nil, node, nil
}

// persist repeats an attempt until it is done, or patience or ctx has run out.
func persist(ctx context.Context, reach Reach, attempt func() (done bool)) {
	if attempt() || reach == HereOnly {
		return
	}
	giveUp := time.Now().Add(patience)
	for pause := shortestPause; time.Now().Before(giveUp); pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if attempt() {
			return
		}
	}
}

// byID finds the topics that other nodes name. They have checked the rights.
type byID Router

func (r *byID) Find(ref TopicRef, index int32) (*cluster.Topic, error) {
	t := r.cluster.View().TopicByID(ref.ID)
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil, replica.ErrNotLeader // one of the two nodes is behind
	}
	return t, nil
}
