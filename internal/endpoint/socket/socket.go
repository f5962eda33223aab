// Package socket is a client's TCP connection, with or without TLS, made cheap for large transfers.
package socket

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"caudal/internal/memory"
)

// Sizes of TLS's largest record, and of the records that share one system call.
const (
	RecordBytes = 16 << 10
	GatherBytes = 256 << 10
)

const (
	unreadProbe = 2 * time.Millisecond
	maxLinger   = time.Second
)

// A Conn is a client's socket, and lies beneath TLS if there is any.
// crypto/tls makes a system call for each record. During a large request or
// reply the Conn gathers many, in buffers that it holds only that long.
type Conn struct {
	net.Conn          // the socket
	Stream   net.Conn // where requests and replies flow: the socket, or TLS over this Conn
	Secure   bool
	// accepted is the socket or, from a balancer, what follows the PROXY header on it.
	accepted net.Conn

	readingAhead bool
	ahead        []byte // pooled
	unread       []byte // the rest of ahead

	mu       sync.Mutex // TLS also writes while it reads, to answer a key update
	gathered []byte     // pooled; nil unless gathering
}

// New takes a nil config for a plain connection.
func New(accepted net.Conn, config *tls.Config) *Conn {
	t := &Conn{Conn: accepted, Stream: accepted, Secure: config != nil, accepted: accepted}
	if proxied, ok := accepted.(*proxyproto.Conn); ok {
		t.Conn = proxied.Raw() // sendfile needs the socket itself
	}
	stopPacing(t.Conn)
	if t.Secure {
		t.Stream = tls.Server(t, config)
	}
	return t
}

// RemoteAddr is the client's address, also behind a balancer.
func (t *Conn) RemoteAddr() net.Addr { return t.accepted.RemoteAddr() }

// TLSState finishes the handshake, and returns its outcome. It is nil without TLS or if the
// handshake has failed, which the next read of Stream reports.
func (t *Conn) TLSState() *tls.ConnectionState {
	secure, ok := t.Stream.(*tls.Conn)
	if !ok || secure.Handshake() != nil {
		return nil
	}
	return new(secure.ConnectionState())
}

// StateOf is TLSState for what Gathering has returned, and nil for any other connection.
func StateOf(conn net.Conn) *tls.ConnectionState {
	if g, ok := conn.(gathering); ok {
		return g.beneath.TLSState()
	}
	return nil
}

// ReadAhead is on while a large request arrives.
func (t *Conn) ReadAhead(on bool) { t.readingAhead = on }

// Read is for TLS alone.
func (t *Conn) Read(p []byte) (int, error) {
	if len(t.unread) == 0 {
		if !t.readingAhead {
			return t.accepted.Read(p)
		}
		t.ahead = memory.Get(GatherBytes)
		n, err := t.accepted.Read(t.ahead)
		if n == 0 {
			return 0, err
		}
		t.unread = t.ahead[:n]
	}
	n := copy(p, t.unread)
	if t.unread = t.unread[n:]; len(t.unread) == 0 {
		memory.Put(t.ahead)
		t.ahead, t.unread = nil, nil
	}
	return n, nil
}

// Write is for TLS alone.
func (t *Conn) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gathered == nil {
		return t.Conn.Write(p)
	}
	if len(t.gathered)+len(p) > cap(t.gathered) {
		if _, err := t.Conn.Write(t.gathered); err != nil {
			return 0, err
		}
		t.gathered = t.gathered[:0]
	}
	t.gathered = append(t.gathered, p...)
	return len(p), nil
}

// Gathering returns Stream with Send as its Write.
func (t *Conn) Gathering() net.Conn { return gathering{t.Stream, t} }

type gathering struct {
	net.Conn
	beneath *Conn
}

func (g gathering) Write(p []byte) (int, error) {
	if err := g.beneath.Send(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Send writes to Stream, from one goroutine at a time.
func (t *Conn) Send(p []byte) error {
	if !t.Secure || len(p) <= RecordBytes {
		_, err := t.Stream.Write(p)
		return err
	}
	t.mu.Lock()
	t.gathered = memory.Get(min(len(p)+RecordBytes, GatherBytes))[:0]
	t.mu.Unlock()

	_, err := t.Stream.Write(p)

	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		_, err = t.Conn.Write(t.gathered)
	}
	memory.Put(t.gathered)
	t.gathered = nil
	return err
}

// Finish closes the connection after its last reply. Closing a socket with
// unread input resets it and discards the replies still on their way, so a
// client that is still sending gets a moment to take them. Errors here mean
// that the client is already gone.
func (t *Conn) Finish() {
	_ = t.SetReadDeadline(time.Now().Add(unreadProbe))
	if _, err := t.Conn.Read(make([]byte, 1)); err == nil {
		if half, ok := t.Stream.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = t.SetReadDeadline(time.Now().Add(maxLinger))
		_, _ = io.Copy(io.Discard, t.Conn)
	}
	_ = t.Stream.Close()
}
