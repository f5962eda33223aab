// Package amqp serves AMQP 1.0 in the dialect of Azure Event Hubs. It translates
// links to calls on a broker.Session and owns no durable state.
//
// A connection has three goroutines: one reads and handles frames, one writes,
// and one keeps time. Each link to a hub has another while it opens, and a link
// that reads a partition keeps it. One mutex guards a connection with its
// sessions and links, and nothing waits while it holds that.
//
// A message is accepted once it is durable. Events go out already settled, as
// Azure sends them. limits.go states every bound on what a client can hold.
package amqp

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"caudal/internal/broker"
	"caudal/internal/endpoint/socket"
	"caudal/internal/memory"
)

// Options are what a Server needs. All are required.
type Options struct {
	Broker *broker.Broker
	Budget *memory.Budget // messages in both directions draw on it
	Logger *slog.Logger
}

// Server serves any number of listeners until Shutdown.
type Server struct {
	Options
	ctx     context.Context // ends when Shutdown begins
	cancel  context.CancelFunc
	serving sync.WaitGroup

	mu    sync.Mutex
	conns *socket.Roster[*conn]
}

// NewServer returns a server that the caller must shut down.
func NewServer(o Options) *Server {
	s := &Server{Options: o, conns: socket.NewRoster(func(c *conn) bool { return !c.known.Load() })}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Serve accepts connections, over TLS unless secure is nil. After Shutdown it closes l and returns nil.
func (s *Server) Serve(l net.Listener, secure *tls.Config, ports Ports) error {
	defer context.AfterFunc(s.ctx, func() { _ = l.Close() })()
	for {
		accepted, err := l.Accept()
		switch {
		case err == nil:
			go s.serve(transport{socket.New(accepted, secure).Gathering(), accepted.Close, trusted, ports})
		case s.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Usually the process is out of descriptors, which passes.
			s.Logger.Warn("cannot accept an AMQP connection", "error", err)
			time.Sleep(retryPause)
		}
	}
}

// transport is how a client came in.
type transport struct {
	socket net.Conn
	drop   func() error // closes it without waiting
	origin origin
	ports  Ports
}

// serve returns when the connection has ended.
func (s *Server) serve(t transport) {
	c := newConn(s, t)
	defer c.abort(nil)
	if !s.admit(c) {
		return
	}
	defer s.serving.Done()
	c.serve()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns.Remove(c)
}

func (s *Server) admit(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	if !s.conns.MakeRoom(func(stranger *conn) { stranger.abort(errCrowdedOut) }) {
		s.conns.Warning.Do(func() { s.Logger.Warn("refused an AMQP connection", "limit", s.conns.Limit) })
		return false
	}
	s.conns.Add(c)
	s.serving.Add(1)
	return true
}

// Shutdown stops accepting connections and messages, settles the messages in
// flight and closes every connection with a condition that makes SDKs come back.
// If ctx ends first, it drops the connections and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	each := func(do func(*conn)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cancel()
		for c := range s.conns.All() {
			do(c)
		}
	}
	each((*conn).stop)
	inTime := context.AfterFunc(ctx, func() { each(func(c *conn) { c.abort(ctx.Err()) }) })
	s.serving.Wait()
	if !inTime() {
		return ctx.Err()
	}
	return nil
}
