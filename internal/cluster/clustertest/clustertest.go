// Package clustertest opens a real cluster of one node, without listeners, for
// the tests of the packages that stand on it.
package clustertest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/replica/transport"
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

// Node is an open cluster.
type Node struct {
	*cluster.Cluster
	// Stop closes it. The end of the test does so too.
	Stop func()
}

// TryOpen is Open that returns a refusal.
func TryOpen(t testing.TB, fs vfs.FS) (*Node, error) {
	if err := fs.MkdirAll(Dir); err != nil {
		return nil, err
	}
	c, err := cluster.Open(context.Background(), cluster.Options{
		Storage:   storage.Options{FS: fs, Dir: Dir, Memory: 16 << 20, Logger: Logger},
		Transport: transport.Options{Logger: Logger}, Logger: Logger,
	})
	if err != nil {
		return nil, err
	}
	n := &Node{c, sync.OnceFunc(func() {
		failed := c.Err() != nil
		if err := c.Close(); err != nil && !failed {
			t.Errorf("close the cluster: %v", err)
		}
	})}
	t.Cleanup(n.Stop)
	return n, nil
}

// Open founds a cluster on fs, or recovers the one that is there.
func Open(t testing.TB, fs vfs.FS) *Node {
	t.Helper()
	n, err := TryOpen(t, fs)
	if err != nil {
		t.Fatal(err)
	}
	return n
}
