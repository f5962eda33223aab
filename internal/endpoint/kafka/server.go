// Package kafka serves the Kafka protocol. It translates requests to calls on a
// broker.Session and owns no durable state.
//
// A connection's requests are answered in order, and each sees the effects of
// those before it. Only Produce overlaps: consecutive ones are appended in order
// without waiting for each other to become durable. Every other handler runs
// alone on its connection, may block, and owns its request. Its context ends when
// the client leaves or the server shuts down.
//
// A frame that cannot be answered (malformed, too large, not advertised, or sent
// before authentication) closes its connection once the requests before it have
// their replies. limits.go states every bound on what a client can hold.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/broker"
	"caudal/internal/endpoint/socket"
	"caudal/internal/memory"
)

// Options are what a Server needs. All are required.
type Options struct {
	Broker *broker.Broker
	Budget *memory.Budget // requests and replies draw on it
	Logger *slog.Logger
	// InitialRebalanceDelay is that of the broker's groups, for DescribeConfigs to show.
	InitialRebalanceDelay time.Duration
}

// Listener describes one way in.
type Listener struct {
	Name string
	Host string // what Metadata advertises to clients that came this way
	Port int
	TLS  *tls.Config // nil for plain connections
	// SingleEndpoint says that Host and Port lead to any of the nodes. Clients
	// then see one broker, and this node forwards what it does not lead.
	SingleEndpoint bool

	// standsFor is the nodes' own host, where Host is a namespace's in its place.
	standsFor string
	// alias says that Host is a pair's.
	alias bool
}

// Server serves any number of listeners until Shutdown.
type Server struct {
	broker   *broker.Broker
	budget   *memory.Budget
	logger   *slog.Logger
	apis     apiTable
	sessions fetchSessions
	faults   faultLog

	initialRebalanceDelay time.Duration

	clock   atomic.Int64    // see now
	ctx     context.Context // ends when Shutdown begins
	cancel  context.CancelFunc
	serving sync.WaitGroup // the clients
	drained chan struct{}  // closed by the watchdog after the last client

	mu      sync.Mutex
	clients *socket.Roster[*client]
}

// NewServer returns a server that the caller must shut down.
func NewServer(o Options) *Server {
	s := &Server{
		broker:   o.Broker,
		budget:   o.Budget,
		logger:   o.Logger,
		apis:     newAPITable(dataAPIs, adminAPIs, groupAPIs, txnAPIs, securityAPIs),
		drained:  make(chan struct{}),
		sessions: fetchSessions{limit: maxFetchSessions, byID: map[int32]*fetchSession{}},
		clients:  socket.NewRoster(func(c *client) bool { return c.loggingIn.running() }),

		initialRebalanceDelay: o.InitialRebalanceDelay,
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.clock.Store(int64(time.Second))
	go s.watch(ticksFor(s))
	return s
}

// Serve accepts connections until Shutdown, then closes l and returns nil.
func (s *Server) Serve(l net.Listener, listener Listener) error {
	defer context.AfterFunc(s.ctx, func() { _ = l.Close() })()
	for {
		accepted, err := l.Accept()
		switch {
		case err == nil:
			s.admit(accepted, listener)
		case s.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Usually the process is out of descriptors, which passes.
			s.logger.Warn("cannot accept a Kafka connection", "listener", listener.Name, "error", err)
			time.Sleep(acceptRetryDelay)
		}
	}
}

func (s *Server) admit(accepted net.Conn, listener Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || !s.makeRoom() {
		_ = accepted.Close()
		return
	}
	c := newClient(s, accepted, listener)
	s.clients.Add(c)
	s.serving.Go(func() {
		c.followHost()
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clients.Remove(c)
	})
}

func (s *Server) makeRoom() bool {
	fits := s.clients.MakeRoom(func(stranger *client) { stranger.abort(errCrowdedOut) })
	if !fits {
		s.clients.Warning.Do(func() { s.logger.Warn("refused a Kafka connection", "limit", s.clients.Limit) })
	}
	return fits
}

// Shutdown stops accepting and reading, ends long polls and joins, answers the
// requests in flight and closes every connection. If ctx ends first, it drops
// the replies that are left and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.cancel()
	for c := range s.clients.All() {
		c.stopReading()
	}
	s.mu.Unlock()

	select {
	case <-s.drained:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	for c := range s.clients.All() {
		c.abort(ctx.Err())
	}
	s.mu.Unlock()
	<-s.drained
	return ctx.Err()
}
