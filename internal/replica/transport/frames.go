package transport

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"

	"caudal/internal/memory"
)

const (
	// maxFrameBytes leaves room for the metadata's image.
	maxFrameBytes = 1 << 30
	// The host drops entries long before this. A peer that takes nothing at all loses its connection.
	maxBacklog = 256 << 20
)

// raftNetwork is a Network as the host sees it.
type raftNetwork struct{ *Network }

func (n raftNetwork) Send(node int32, frame []byte) {
	if l := n.link(node); l != nil {
		l.outbox.add(frame)
	}
}

func (n raftNetwork) Backlog(node int32) int {
	l := n.link(node)
	if l == nil {
		return 0
	}
	l.outbox.mu.Lock()
	defer l.outbox.mu.Unlock()
	return l.outbox.bytes
}

// outbox holds the frames for one stream. Without a stream, they are lost.
type outbox struct {
	filled chan struct{}

	mu     sync.Mutex
	frames [][]byte
	bytes  int
	// hangUp ends the stream, and is nil without one.
	hangUp context.CancelFunc
}

func (o *outbox) add(frame []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.hangUp == nil:
	case o.bytes > maxBacklog:
		o.hangUp()
	default:
		o.frames, o.bytes = append(o.frames, frame), o.bytes+cap(frame)
		signal(o.filled)
	}
}

// take swaps the frames that have been sent for those that wait.
func (o *outbox) take(sent [][]byte) (waiting [][]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, frame := range sent {
		o.bytes -= cap(frame)
		memory.Put(frame)
	}
	clear(sent)
	waiting, o.frames = o.frames, sent[:0]
	return waiting
}

func (o *outbox) reset(hangUp context.CancelFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.frames, o.bytes, o.hangUp = nil, 0, hangUp
}

// carry sends the host's frames, each after its length.
func (l *link) carry(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer closeWith(ctx, conn)()
	l.outbox.reset(hangUp)
	l.update(func() { l.carrying, l.opened = true, l.opened+1 })
	defer l.update(func() { l.carrying = false })
	defer l.outbox.reset(nil)

	var frames [][]byte
	record := make([]byte, 0, tlsRecordBytes)
	write := func() error {
		for _, frame := range frames {
			// The length shares a TLS record with the frame's start.
			record = binary.BigEndian.AppendUint32(record[:0], uint32(len(frame)))
			fits := min(len(frame), cap(record)-len(record))
			if _, err := conn.Write(append(record, frame[:fits]...)); err != nil {
				return err
			}
			if _, err := conn.Write(frame[fits:]); err != nil {
				return err
			}
		}
		return nil
	}
	for {
		if frames = l.outbox.take(frames); len(frames) == 0 {
			select {
			case <-l.outbox.filled:
			case <-ctx.Done():
				return
			}
		} else if wireOf(conn).gather(write) != nil {
			return
		}
	}
}

// inbox lets one stream at a time reach the host, so that a lost one's last frames cannot follow its successor's first.
type inbox struct {
	turn sync.Mutex

	mu     sync.Mutex
	hangUp context.CancelFunc
}

// receive gives the node's frames to the host.
func (l *link) receive(conn net.Conn) {
	ctx, hangUp := context.WithCancel(l.ctx)
	defer hangUp()
	defer closeWith(ctx, conn)()
	in := &l.inbox
	in.mu.Lock()
	if in.hangUp != nil {
		in.hangUp()
	}
	in.hangUp = hangUp
	in.mu.Unlock()
	in.turn.Lock()
	defer in.turn.Unlock()

	wireOf(conn).readAhead()
	for length := make([]byte, 4); ctx.Err() == nil; {
		if _, err := io.ReadFull(conn, length); err != nil || binary.BigEndian.Uint32(length) > maxFrameBytes {
			return
		}
		frame := memory.Get(int(binary.BigEndian.Uint32(length)))
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		if err := l.host.Receive(l.node, frame); err != nil {
			l.network.options.Logger.Error("a node sends what this one cannot read", "node", l.node, "error", err)
			return
		}
		memory.Put(frame)
	}
}
