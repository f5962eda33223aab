package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

const (
	// gatherBytes of TLS records share one system call.
	gatherBytes = 256 << 10
	accepted    = "HTTP/1.1 101 Switching Protocols\r\n\r\n"
	// A refusal is a sentence.
	maxRefusal = 64 << 10
)

// wire lies beneath TLS, which makes a system call for each record of 16 KiB.
// On a connection that carries events, it gathers many.
type wire struct {
	net.Conn
	ahead *bufio.Reader

	// TLS also writes while it reads, and when it closes.
	mu        sync.Mutex
	gathered  *bufio.Writer
	gathering bool
}

type wireListener struct{ net.Listener }

func (l wireListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &wire{Conn: conn}, nil
}

func wireOf(conn net.Conn) *wire { return conn.(*tls.Conn).NetConn().(*wire) }

func (w *wire) readAhead() { w.ahead = bufio.NewReaderSize(w.Conn, gatherBytes) }

func (w *wire) Read(p []byte) (int, error) {
	if w.ahead != nil {
		return w.ahead.Read(p)
	}
	return w.Conn.Read(p)
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.gathering {
		return w.gathered.Write(p)
	}
	return w.Conn.Write(p)
}

// gather sends what write writes in few system calls.
func (w *wire) gather(write func() error) error {
	w.mu.Lock()
	if w.gathering = true; w.gathered == nil {
		w.gathered = bufio.NewWriterSize(w.Conn, gatherBytes)
	}
	w.mu.Unlock()
	err := write()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gathering = false
	return errors.Join(err, w.gathered.Flush())
}

// stream is a connection for the layers above.
type stream struct{ net.Conn }

const tlsRecordBytes = 16 << 10

func (s stream) Write(p []byte) (n int, err error) {
	if len(p) <= tlsRecordBytes {
		return s.Conn.Write(p)
	}
	err = wireOf(s.Conn).gather(func() (err error) {
		n, err = s.Conn.Write(p)
		return err
	})
	return n, err
}

// Close does not wait to say goodbye to a peer that may not be reading.
func (s stream) Close() error { return wireOf(s.Conn).Close() }

// closeWith closes a connection when ctx ends, or when the result is called.
func closeWith(ctx context.Context, conn net.Conn) (closeNow func()) {
	shut := func() { _ = stream{conn}.Close() } // Nothing that matters is unsent.
	stop := context.AfterFunc(ctx, shut)
	return func() {
		stop()
		shut()
	}
}

// dial's errors are all ErrUnreachable.
func (n *Network) dial(ctx context.Context, address string) (net.Conn, error) {
	if n.server == nil {
		return nil, fmt.Errorf("%w: this node has no cluster port", ErrUnreachable)
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	socket, err := n.options.Dial(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	conn := tls.Client(&wire{Conn: socket}, n.tls)
	if err = conn.HandshakeContext(ctx); err == nil {
		return conn, nil
	}
	_ = socket.Close() // The handshake's error says more.
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) {
		err = ErrWrongSecret
	}
	return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// request says who calls, and whom it means unless to is 0.
func (n *Network) request(ctx context.Context, address, path string, to int32, body io.Reader) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+path, body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	r.Header = http.Header{
		clusterHeader: {n.self.Cluster}, fromHeader: {strconv.Itoa(int(n.self.Node))}, toHeader: {strconv.Itoa(int(to))},
		bootHeader: {n.boot}, addressHeader: {n.options.Address},
	}
	return r, nil
}

// open makes a stream to a peer. Its errors are all ErrUnreachable.
func (l *link) open(ctx context.Context, path string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	address := l.peer.Load().Address
	request, err := l.network.request(ctx, address, path, l.node, nil)
	if err != nil {
		return nil, err
	}
	conn, err := l.network.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = stream{conn}.Close() })
	if err = upgrade(conn, request); stop() && err == nil {
		return conn, nil
	}
	_ = stream{conn}.Close() // It was never used.
	if err = errors.Join(err, ctx.Err()); !errors.Is(err, ErrUnreachable) {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return nil, err
}

// upgrade reads no further than the answer, since the stream's own bytes may follow at once.
func upgrade(conn net.Conn, request *http.Request) error {
	if err := request.Write(conn); err != nil {
		return err
	}
	start := make([]byte, len(accepted))
	if _, err := io.ReadFull(conn, start); err != nil || string(start) == accepted {
		return err
	}
	answer, err := http.ReadResponse(bufio.NewReader(io.MultiReader(strings.NewReader(string(start)), conn)), request)
	if err != nil {
		return err
	}
	return refusal(answer)
}

func refusal(answer *http.Response) error {
	reason, err := io.ReadAll(io.LimitReader(answer.Body, maxRefusal))
	if err = errors.Join(err, answer.Body.Close()); err != nil || len(reason) == 0 {
		return errors.Join(fmt.Errorf("%w: %s", ErrNoAnswer, answer.Status), err)
	}
	return DecodeError(reason)
}

// OpenStream connects to a node's HandleStream. The connection is closed when that node goes down.
func (n *Network) OpenStream(ctx context.Context, node int32, name string) (net.Conn, error) {
	l, err := n.linkIfUp(node)
	if err != nil {
		return nil, err
	}
	life, end := l.whileUp(context.Background())
	ctx, cancel := l.whileUp(ctx)
	defer cancel()
	conn, err := l.open(ctx, streamPath+name)
	if err != nil {
		end()
		return nil, err
	}
	wireOf(conn).readAhead()
	closeNow := closeWith(life, conn)
	return ownedStream{stream{conn}, func() { closeNow(); end() }}, nil
}

type ownedStream struct {
	stream
	release func()
}

func (s ownedStream) Close() error {
	s.release()
	return nil
}
