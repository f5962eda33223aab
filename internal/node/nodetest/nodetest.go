// Package nodetest runs a cluster of real nodes inside a test, on loopback and on
// disks in memory. One goroutine drives a Cluster.
package nodetest

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

const (
	// Secret is the one that the nodes share.
	Secret = "a secret of at least thirty-two characters"
	// Dir is each node's data folder, on its own disk.
	Dir = "/data"

	patience = 90 * time.Second
	poll     = 25 * time.Millisecond
)

// Cluster stops its nodes when the test ends, and prints their log if it has failed.
type Cluster struct {
	// Nodes are in the order in which they were made, and the founders in order of id.
	Nodes []*Node

	t         testing.TB
	configure []func(int, *node.Config)
	links     links
	log       lockedBuffer
}

// New returns a cluster without nodes. Each configure may change the development
// configuration of the node with that index in Nodes.
func New(t testing.TB, configure ...func(index int, config *node.Config)) *Cluster {
	c := &Cluster{t: t, configure: configure, links: links{ports: map[string]string{}, cut: map[[2]string]bool{}}}
	t.Cleanup(func() {
		var stopping sync.WaitGroup
		for _, n := range c.Running() {
			stopping.Go(n.Kill)
		}
		if stopping.Wait(); t.Failed() {
			t.Logf("the nodes' log:\n%s", c.Log())
		}
	})
	return c
}

// Start founds a cluster of so many nodes, and waits until it has settled.
func Start(t testing.TB, nodes int, configure ...func(index int, config *node.Config)) *Cluster {
	t.Helper()
	c := New(t, configure...)
	if err := errors.Join(c.StartAll(c.Founders(nodes)...)...); err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(c.Nodes, func(a, b *Node) int { return int(a.ID - b.ID) })
	c.Settle()
	return c
}

// Make returns a node that has not started, and that knows of no other.
func (c *Cluster) Make() *Node {
	host := fmt.Sprintf("host-%c.invalid", 'a'+len(c.Nodes))
	n := &Node{cluster: c, Address: host + ":9094", Disk: vfs.NewMem(), Config: node.Config{
		DataDir: Dir, Dev: true, Memory: node.MinMemory, ClusterSecret: []byte(Secret),
		Listeners: append(node.StandardListeners(),
			node.Listener{Name: node.Cluster, Protocol: node.Cluster, TLS: true, AdvertisedHost: host, AdvertisedPort: 9094}),
		Logger: slog.New(slog.NewTextHandler(&c.log, nil)).With("at", host),
	}}
	for _, configure := range c.configure {
		configure(len(c.Nodes), &n.Config)
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Founders makes nodes that have one another as their peers.
func (c *Cluster) Founders(count int) (nodes []*Node) {
	var peers []string
	for range count {
		n := c.Make()
		nodes, peers = append(nodes, n), append(peers, n.Address)
	}
	for _, n := range nodes {
		n.Config.Peers = peers
	}
	return nodes
}

// StartAll starts nodes side by side, and returns a refusal or nil for each.
func (c *Cluster) StartAll(nodes ...*Node) []error {
	errs := make([]error, len(nodes))
	var starting sync.WaitGroup
	for i, n := range nodes {
		starting.Go(func() { errs[i] = n.TryStart(c.t.Context()) })
	}
	starting.Wait()
	return errs
}

// Add starts a new node that joins through the running ones.
func (c *Cluster) Add() *Node {
	c.t.Helper()
	n := c.Make()
	for _, member := range c.Running() {
		n.Config.Join = append(n.Config.Join, member.Address)
	}
	n.Start()
	return n
}

// Node returns the node with that id.
func (c *Cluster) Node(id int32) *Node {
	c.t.Helper()
	i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.ID == id })
	if i < 0 {
		c.t.Fatalf("there is no node %d", id)
	}
	return c.Nodes[i]
}

// Running returns the nodes that are not stopped.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Node == nil })
}

// KafkaAddrs are the plain Kafka ports of the running nodes.
func (c *Cluster) KafkaAddrs() (addresses []string) {
	for _, n := range c.Running() {
		addresses = append(addresses, n.KafkaAddr())
	}
	return addresses
}

// Cut silently drops all traffic between two nodes. Clients still reach both.
func (c *Cluster) Cut(a, b *Node) { c.links.sever(a.Address, b.Address) }

// Isolate cuts a node off from all the others.
func (c *Cluster) Isolate(n *Node) {
	for _, other := range c.Nodes {
		if other != n {
			c.Cut(n, other)
		}
	}
}

// Heal undoes every cut.
func (c *Cluster) Heal() { c.links.heal() }

// Await fails the test unless check comes to return nil.
func (c *Cluster) Await(check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(poll)
	}
}

// Settle waits until every running node is ready and sees the others, all copies on
// them are in sync, nothing moves, and the preferred leaders among them lead.
func (c *Cluster) Settle() {
	c.t.Helper()
	c.Await(func() error {
		running := c.Running()
		// This spares the seconds for which a leader watches its successor first.
		if err := running[0].Cluster().Rebalance(c.t.Context(), false); err != nil {
			return err
		}
		for _, n := range running {
			s, up := n.Cluster().Status(c.t.Context()), 0
			for _, member := range s.Nodes {
				if member.State == cluster.NodeUp && member.Problem == "" && member.Faulty == 0 {
					up++
				}
			}
			if !s.Settled || up != len(running) || len(n.Cluster().Live()) != up || up == len(s.Nodes) && s.Leaderless > 0 {
				return fmt.Errorf("node %d has not settled: %+v", n.ID, s)
			}
		}
		return nil
	})
}

// Log is all that the nodes have logged.
func (c *Cluster) Log() string {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return c.log.text.String()
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}
