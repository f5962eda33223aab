package peer

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
)

// A stream between two nodes begins with one byte from the node that serves it.
// Then frames follow both ways:
//
//	length of the payload (4) | kind (1) | id of the request (8) | payload
//
// The streams' names carry the version of all that they hold.
const (
	appendStream = "appends/1"
	callStream   = "calls/1"

	frameHeaderSize = 13
	// maxPayload is above the largest batch and the largest reply.
	maxPayload = 128 << 20
	// streamBufferBytes lets small frames share a system call. Large ones pass by.
	streamBufferBytes = 64 << 10
)

type frameKind byte

const (
	requestFrame frameKind = 1
	cancelFrame  frameKind = 2 // the caller has given up
	replyFrame   frameKind = 3
	failureFrame frameKind = 4 // the payload is an error
)

// A frame's payload is its head and then its body, which is borrowed until written.
type frame struct {
	kind       frameKind
	id         uint64
	head, body []byte
	written    func() // unless nil, is called once the frame is written or dropped
}

func failure(id uint64, err error) frame {
	return frame{kind: failureFrame, id: id, head: encodeError(err)}
}

// readHeader leaves the payload, of size bytes, to be read.
func readHeader(in *bufio.Reader) (kind frameKind, id uint64, size int, err error) {
	header, err := in.Peek(frameHeaderSize)
	if err != nil {
		return 0, 0, 0, err
	}
	size, kind, id = int(binary.BigEndian.Uint32(header)), frameKind(header[4]), binary.BigEndian.Uint64(header[5:])
	if size > maxPayload {
		return 0, 0, 0, fmt.Errorf("%w: a frame of %d bytes", errMalformed, size)
	}
	_, err = in.Discard(frameHeaderSize)
	return kind, id, size, err
}

// readFrame hands over the payload as the frame's head.
func readFrame(in *bufio.Reader) (frame, error) {
	kind, id, size, err := readHeader(in)
	if err != nil {
		return frame{}, err
	}
	f := frame{kind: kind, id: id, head: make([]byte, size)}
	_, err = io.ReadFull(in, f.head)
	return f, err
}

// An outbox takes frames without blocking, and writes them in order. It has no
// bound of its own: each frame belongs to a request, whose memory is accounted for.
type outbox struct {
	mu     sync.Mutex
	queue  []frame
	closed bool
	wake   chan struct{}
}

func newOutbox() *outbox { return &outbox{wake: make(chan struct{}, 1)} }

func (o *outbox) put(f frame) {
	o.mu.Lock()
	closed := o.closed
	if !closed {
		o.queue = append(o.queue, f)
	}
	o.mu.Unlock()
	if closed {
		f.release()
	}
	signal(o.wake)
}

func (o *outbox) close() {
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	signal(o.wake)
}

// drain writes until the outbox is closed. A failed write closes conn, so that its reader stops.
func (o *outbox) drain(conn net.Conn) {
	out := bufio.NewWriterSize(conn, streamBufferBytes)
	var frames []frame
	for closed := false; !closed; {
		<-o.wake
		o.mu.Lock()
		frames, o.queue, closed = o.queue, frames[:0], o.closed
		o.mu.Unlock()
		for _, f := range frames {
			header := binary.BigEndian.AppendUint32(out.AvailableBuffer(), uint32(len(f.head)+len(f.body)))
			// The writer keeps its first error for Flush.
			_, _ = out.Write(binary.BigEndian.AppendUint64(append(header, byte(f.kind)), f.id))
			_, _ = out.Write(f.head)
			_, _ = out.Write(f.body)
			f.release()
		}
		clear(frames)
		if out.Flush() != nil {
			_ = conn.Close()
		}
	}
}

func (f frame) release() {
	if f.written != nil {
		f.written()
	}
}

// converse runs read beside the outbox's writer, and then ends both and conn.
func (o *outbox) converse(conn net.Conn, read func(*bufio.Reader) error) error {
	var writer sync.WaitGroup
	writer.Go(func() { o.drain(conn) })
	err := read(bufio.NewReaderSize(conn, streamBufferBytes))
	_ = conn.Close() // whatever was on its way has an unknown outcome by now
	o.close()
	writer.Wait()
	return err
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
