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
	"errors"
	"fmt"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// Why a client's idea of a partition's leader epoch was refused.
var (
	ErrStaleEpoch  = errors.New("the client's leader epoch is out of date")
	ErrFutureEpoch = errors.New("the client's leader epoch is ahead of the partition's")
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
}

// NewRouter returns a router for the cluster's node.
func NewRouter(c *cluster.Cluster) *Router {
	return &Router{cluster: c, self: c.Self()}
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
		return nil, cluster.NoNode, errNoLeader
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

func checkEpoch(claimed, current record.Epoch) error {
	switch {
	case claimed == record.NoEpoch, claimed == current:
		return nil
	case claimed < current:
		return fmt.Errorf("%w: %d, not %d", ErrStaleEpoch, claimed, current)
	}
	return fmt.Errorf("%w: %d, not %d", ErrFutureEpoch, claimed, current)
}
