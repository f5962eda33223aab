package cluster

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

// On this stream a node greets, and then answers gob messages: the first freezes it, the second thaws
// it, and each later one reads. It keeps its files for as long as the stream lasts.
const cutStream = "cluster.cut.1"

const (
	// freezeLimit bounds the pause of a node whose caller has stalled.
	freezeLimit = 2 * time.Second
	// A cut waits this long for the one before it to let go.
	cutQueuePatience = 3 * time.Second
	cutChunkBytes    = 1 << 20
)

var errCutting = sentinel("another backup is running")

type cutRequest struct {
	Replica   replica.ID
	From, End record.Offset
}

type cutReply struct {
	Err    []byte
	Stills []replica.Still
	// Batches is empty in the last reply to a read. Next is the offset after them.
	Batches []byte
	Next    record.Offset
}

type cutConn struct {
	net.Conn
	in  *gob.Decoder
	out *gob.Encoder
}

func newCutConn(conn net.Conn) cutConn {
	return cutConn{conn, gob.NewDecoder(conn), gob.NewEncoder(conn)}
}

// finish ends an answer, with its error or nil.
func (c cutConn) finish(err error) error {
	return c.out.Encode(cutReply{Err: transport.EncodeError(err)})
}

// serveCut has nobody to tell of a broken stream: the caller learns of that by itself.
func (c *Cluster) serveCut(_ int32, raw net.Conn) {
	conn := newCutConn(raw)
	// Two cuts that had frozen different nodes would wait for each other.
	select {
	case c.cutting <- struct{}{}:
		defer func() { <-c.cutting }()
	case <-time.After(cutQueuePatience):
		_ = conn.finish(errCutting)
		return
	}
	if conn.out.Encode(cutReply{}) != nil || conn.in.Decode(new(cutRequest)) != nil {
		return
	}
	freeze, err := c.host.Freeze(freezeLimit)
	if err != nil {
		_ = conn.finish(err)
		return
	}
	defer freeze.Release()
	if conn.out.Encode(cutReply{}) != nil || conn.in.Decode(new(cutRequest)) != nil {
		return
	}
	if !freeze.Thaw() {
		_ = conn.finish(errors.New("the other nodes took too long to stand still"))
		return
	}
	var chunk []byte
	for err := conn.out.Encode(cutReply{Stills: freeze.Stills}); err == nil; {
		var q cutRequest
		if err = conn.in.Decode(&q); err == nil {
			chunk, err = conn.serveRead(freeze.Stills, q, chunk[:0])
		}
	}
}

// serveRead returns its buffer for the next one.
func (c cutConn) serveRead(stills []replica.Still, q cutRequest, chunk []byte) ([]byte, error) {
	i, found := slices.BinarySearchFunc(stills, q.Replica, func(s replica.Still, id replica.ID) int { return cmp.Compare(s.ID, id) })
	if !found {
		return chunk, c.finish(fmt.Errorf("it has no replica %d", q.Replica))
	}
	var next record.Offset
	flush := func() (err error) {
		if len(chunk) > 0 {
			err, chunk = c.out.Encode(cutReply{Batches: chunk, Next: next}), chunk[:0]
		}
		return err
	}
	err := stills[i].Read(q.From, q.End, func(b record.Batch) error {
		if chunk, next = append(chunk, b...), b.NextOffset(); len(chunk) < cutChunkBytes {
			return nil
		}
		return flush()
	})
	err = errors.Join(err, flush())
	return chunk, c.finish(err)
}
