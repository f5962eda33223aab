package kafka

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"caudal/internal/memory"
)

const (
	tlsRecordBytes = 16 << 10
	gatherBytes    = 256 << 10 // of TLS records in one system call

	unreadProbe = 2 * time.Millisecond
	maxLinger   = time.Second
)

// A transport is a client's socket, and lies beneath TLS if there is any.
// crypto/tls makes a system call for each record. During a large request or
// reply the transport gathers many, in buffers that it holds only that long.
type transport struct {
	net.Conn          // the socket
	stream   net.Conn // where requests and replies flow: the socket, or TLS over this transport
	secure   bool

	readingAhead bool
	ahead        []byte // pooled
	unread       []byte // the rest of ahead

	mu       sync.Mutex // TLS also writes while it reads, to answer a key update
	gathered []byte     // pooled; nil unless gathering
}

func newTransport(socket net.Conn, config *tls.Config) *transport {
	stopPacing(socket)
	t := &transport{Conn: socket, stream: socket, secure: config != nil}
	if t.secure {
		t.stream = tls.Server(t, config)
	}
	return t
}

func (t *transport) readAhead(on bool) { t.readingAhead = on }

// Read is for TLS alone.
func (t *transport) Read(p []byte) (int, error) {
	if len(t.unread) == 0 {
		if !t.readingAhead {
			return t.Conn.Read(p)
		}
		t.ahead = memory.Get(gatherBytes)
		n, err := t.Conn.Read(t.ahead)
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
func (t *transport) Write(p []byte) (int, error) {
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

func (t *transport) send(p []byte) error {
	if !t.secure || len(p) <= tlsRecordBytes {
		_, err := t.stream.Write(p)
		return err
	}
	t.mu.Lock()
	t.gathered = memory.Get(min(len(p)+tlsRecordBytes, gatherBytes))[:0]
	t.mu.Unlock()

	_, err := t.stream.Write(p)

	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		_, err = t.Conn.Write(t.gathered)
	}
	memory.Put(t.gathered)
	t.gathered = nil
	return err
}

// finish closes the connection after its last reply. Closing a socket with
// unread input resets it and discards the replies still on their way, so a
// client that is still sending gets a moment to take them. Errors here mean
// that the client is already gone.
func (t *transport) finish() {
	_ = t.SetReadDeadline(time.Now().Add(unreadProbe))
	if _, err := t.Conn.Read(make([]byte, 1)); err == nil {
		if half, ok := t.stream.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = t.SetReadDeadline(time.Now().Add(maxLinger))
		_, _ = io.Copy(io.Discard, t.Conn)
	}
	_ = t.stream.Close()
}
