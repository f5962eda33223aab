package nodetest

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// links stand between the nodes' cluster ports. A node's address is a name that
// only they resolve, so it outlasts a restart on another port.
type links struct {
	mu    sync.Mutex
	ports map[string]string
	cut   map[[2]string]bool
	conns []*conn
}

// conn is a connection that can go silent, as over a pulled cable.
type conn struct {
	net.Conn
	ends   [2]string
	silent atomic.Bool
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.silent.Load() {
			return n, err
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if c.silent.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func pair(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

func (l *links) dialer(from string) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, to string) (net.Conn, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		switch {
		case l.cut[pair(from, to)]:
			return nil, syscall.EHOSTUNREACH
		case l.ports[to] == "" || l.ports[from] == "":
			return nil, syscall.ECONNREFUSED
		}
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", l.ports[to])
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: socket, ends: pair(from, to)}
		l.conns = append(l.conns, c)
		return c, nil
	}
}

// plug says where a node listens.
func (l *links) plug(address, port string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ports[address] = port
}

// unplug closes a node's connections, as the end of its process would.
func (l *links) unplug(address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.ports, address)
	l.closeLocked(func(c *conn) bool { return slices.Contains(c.ends[:], address) })
}

func (l *links) sever(a, b string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut[pair(a, b)] = true
	for _, c := range l.conns {
		if c.ends == pair(a, b) {
			c.silent.Store(true)
		}
	}
}

func (l *links) heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.cut)
	l.closeLocked(func(c *conn) bool { return c.silent.Load() })
}

func (l *links) closeLocked(doomed func(*conn) bool) {
	l.conns = slices.DeleteFunc(l.conns, func(c *conn) bool {
		if !doomed(c) {
			return false
		}
		_ = c.Close() // It may be closed already.
		return true
	})
}
