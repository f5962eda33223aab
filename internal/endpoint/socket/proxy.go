package socket

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"
)

const (
	headerTimeout = 5 * time.Second
	// maxAwaitingHeader is for one port. More connections wait in its backlog.
	maxAwaitingHeader = 1024
)

// proxied hands out a balancer's connection only once its header has been read, so that
// a slow one holds up no other, and RemoteAddr never waits.
type proxied struct {
	net.Listener
	trusted []netip.Prefix

	arrivals chan arrival
	awaiting chan struct{} // has a token for each header that is being read
	closed   chan struct{}
	close    func() error
}

type arrival struct {
	conn net.Conn
	err  error
}

// BehindProxies returns a listener whose connections from the trusted addresses may start with a
// PROXY header, of version 1 or 2. Their RemoteAddr is then the client's. From any other
// address, a header is passed on as if it were a request, which no protocol accepts.
func BehindProxies(l net.Listener, trusted []netip.Prefix) net.Listener {
	if len(trusted) == 0 {
		return l
	}
	p := &proxied{
		Listener: l, trusted: trusted,
		arrivals: make(chan arrival), awaiting: make(chan struct{}, maxAwaitingHeader), closed: make(chan struct{}),
	}
	p.close = sync.OnceValue(func() error { close(p.closed); return l.Close() })
	go p.run()
	return p
}

func (p *proxied) Accept() (net.Conn, error) {
	select {
	case a := <-p.arrivals:
		return a.conn, a.err
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *proxied) Close() error { return p.close() }

func (p *proxied) run() {
	for {
		conn, err := p.Listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			_ = p.Close() // This only wakes Accept.
			return
		case err != nil || !p.trusts(conn.RemoteAddr()):
			p.deliver(arrival{conn, err})
		default:
			p.awaiting <- struct{}{}
			go p.readHeader(conn)
		}
	}
}

func (p *proxied) trusts(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && slices.ContainsFunc(p.trusted, func(prefix netip.Prefix) bool {
		return prefix.Contains(tcp.AddrPort().Addr().Unmap().WithZone(""))
	})
}

func (p *proxied) readHeader(raw net.Conn) {
	defer func() { <-p.awaiting }()
	conn := proxyproto.NewConn(raw, proxyproto.WithPolicy(proxyproto.USE), proxyproto.SetReadHeaderTimeout(headerTimeout))
	conn.ProxyHeader() // After a malformed one, the connection's first read fails.
	p.deliver(arrival{conn: conn})
}

func (p *proxied) deliver(a arrival) {
	select {
	case p.arrivals <- a:
	case <-p.closed:
		if a.conn != nil {
			_ = a.conn.Close()
		}
	}
}
