package admin

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"caudal/internal/endpoint/socket"
	"caudal/internal/endpoint/web"
)

// connections holds the HTTP ports to their limit. A stranger is one on which no request has logged in.
type connections struct {
	logger *slog.Logger

	mu        sync.Mutex
	roster    *socket.Roster[net.Conn]
	strangers map[net.Conn]bool
}

func newConnections(logger *slog.Logger) *connections {
	c := &connections{logger: logger, strangers: map[net.Conn]bool{}}
	c.roster = socket.NewRoster(func(conn net.Conn) bool { return c.strangers[conn] })
	return c
}

// awaitLogin is the server's ConnContext.
func (c *connections) awaitLogin(ctx context.Context, conn net.Conn) context.Context {
	return web.OnLogin(ctx, sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.strangers, conn)
	}))
}

// follow is the server's ConnState.
func (c *connections) follow(conn net.Conn, state http.ConnState) {
	if state == http.StateActive || state == http.StateIdle {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case state != http.StateNew: // It has ended, or is a WebSocket, which AMQP counts.
		delete(c.strangers, conn)
		c.roster.Remove(conn)
	case c.roster.MakeRoom(drop):
		c.strangers[conn] = true
		c.roster.Add(conn)
	default:
		c.roster.Warning.Do(func() { c.logger.Warn("refused an HTTP connection", "limit", c.roster.Limit) })
		drop(conn)
	}
}

// drop does not wait for TLS to say goodbye.
func drop(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}
