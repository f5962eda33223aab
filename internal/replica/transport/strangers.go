package transport

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// MaxStrangers bounds the connections that have not shown the secret yet. It is
// more than the largest cluster opens to one node at once.
const MaxStrangers = 512

// strangers could otherwise use up the file descriptors that the store needs. The
// oldest gives way, since refusing the newest would shut the members out.
type strangers struct {
	mu    sync.Mutex
	conns []net.Conn
}

// track is an http.Server's ConnState. A connection is new until its handshake is done and a request begins.
func (s *strangers) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state != http.StateNew {
		s.conns = slices.DeleteFunc(s.conns, func(c net.Conn) bool { return c == conn })
		return
	}
	if s.conns = append(s.conns, conn); len(s.conns) > MaxStrangers {
		_ = stream{s.conns[0]}.Close() // It may have ended by itself.
		s.conns = slices.Delete(s.conns, 0, 1)
	}
}
