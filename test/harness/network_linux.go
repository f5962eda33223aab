package harness

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
)

// Network carries a cluster's inner traffic through a proxy before each node,
// and can cut it in either direction. Clients do not pass through it.
//
// A cut is silent, as a pulled cable is: what is sent waits, and so does the end of a connection.
type Network struct {
	// joining are the arguments by which a new node finds the founders.
	joining []string
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	nodes []*Process
	cuts  map[route]*cut
}

type route struct{ from, to int }

type cut struct {
	healed chan struct{}
	reset  bool // valid once healed is closed
}

// StartClusterOnNetwork is StartCluster with a Network between the nodes.
func StartClusterOnNetwork(binary, dir string, count int, args func(node int) []string) ([]*Process, *Network, error) {
	ports, err := FreePorts(2 * count)
	if err != nil {
		return nil, nil, err
	}
	own, proxied := ports[:count], ports[count:]
	nodes, err := founders(binary, dir, own, proxied, args)
	if err != nil {
		return nil, nil, err
	}
	n := &Network{nodes: slices.Clone(nodes), cuts: map[route]*cut{}, joining: []string{secretFlag(dir)}}
	for _, port := range proxied {
		n.joining = append(n.joining, "--join="+Loopback(port))
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	for to := range nodes {
		err = errors.Join(err, n.proxy(to, Loopback(proxied[to]), Loopback(own[to])))
	}
	if err == nil {
		err = RestartAll(nodes...)
	}
	if err != nil {
		n.Close()
		return nil, nil, err
	}
	return nodes, n, nil
}

// Newcomer returns a node that joins the cluster when Restart starts it. No cut reaches it.
func (n *Network) Newcomer(dataDir string, args ...string) (*Process, error) {
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	p := newProcess(n.nodes[0].binary, dataDir, slices.Concat(n.joining, []string{"--cluster-port=" + ports[0]}, args))
	n.nodes = append(n.nodes, p)
	return p, nil
}

// Cut holds back all that one node sends to another, whichever of them has made the connection.
func (n *Network) Cut(from, to int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cuts[route{from, to}] == nil {
		n.cuts[route{from, to}] = &cut{healed: make(chan struct{})}
	}
}

// Heal ends every cut. What was held back arrives late or, with reset, is lost with its connection.
func (n *Network) Heal(reset bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.cuts {
		c.reset = reset
		close(c.healed)
	}
	clear(n.cuts)
}

// Close ends every connection.
func (n *Network) Close() {
	n.stop()
	n.running.Wait()
}

func (n *Network) proxy(to int, address, target string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	n.running.Go(func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			n.running.Go(func() { n.connect(caller, to, target) })
		}
	})
	return nil
}

func (n *Network) connect(caller net.Conn, to int, target string) {
	ctx, hangUp := context.WithCancel(n.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = caller.Close() })
	n.mu.Lock()
	nodes := n.nodes
	n.mu.Unlock()
	from, found := whoCalls(caller, nodes)
	if !found || !n.passes(ctx, route{from, to}) {
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		n.passes(ctx, route{to, from}) // A refusal has to travel too.
		return
	}
	context.AfterFunc(ctx, func() { _ = callee.Close() })
	n.running.Go(func() {
		defer hangUp()
		n.carry(ctx, route{to, from}, caller, callee)
	})
	n.carry(ctx, route{from, to}, callee, caller)
}

func (n *Network) carry(ctx context.Context, r route, dst, src net.Conn) {
	for buffer := make([]byte, 64<<10); ; {
		size, err := src.Read(buffer)
		if !n.passes(ctx, r) || err != nil {
			return
		}
		if _, err := dst.Write(buffer[:size]); err != nil {
			n.passes(ctx, route{r.to, r.from})
			return
		}
	}
}

// passes waits while a route is cut, and reports whether the connection outlives that.
func (n *Network) passes(ctx context.Context, r route) bool {
	n.mu.Lock()
	c := n.cuts[r]
	n.mu.Unlock()
	if c == nil {
		return true
	}
	select {
	case <-c.healed:
		return !c.reset
	case <-ctx.Done():
		return false
	}
}
