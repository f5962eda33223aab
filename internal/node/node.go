// Package node wires storage, the cluster, the broker and the endpoints into
// one running node. It holds no logic of theirs.
//
// Start returns once every listener is serving and node.json is written, or
// else leaves nothing open. Close undoes the start in reverse: leadership is
// handed over, and clients are answered and disconnected, before anything that
// they use is closed.
package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"caudal/internal/broker"
	"caudal/internal/certs"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
)

var errStopping = errors.New("the node is shutting down")

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	config            Config
	ports             []port
	identity          *certs.Identity
	clientAuthorities *certs.ClientAuthorities // or nil
	cluster           *cluster.Cluster
	broker            *broker.Broker
	services

	infoMu   sync.Mutex // one writer of node.json at a time
	infoKeys string     // those that it was last given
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
	createHubs := func() error { return n.createHubs(ctx) }
	openCluster := func() error { return n.openCluster(ctx) }
	for _, step := range []func() error{
		n.claimFolder, n.listen, n.loadIdentity, openCluster, n.openBroker, n.openServices,
		createHubs, n.serve, n.publishInfo, n.handOverOnClose,
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	return n, nil
}

// openBroker opens what stands between the cluster and the endpoints.
func (n *Node) openBroker() error {
	c := n.config
	groups := group.Open(group.Options{Cluster: n.cluster, InitialRebalanceDelay: c.InitialRebalanceDelay, Retention: c.OffsetRetention, Logger: c.Logger})
	n.onClose(func() error { groups.Close(); return nil })

	n.broker = broker.New(broker.Options{
		Cluster: n.cluster, Groups: groups, PeerMemory: c.Memory / 8, Dev: c.Dev, DefaultPartitions: c.DefaultPartitions, Logger: c.Logger,
		ListedHubsOnly: c.Hubs != nil, Login: c.Login, Units: c.Units, Audit: c.Audit,
	})
	n.onClose(func() error { n.broker.Close(); return nil })
	return nil
}

// Err says why the node cannot do its work, or is nil while it can.
func (n *Node) Err() error {
	if err := n.listenerErr.Load(); err != nil {
		return *err
	}
	return n.cluster.Health()
}

// notReady says why a load balancer should pass the node over, or is nil.
func (n *Node) notReady() error {
	if n.stopping.Load() {
		return errStopping
	}
	return cmp.Or(n.Err(), n.cluster.Ready())
}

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
