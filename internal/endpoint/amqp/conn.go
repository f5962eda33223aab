package amqp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/broker"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/memory"
)

// conn is one client's connection.
type conn struct {
	server *Server
	transport
	began time.Time

	ctx      context.Context // ends when the socket is dropped
	cancel   context.CancelCauseFunc
	workers  sync.WaitGroup
	ticker   *time.Ticker
	known    atomic.Bool // the client has shown a good credential, or needs none
	reading  activity
	writing  activity
	requests chan struct{} // has a token for each request to $management in flight
	// lease covers the messages that the client sends. It is one for all, since
	// two messages that each held a part could wait for each other.
	lease memory.Lease
	// presence counts the connection for the namespace of its first link.
	presence struct {
		sync.Mutex
		leave func()
	}

	// These belong to the goroutine that reads.
	in         *bufio.Reader
	frame      frame.Frame
	assembling int // bytes

	mu sync.Mutex
	output
	grants
	// sessions is by channel. Only the goroutine that reads changes it or their
	// maps of links, so that one reads them without the mutex.
	sessions    map[uint16]*session
	links       int
	queuedBytes int // of replies that wait for credit
	peer        frame.Open
	opened      bool
	stopping    bool
}

func newConn(s *Server, t transport) *conn {
	c := &conn{
		server: s, transport: t, began: time.Now(),
		ticker: time.NewTicker(longestTick), requests: make(chan struct{}, maxRequests), lease: s.Budget.Lease(),
		in: bufio.NewReaderSize(t.socket, inputBytes), sessions: map[uint16]*session{},
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.wake, c.finished = make(chan struct{}, 1), make(chan *publication, maxPublishing)
	c.progress.L = &c.mu
	return c
}

func (c *conn) serve() {
	written := make(chan struct{})
	c.workers.Go(c.keepTime)
	c.workers.Go(func() { defer close(written); c.write() })

	err := c.open()
	for err == nil {
		if err = c.read(); err == nil {
			err = c.handle(&c.frame)
		}
	}
	var links []*link
	for _, s := range c.sessions {
		links = append(links, s.allLinks()...)
	}
	c.forget(links...)           // together, since each may wait for a leader
	if c.presence.leave != nil { // No link is left that could set it.
		c.presence.leave()
	}
	if errors.Is(err, errPeerClosed) {
		err = nil
	}
	c.mu.Lock()
	c.close(err)
	c.mu.Unlock()
	<-written
	_ = c.socket.Close() // TLS and WebSockets say goodbye.
	c.abort(err)
	c.workers.Wait()
	if err != nil {
		c.server.Logger.Debug("an AMQP connection ended", "client", c.socket.RemoteAddr(), "error", context.Cause(c.ctx))
	}
}

// enter fails if the namespace has all the connections that it may.
func (c *conn) enter(auth *broker.Session) (err error) {
	c.presence.Lock()
	defer c.presence.Unlock()
	if c.presence.leave == nil {
		c.presence.leave, err = auth.Connect()
	}
	return err
}

var errPeerClosed = errors.New("the client closed the connection")

// read gets the next frame that is no heartbeat.
func (c *conn) read() error {
	for {
		c.reading.begin()
		err := c.frame.Read(c.in)
		c.reading.end()
		if err != nil || c.frame.Code != frame.Heartbeat {
			return err
		}
	}
}

// handle returns an error only if the connection must close.
func (c *conn) handle(f *frame.Frame) error {
	if c.await(c.keepsUp); c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	s := c.sessions[f.Channel]
	switch {
	case f.Code == frame.CodeClose:
		return errPeerClosed
	case f.Code == frame.CodeBegin:
		return c.begin(f)
	case s == nil && (f.Code == frame.CodeDetach || f.Code == frame.CodeEnd):
		return nil // The Python SDK may detach a link after its session has ended.
	case s == nil:
		return fmt.Errorf("%w: channel %d has no session", errProtocol, f.Channel)
	}
	switch f.Code {
	case frame.CodeAttach:
		return s.attach(f)
	case frame.CodeFlow:
		return s.flow(f)
	case frame.CodeTransfer:
		return s.transfer(f)
	case frame.CodeDisposition:
		return nil // All that the server sends is settled already.
	case frame.CodeDetach:
		return s.detach(f)
	case frame.CodeEnd:
		s.end()
		return nil
	}
	return fmt.Errorf("%w: performative 0x%02x is out of place", errProtocol, f.Code)
}

// keepsUp is false while the disk or the client is so far behind that reading must wait.
func (c *conn) keepsUp() bool {
	return c.publishing < maxPublishing && c.publishingBytes <= maxPublishingBytes && len(c.out) <= c.limit(maxUnwrittenBytes, maxStrangerBytes)
}

// await returns once the writer has made a condition true, or the socket is dropped.
func (c *conn) await(condition func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !condition() && c.ctx.Err() == nil {
		c.progress.Wait()
	}
}

// limit picks the bound that holds for this client.
func (c *conn) limit(known, stranger int) int {
	if c.known.Load() {
		return known
	}
	return stranger
}

// stop closes the connection once the messages in flight are settled.
func (c *conn) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopping = true
	c.flush()
}

// abort drops the socket. The caller must not hold the mutex.
func (c *conn) abort(cause error) {
	c.cancel(cause)
	_ = c.drop()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.Broadcast()
}
