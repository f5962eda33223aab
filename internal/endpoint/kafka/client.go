package kafka

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/broker"
	"caudal/internal/endpoint/socket"
)

// A client is one connection, served by two goroutines. The reader takes
// requests off the socket, starts the appends of a Produce and queues each as a
// call. The writer answers the calls in order, and runs every other handler.
//
// After queueing such a handler's call the reader waits for it before it goes
// beyond the first byte of the next request. That keeps effects in order, lets
// the two share the fields below without a lock, and leaves requests behind a
// long poll in the socket, where they cost no memory.
type client struct {
	server   *Server
	listener Listener
	host     string          // the remote IP address
	clientID string          // of the request that was read last
	session  *broker.Session // nil until authenticated
	sasl     saslState
	login    login
	expires  time.Time // of the credential; zero if it has no end
	mute     mute

	transport *socket.Conn
	in        *bufio.Reader // the reader's
	out       []byte        // the writer's: replies not yet sent, in a pooled buffer

	ctx    context.Context
	cancel context.CancelFunc
	cause  sync.Once // logs why the connection ends

	calls   chan *call    // in request order; the writer holds one more, and the reader waits when it is full
	wake    chan struct{} // a call may have become ready
	handled chan struct{} // a handler has returned

	// What the watchdog reads.
	loggingIn, reading, writing, quiet stopwatch
	inFlight, leases                   atomic.Int32
}

func newClient(s *Server, accepted net.Conn, listener Listener) *client {
	c := &client{
		server:    s,
		listener:  listener,
		transport: socket.New(accepted, listener.TLS),
		calls:     make(chan *call, maxPipelineDepth-1),
		wake:      make(chan struct{}, 1),
		handled:   make(chan struct{}, 1),
	}
	c.host, _, _ = net.SplitHostPort(accepted.RemoteAddr().String())
	c.in = bufio.NewReaderSize(c.transport.Stream, lengthSize+smallRequestBytes)
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.quiet.start(s.now())
	if !s.broker.AdmitsAnonymous() {
		c.loggingIn.start(s.now())
	}
	return c
}

func (c *client) serve() {
	var writer sync.WaitGroup
	writer.Go(c.writeReplies)
	c.logEnd(c.readRequests())
	c.reading.stop()
	c.cancel()
	close(c.calls)
	c.wakeWriter()
	writer.Wait()
	c.transport.Finish()
}

func (c *client) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// stopReading lets the connection end once the calls in flight are answered.
func (c *client) stopReading() {
	c.cancel()
	_ = c.transport.SetReadDeadline(time.Unix(1, 0)) // fails only if already closed
}

// abort ends the connection without the replies that are left.
func (c *client) abort(cause error) {
	c.logEnd(cause)
	c.cancel()
	_ = c.transport.Close()
}

func (c *client) logEnd(cause error) {
	c.cause.Do(func() {
		level := slog.LevelInfo
		_, network := errors.AsType[*net.OpError](cause)
		if network || errors.Is(cause, io.EOF) || errors.Is(cause, context.Canceled) || errors.Is(cause, errIdle) || errors.Is(cause, broker.ErrMoved) {
			level = slog.LevelDebug
		}
		c.server.logger.Log(context.Background(), level, "closing a Kafka connection",
			"listener", c.listener.Name, "client", c.transport.RemoteAddr().String(), "reason", cause)
	})
}
