// Package clustertest opens a real cluster of one node, without listeners, for
// the tests of the packages that stand on it.
package clustertest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

const (
	// NodeID is the id of the one node.
	NodeID = 1
	// Dir is its data folder.
	Dir = "/data"
)

// Logger drops everything.
var Logger = slog.New(slog.DiscardHandler)

// Node is a cluster and the parts below it.
type Node struct {
	*cluster.Cluster
	Host       *replica.Host
	Partitions *partition.Set
	// Stop closes them all. The end of the test does so too.
	Stop func()
}

// OpenParts opens all that is below the cluster, which it leaves nil.
func OpenParts(t testing.TB, fs vfs.FS) *Node {
	t.Helper()
	if err := fs.MkdirAll(Dir); err != nil {
		t.Fatal(err)
	}
	store, err := storage.Open(storage.Options{FS: fs, Dir: Dir, Memory: 16 << 20, Logger: Logger})
	if err != nil {
		t.Fatal(err)
	}
	n := &Node{Host: replica.NewHost(store, replica.Options{Logger: Logger})}
	n.Partitions = partition.NewSet(n.Host, Logger)
	n.Stop = sync.OnceFunc(func() {
		if n.Cluster != nil {
			n.Close()
		}
		n.Partitions.Close()
		failed := n.Host.Err() != nil
		if err := n.Host.Close(); err != nil && !failed {
			t.Errorf("close the host: %v", err)
		}
	})
	t.Cleanup(n.Stop)
	return n
}

// OpenCluster opens the cluster over the parts, as the node with that id.
func (n *Node) OpenCluster(id int32) (err error) {
	n.Cluster, err = cluster.Open(context.Background(), cluster.Options{
		Host: n.Host, Partitions: n.Partitions, Self: cluster.Node{ID: id}, Logger: Logger,
	})
	return err
}

// Open founds a cluster on fs, or recovers the one that is there.
func Open(t testing.TB, fs vfs.FS) *Node {
	t.Helper()
	n := OpenParts(t, fs)
	if err := n.OpenCluster(NodeID); err != nil {
		t.Fatal(err)
	}
	return n
}
