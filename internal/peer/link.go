package peer

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

// links are this node's streams of one kind, one to each node that it has had a
// request for. A link that breaks fails its requests, and the next opens a new one.
type links struct {
	open func(ctx context.Context, node int32) (net.Conn, error)
	// silence, unless 0, is how long a link may owe replies and give none.
	silence time.Duration

	mu     sync.Mutex
	byNode map[int32]*link
}

// A receiver is told once of its request's outcome. It must not block.
type receiver interface {
	receive(reply []byte, err error)
}

type link struct {
	*outbox
	// The rest is guarded by the mutex of links.
	conn    net.Conn // nil until the other node serves it
	lastID  uint64
	waiting map[uint64]receiver
}

// send never blocks, and calls from one goroutine reach the node in their order.
// It borrows the payload until the receiver is told.
func (ls *links) send(node int32, head, body []byte, to receiver) (*link, uint64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byNode[node]
	if l == nil {
		l = &link{outbox: newOutbox(), waiting: map[uint64]receiver{}}
		ls.byNode[node] = l
		go ls.run(node, l)
	}
	l.lastID++
	l.waiting[l.lastID] = to
	if len(l.waiting) == 1 {
		ls.restartSilence(l)
	}
	l.put(frame{kind: requestFrame, id: l.lastID, head: head, body: body})
	return l, l.lastID
}

func (ls *links) restartSilence(l *link) {
	if ls.silence == 0 || l.conn == nil {
		return
	}
	var deadline time.Time
	if len(l.waiting) > 0 {
		deadline = time.Now().Add(ls.silence)
	}
	_ = l.conn.SetReadDeadline(deadline) // it fails only once closed, which the reader sees
}

// take returns nil for a request that has had its outcome.
func (ls *links) take(l *link, id uint64) receiver {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	to := l.waiting[id]
	delete(l.waiting, id)
	ls.restartSilence(l)
	return to
}

// run ends when the stream does, which the network sees to when the node goes down.
func (ls *links) run(node int32, l *link) {
	conn, err := ls.connect(node)
	if err != nil {
		err = fmt.Errorf("%w: cannot reach node %d: %s", replica.ErrNotLeader, node, err.Error())
	} else {
		ls.mu.Lock()
		l.conn = conn
		ls.restartSilence(l)
		ls.mu.Unlock()
		err = l.converse(conn, func(in *bufio.Reader) error { return ls.readReplies(l, in) })
		err = fmt.Errorf("%w: node %d did not answer: %s", replica.ErrLeadershipLost, node, err.Error())
	}
	ls.mu.Lock()
	delete(ls.byNode, node)
	waiting := l.waiting
	l.waiting = nil
	ls.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(waiting)) {
		waiting[id].receive(nil, err)
	}
}

// connect waits for the other node's first byte. Nothing is sent before that, so
// a failure here leaves no outcome unknown.
func (ls *links) connect(node int32) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := ls.open(ctx, node)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// greet is the other side of connect.
func greet(conn net.Conn) error {
	_, err := conn.Write([]byte{0})
	return err
}

func (ls *links) readReplies(l *link, in *bufio.Reader) error {
	for {
		f, err := readFrame(in)
		if err != nil {
			return err
		}
		switch to := ls.take(l, f.id); {
		case to == nil:
		case f.kind == replyFrame:
			to.receive(f.head, nil)
		default:
			to.receive(nil, cmp.Or(transport.DecodeError(f.head), errMalformed))
		}
	}
}
