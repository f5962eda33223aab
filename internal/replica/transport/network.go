// Package transport connects the nodes of a cluster: it carries Raft's messages,
// tells which nodes are up, and lets the layers above call one another.
//
// All of it is HTTP over mutual TLS on the cluster port. Each node opens two
// lasting streams to each other: one for heartbeats, which therefore never wait
// behind data, and one for Raft. A peer is up while both nodes hear each other
// and both disks work, so a one-way cut looks the same from either side.
package transport

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"caudal/internal/replica"
)

const (
	handshakeLimit = 10 * time.Second
	idleLimit      = time.Minute
)

// Options configure New.
type Options struct {
	// Listener is nil for a node that can have no peers. The network closes it.
	Listener net.Listener
	Secret   Secret
	// Address is where other nodes reach this one.
	Address string
	Logger  *slog.Logger
	// Dial replaces TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Identity is a node's place in a cluster.
type Identity struct {
	Cluster string
	Node    int32
}

// Peer is a node as this one sees it.
type Peer struct {
	Node         int32
	Address      string
	Up, Draining bool
	// Since is when Up last changed.
	Since time.Time
	// Problem says why the node is not up.
	Problem string
}

// Network is a node's end of the cluster's connections. It is safe for concurrent use.
type Network struct {
	options Options
	tls     *tls.Config
	server  *http.Server
	// boot tells a restart from a lost connection.
	boot    string
	started time.Time

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.RWMutex
	self     Identity
	host     *replica.Host
	links    map[int32]*link
	banned   map[int32]bool
	routes   map[string]route
	watchers []chan<- struct{}
	draining bool
}

// New serves at once. Until Start, only open calls work.
func New(o Options) (*Network, error) {
	if o.Dial == nil {
		o.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	n := &Network{
		options: o, boot: rand.Text(), started: time.Now(),
		links: map[int32]*link{}, banned: map[int32]bool{}, routes: map[string]route{},
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	if o.Listener == nil {
		return n, nil
	}
	var err error
	if n.tls, err = o.Secret.tlsConfig(); err != nil {
		return nil, errors.Join(err, o.Listener.Close())
	}
	n.route(beatPath, route{serve: n.streamRoute((*link).hear)})
	n.route(raftPath, route{serve: n.streamRoute((*link).receive)})
	n.server = &http.Server{
		Handler: http.HandlerFunc(n.serve), BaseContext: func(net.Listener) context.Context { return n.ctx },
		ReadHeaderTimeout: handshakeLimit, IdleTimeout: 2 * idleLimit, ConnState: new(strangers).track,
		// A node with the wrong secret is told by its own handshake, and strangers must not fill the log.
		ErrorLog: slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug),
	}
	n.running.Go(func() {
		if err := n.server.Serve(tls.NewListener(wireListener{o.Listener}, n.tls)); !errors.Is(err, http.ErrServerClosed) {
			o.Logger.Error("the cluster port has stopped", "error", err)
		}
	})
	return n, nil
}

// Start makes the node a member. It comes once, and before SetPeers.
func (n *Network) Start(self Identity, host *replica.Host) {
	host.Connect(raftNetwork{n})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.self, n.host = self, host
}

// Close ends every connection, and waits for the handlers.
func (n *Network) Close() (err error) {
	n.mu.Lock()
	n.stop()
	n.mu.Unlock()
	if n.server != nil {
		err = n.server.Close()
	}
	n.running.Wait()
	return err
}

// SetPeers names the other members. A node of this cluster that calls in is a
// peer too while it does, and its word on its address goes first.
func (n *Network) SetPeers(addresses map[int32]string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for node, address := range addresses {
		if l := n.linkLocked(node, address); l != nil {
			l.list(address)
		}
	}
	for node, l := range n.links {
		if _, listed := addresses[node]; !listed {
			l.list("")
		}
	}
}

// Ban cuts nodes off for good. Only their open calls are still answered.
func (n *Network) Ban(nodes []int32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, node := range nodes {
		n.banned[node] = true
		if l := n.links[node]; l != nil {
			l.stop()
		}
	}
}

// linkLocked returns a node's link, which it starts if need be, or nil if there can be none.
func (n *Network) linkLocked(node int32, address string) *link {
	if n.server == nil || n.host == nil || node == n.self.Node || n.banned[node] || n.ctx.Err() != nil {
		return nil
	}
	if n.links[node] == nil {
		n.links[node] = n.startLink(node, address)
	}
	return n.links[node]
}

func (n *Network) link(node int32) *link {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.links[node]
}

// Peer describes any node. This one is up.
func (n *Network) Peer(node int32) Peer {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if node == n.self.Node {
		return Peer{Node: node, Address: n.options.Address, Up: true, Draining: n.draining, Since: n.started}
	}
	if l := n.links[node]; l != nil {
		return *l.peer.Load()
	}
	return Peer{Node: node, Since: n.started, Problem: "it is not a peer of this node"}
}

// Up lists this node and those that are up, whether SetPeers has named them or not.
func (n *Network) Up() []int32 {
	n.mu.RLock()
	defer n.mu.RUnlock()
	nodes := []int32{n.self.Node}
	for node, l := range n.links {
		if l.peer.Load().Up {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Drain tells the peers that this node is stopping, so that they hand it no leadership.
func (n *Network) Drain() {
	n.mu.Lock()
	n.draining = true
	for _, l := range n.links {
		signal(l.news)
	}
	n.mu.Unlock()
	n.notify()
}

// Watch signals c, without blocking, after any Peer has changed.
func (n *Network) Watch(c chan<- struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers = append(n.watchers, c)
}

// Unwatch undoes Watch.
func (n *Network) Unwatch(c chan<- struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers = slices.DeleteFunc(n.watchers, func(w chan<- struct{}) bool { return w == c })
}

func (n *Network) notify() {
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, c := range n.watchers {
		signal(c)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
