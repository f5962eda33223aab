package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

// Anyone with the secret may make these calls.
const (
	greetCall = "cluster.greet"
	joinCall  = "cluster.join"
)

const greetPatience = 2 * time.Second

// greeting is what a node tells of itself.
type greeting struct {
	Boot ID `json:"boot"`
	// Empty means that nothing in its folder speaks of a cluster.
	Empty bool `json:"empty,omitempty"`
	// Founders are its seeds, if it would found a cluster with them.
	Founders []string `json:"founders,omitempty"`
	// The rest is set once it has metadata.
	Node int32 `json:"node,omitempty"`
	roster
}

// roster is who belongs to a cluster, by one node's metadata.
type roster struct {
	Cluster  ID     `json:"cluster,omitzero"`
	Members  []Node `json:"members,omitempty"`
	NextNode int32  `json:"next_node,omitempty"`
}

func (v *View) roster() roster { return roster{v.ClusterID, v.Nodes, v.NextNode} }

// judge tells the holder of a copy of the metadata whether it has been removed, or
// returns its entry if that copy has a successor.
func (r roster) judge(metadata replica.ID) (superseded *Node, err error) {
	i := slices.IndexFunc(r.Members, func(n Node) bool { return n.ID == metadata.Node() })
	switch {
	case i < 0 && metadata.Node() < r.NextNode:
		return nil, ErrRemoved
	case i >= 0 && r.Members[i].Metadata.Serial() > metadata.Serial():
		return &r.Members[i], nil
	}
	return nil, nil
}

// serveGreetings starts to answer once the node knows what its folder holds.
func (c *Cluster) serveGreetings(empty bool) {
	transport.HandleOpen(c.network, greetCall, func(context.Context, struct{}) (greeting, error) {
		g := greeting{Boot: c.boot, Empty: empty}
		if c.options.Founding {
			g.Founders = c.options.Seeds
		}
		// Not View: a member must not pass for empty while it opens its partitions.
		if view, _ := c.machine.view(); view.founded() {
			g.Empty, g.Node, g.roster = false, c.metadata.Load().id.Node(), view.roster()
		}
		return g, nil
	})
}

func (c *Cluster) greet(ctx context.Context, address string) (greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, greetPatience)
	defer cancel()
	return transport.CallAddress[struct{}, greeting](ctx, c.network, address, greetCall, struct{}{})
}

// greetAll asks the seeds and the known members. It leaves this node's own answers
// out, and returns the addresses that led to it.
func (c *Cluster) greetAll(ctx context.Context, seeds []string, known note) (others []reply[string, greeting], own []string) {
	addresses := slices.Concat(seeds, without(known.others(), seeds))
	for _, r := range askEach(addresses, func(address string) (greeting, error) { return c.greet(ctx, address) }) {
		if r.value.Boot == c.boot {
			own = append(own, r.from)
			continue
		}
		if other := r.value.Cluster; other != (ID{}) && known.Node != 0 && other != known.Cluster {
			r.err = fmt.Errorf("%w: it is in the cluster %s, and this data folder is from the cluster %s", transport.ErrOtherCluster, other, known.Cluster)
		}
		if r.err != nil {
			r.value, r.err = greeting{}, fmt.Errorf("%s: %w", r.from, r.err)
		}
		others = append(others, r)
	}
	return others, own
}

// refusedByAll returns the reasons if every node has turned this one away. A single
// refusal may be the other node's mistake.
func refusedByAll(replies []reply[string, greeting]) error {
	var refusals []error
	for _, r := range replies {
		if !errors.Is(r.err, transport.ErrWrongSecret) && !errors.Is(r.err, transport.ErrOtherCluster) && !errors.Is(r.err, transport.ErrOtherProtocol) {
			return nil
		}
		refusals = append(refusals, r.err)
	}
	return errors.Join(refusals...)
}

func (c *Cluster) noteOf(view *View) note {
	return note{Cluster: view.ClusterID, Node: c.metadata.Load().id.Node(), Members: view.addresses()}
}

// resume checks a member's stored metadata against whoever answers. It goes on
// without any answer, since after an outage some node has to be the first.
func (c *Cluster) resume(ctx context.Context, view *View) (arrival, error) {
	a := arrival{cluster: view.ClusterID, peers: map[int32]string{}}
	if c.options.Transport.Listener == nil {
		if len(view.Nodes) > 1 {
			return a, fmt.Errorf("the data folder belongs to a cluster of the nodes %v, so it needs cluster-secret-file and an open cluster-port", view.nodeIDs())
		}
		return a, nil
	}
	c.serveGreetings(false)
	known := c.noteOf(view)
	replies, _ := c.greetAll(ctx, c.options.Seeds, known)
	if err := refusedByAll(replies); err != nil {
		return a, err
	}
	for _, r := range replies {
		if errors.Is(r.err, transport.ErrOtherCluster) && len(view.Nodes) == 1 {
			return a, fmt.Errorf("%w; two clusters cannot merge, so only a node with an empty data folder can join", r.err)
		}
		if slices.Contains(view.removed(), r.value.Node) {
			continue
		}
		superseded, err := r.value.judge(c.metadata.Load().id)
		if self, _ := view.Member(known.Node); superseded != nil && superseded.Admission != self.Admission && superseded.Address != c.options.Self.Address {
			err = fmt.Errorf("node %d has been rebuilt at %s since this data folder was last used", known.Node, superseded.Address)
		}
		if err != nil {
			return a, err
		}
		if r.value.Node != 0 && r.value.Node != known.Node {
			a.peers[r.value.Node] = r.from
		}
	}
	return a, nil
}
