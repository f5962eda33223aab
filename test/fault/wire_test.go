package fault

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// A request is on its way to a server, as the client wrote it.
type request struct {
	address string
	frame   []byte
}

func (r request) key() kmsg.Key  { return kmsg.Key(binary.BigEndian.Uint16(r.frame[4:])) }
func (r request) version() int16 { return int16(binary.BigEndian.Uint16(r.frame[6:])) }

// A wire lies between one client and the servers. It keeps a copy of each write, offset
// commit and end, to arrive later as a request does that was delayed and sent again.
type wire struct {
	dial func(ctx context.Context, network, address string) (net.Conn, error)
	// While withholding, writes do not reach the server. The first goes to withheld.
	withholding atomic.Bool
	withheld    chan request
	// inDoubt says that a request may still be under way, since its connection has ended.
	inDoubt atomic.Bool

	mu     sync.Mutex
	copies []request
}

func (w *wire) connect(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := w.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return tappedConn{conn, w, address}, nil
}

func (w *wire) takeCopies() (copies []request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	copies, w.copies = w.copies, nil
	return copies
}

type tappedConn struct {
	net.Conn
	wire    *wire
	address string
}

// Write relies on franz-go to write one whole request at a time.
func (c tappedConn) Write(p []byte) (int, error) {
	r := request{c.address, bytes.Clone(p)}
	if key := r.key(); key == kmsg.Produce || key == kmsg.TxnOffsetCommit || key == kmsg.EndTxn {
		c.wire.mu.Lock()
		c.wire.copies = append(c.wire.copies, r)
		c.wire.mu.Unlock()
	}
	if r.key() != kmsg.Produce || !c.wire.withholding.Load() {
		return c.Conn.Write(p)
	}
	select {
	case c.wire.withheld <- r:
	default:
	}
	return len(p), nil
}

func (c tappedConn) Close() error {
	c.wire.inDoubt.Store(true)
	return c.Conn.Close()
}

// deliver sends requests side by side, and fails unless all are answered. What the answers say is of no interest.
func deliver(ctx context.Context, requests ...request) error {
	var all errgroup.Group
	deadline := time.Now().Add(time.Second)
	for _, r := range requests {
		all.Go(func() error {
			conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", r.address)
			if err != nil {
				return err
			}
			defer conn.Close()
			if err = conn.SetDeadline(deadline); err == nil {
				_, err = conn.Write(r.frame)
			}
			_, unanswered := io.ReadFull(conn, make([]byte, 1))
			return errors.Join(err, unanswered)
		})
	}
	return all.Wait()
}
