package nodetest

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"syscall"

	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

// Node is one of the cluster's nodes, running or not.
type Node struct {
	// Node is nil while it is stopped.
	*node.Node
	// ID is set by its first start.
	ID int32
	// Address is its cluster port, for Config.Join and Config.Peers.
	Address string
	// Config and Disk serve its next start.
	Config node.Config
	Disk   *vfs.Mem

	cluster *Cluster
}

// KafkaAddr is its plain Kafka port. A restart keeps it, unless it was taken meanwhile.
func (n *Node) KafkaAddr() string { return n.Info().Listeners[node.Kafka] }

// TryStart starts a stopped node, and returns why it refuses.
func (n *Node) TryStart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := n.launch(ctx)
	if errors.Is(err, syscall.EADDRINUSE) {
		for i := range n.Config.Listeners {
			n.Config.Listeners[i].Port = 0
		}
		err = n.launch(ctx)
	}
	if err != nil {
		n.cluster.links.unplug(n.Address)
		return err
	}
	n.ID = n.Info().NodeID
	for i, l := range n.Listeners() {
		if l.Protocol != node.Cluster {
			n.Config.Listeners[i].Port = l.Port
		}
	}
	return nil
}

func (n *Node) launch(ctx context.Context) (err error) {
	config := n.Config
	config.FS, config.Listeners = n.Disk, slices.Clone(config.Listeners)
	config.Dial = n.cluster.links.dialer(n.Address)
	config.Listening = func(name string, address net.Addr) {
		if name == node.Cluster {
			n.cluster.links.plug(n.Address, address.String())
		}
	}
	n.Node, err = node.Start(ctx, config)
	return err
}

// Start starts a stopped node, and returns once it serves.
func (n *Node) Start() {
	n.cluster.t.Helper()
	if err := n.TryStart(n.cluster.t.Context()); err != nil {
		n.cluster.t.Fatalf("start %s: %v", n.Address, err)
	}
}

// Stop does what SIGTERM does.
func (n *Node) Stop() {
	n.cluster.t.Helper()
	if err := n.Close(); err != nil {
		n.cluster.t.Errorf("stop %s: %v", n.Address, err)
	}
	n.cluster.links.unplug(n.Address)
	n.Node = nil
}

// Kill cuts the node's power: it hands nothing over, and loses what it had not synced.
func (n *Node) Kill() {
	n.cluster.links.unplug(n.Address)
	n.Disk.SetHook(func(vfs.Op) error { return syscall.EIO })
	_ = n.Close() // It cannot write its last checkpoint.
	n.Node, n.Disk = nil, n.Disk.Crash(rand.New(rand.NewPCG(uint64(n.ID), 0)), 0.5)
}

// Wipe gives a stopped node an empty disk.
func (n *Node) Wipe() { n.Disk = vfs.NewMem() }
