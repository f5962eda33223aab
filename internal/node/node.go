// Package node wires storage, the cluster, the broker and the endpoints into
// one running node. It holds no logic of theirs.
//
// Start returns once every listener is serving and node.json is written, or
// else leaves nothing open. Close undoes the start in reverse: clients are
// answered and disconnected before anything that they use is closed.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"caudal/internal/broker"
	"caudal/internal/certs"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/partition"
	"caudal/internal/replica"
	"caudal/internal/storage"
)

// nodeID is the id of a node that founds a cluster alone.
const nodeID = 1

var errStopping = errors.New("the node is shutting down")

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	config   Config
	ports    []port
	identity *certs.Identity
	host     *replica.Host
	broker   *broker.Broker

	infoMu   sync.Mutex // one writer of node.json at a time
	closers  []func() error
	close    func() error
	stopping atomic.Bool
	// listenerErr is why a listener stopped by itself.
	listenerErr atomic.Pointer[error]
}

// Start runs a node. The context limits the start only.
func Start(ctx context.Context, config Config) (*Node, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	n := &Node{config: config}
	n.close = sync.OnceValue(n.unwind)
	openCore := func() error { return n.openCore(ctx) }
	for _, step := range []func() error{n.claimFolder, n.listen, n.loadIdentity, openCore, n.serve, n.writeInfo} {
		if err := step(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	return n, nil
}

func (n *Node) loadIdentity() (err error) {
	c := n.config
	if c.TLSCert == "" {
		n.identity, err = certs.Local(c.FS, filepath.Join(c.DataDir, "tls"), n.ownHosts())
		return err
	}
	if n.identity, err = certs.Load(c.TLSCert, c.TLSKey); err != nil {
		return err
	}
	for _, p := range n.ports {
		if p.TLS && !n.identity.Covers(p.AdvertisedHost) {
			c.Logger.Warn("the certificate does not cover the advertised host, so clients will reject it; set advertise",
				"listener", p.Name, "host", p.AdvertisedHost, "certificate", c.TLSCert)
		}
	}
	return nil
}

// openCore opens everything below the endpoints.
func (n *Node) openCore(ctx context.Context) error {
	c := n.config
	store, err := storage.Open(storage.Options{FS: c.FS, Dir: c.DataDir, Memory: c.Memory / 2, Logger: c.Logger})
	if err != nil {
		return fmt.Errorf("open data folder %s: %w", c.DataDir, err)
	}
	n.host = replica.NewHost(store, replica.Options{Logger: c.Logger})
	n.onClose(n.host.Close)

	partitions := partition.NewSet(n.host, c.Logger)
	n.onClose(func() error { partitions.Close(); return nil })

	metadata, err := cluster.Open(ctx, cluster.Options{Host: n.host, Partitions: partitions, Self: n.member(), Logger: c.Logger})
	if err != nil {
		return fmt.Errorf("open the cluster's metadata: %w", err)
	}
	n.onClose(func() error { metadata.Close(); return nil })

	groups := group.Open(group.Options{Cluster: metadata, Logger: c.Logger})
	n.onClose(func() error { groups.Close(); return nil })

	n.broker = broker.New(broker.Options{
		Cluster: metadata, Groups: groups, PeerMemory: c.Memory / 8, Dev: c.Dev, DefaultPartitions: c.DefaultPartitions, Logger: c.Logger,
	})
	return nil
}

// member describes this node to the cluster.
func (n *Node) member() cluster.Node {
	self := cluster.Node{ID: nodeID, Listeners: map[string]cluster.Endpoint{}}
	for _, p := range n.ports {
		self.Listeners[p.Name] = cluster.Endpoint{Host: p.AdvertisedHost, Port: int32(p.AdvertisedPort)}
	}
	return self
}

// Err says why the node cannot do its work, or is nil while it can.
func (n *Node) Err() error {
	if err := n.listenerErr.Load(); err != nil {
		return *err
	}
	return n.host.Err()
}

// notReady is Err, or errStopping once Close has begun.
func (n *Node) notReady() error {
	if n.stopping.Load() {
		return errStopping
	}
	return n.Err()
}

// ClientTLS returns a new TLS configuration that trusts this node.
func (n *Node) ClientTLS() *tls.Config { return n.identity.Client() }

// Close answers the requests in flight, stops the node and unlocks its folder.
// Further calls return the first one's result.
func (n *Node) Close() error { return n.close() }

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

func (n *Node) unwind() error {
	n.stopping.Store(true)
	var errs []error
	for _, closer := range slices.Backward(n.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
