package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A request's path starts with the version of the protocol between nodes.
const (
	protocol = "1"

	beatPath   = "/" + protocol + "/beat"
	raftPath   = "/" + protocol + "/raft"
	callPath   = "/" + protocol + "/call/"
	openPath   = "/" + protocol + "/open/"
	streamPath = "/" + protocol + "/stream/"

	clusterHeader = "Caudal-Cluster"
	fromHeader    = "Caudal-From"
	toHeader      = "Caudal-To"
	bootHeader    = "Caudal-Boot"
	addressHeader = "Caudal-Address"
)

type route struct {
	// open routes answer any holder of the secret, and get no link.
	open  bool
	serve func(w http.ResponseWriter, r *http.Request, from *link)
}

func (n *Network) route(path string, r route) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routes[path] = r
}

func (n *Network) serve(w http.ResponseWriter, r *http.Request) {
	to, from, err := n.admit(r)
	if err != nil {
		fail(w, fmt.Errorf("%w: %w", ErrUnreachable, err))
		return
	}
	defer n.running.Done()
	to.serve(w, r, from)
}

// admit counts the handler as running, unless it refuses.
func (n *Network) admit(r *http.Request) (to route, from *link, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if theirs, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); theirs != protocol {
		return to, nil, fmt.Errorf("%w: it speaks version %s, and the caller version %.20q; upgrade the older one", ErrOtherProtocol, protocol, theirs)
	}
	to, known := n.routes[r.URL.Path]
	if !known || n.ctx.Err() != nil {
		return to, nil, fmt.Errorf("it does not serve %s now", r.URL.Path)
	}
	if !to.open {
		if from, err = n.identifyLocked(r.Header); err != nil {
			return to, nil, err
		}
	}
	n.running.Add(1)
	return to, from, nil
}

func (n *Network) identifyLocked(header http.Header) (*link, error) {
	node, err := strconv.ParseInt(header.Get(fromHeader), 10, 32)
	switch cluster := header.Get(clusterHeader); {
	case err != nil:
		return nil, err
	case n.host == nil:
		return nil, errors.New("it has not joined a cluster yet")
	case cluster != n.self.Cluster:
		return nil, fmt.Errorf("%w: it is in %s, and the caller in %s", ErrOtherCluster, n.self.Cluster, cluster)
	case header.Get(toHeader) != strconv.Itoa(int(n.self.Node)):
		return nil, fmt.Errorf("its address now belongs to node %d", n.self.Node)
	}
	from := n.linkLocked(int32(node), header.Get(addressHeader))
	if from == nil {
		return nil, fmt.Errorf("%w: the caller, node %d", ErrRemoved, node)
	}
	return from, from.introduce(header.Get(addressHeader), header.Get(bootHeader))
}

func fail(w http.ResponseWriter, err error) {
	w.WriteHeader(http.StatusConflict)
	_, _ = w.Write(EncodeError(err)) // The caller is gone if this fails.
}

// streamRoute takes a connection over. The caller sends nothing before the answer, so no byte is left behind.
func (n *Network) streamRoute(serve func(*link, net.Conn)) func(http.ResponseWriter, *http.Request, *link) {
	return func(w http.ResponseWriter, _ *http.Request, from *link) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer closeWith(from.ctx, conn)()
		if conn.SetDeadline(time.Time{}) != nil {
			return
		}
		if _, err := conn.Write([]byte(accepted)); err == nil {
			serve(from, conn)
		}
	}
}

// HandleStream serves the connections that OpenStream makes. One is closed when
// serve returns, when its node goes down, and by Close.
func (n *Network) HandleStream(name string, serve func(from int32, conn net.Conn)) {
	n.route(streamPath+name, route{serve: n.streamRoute(func(l *link, conn net.Conn) {
		ctx, cancel := l.whileUp(context.Background())
		defer cancel()
		defer closeWith(ctx, conn)()
		wireOf(conn).readAhead()
		serve(l.node, stream{conn})
	})})
}
