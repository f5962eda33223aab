package amqp

import (
	"sync"
	"time"

	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event/amqptype"
	"caudal/internal/memory"
)

// output is what a connection has yet to write. Whoever holds the mutex appends
// frames to out, so their order there is their order on the wire.
type output struct {
	out  amqptype.Encoder
	wake chan struct{}
	// closedAt is where out ends for good, once closed.
	closed   bool
	closedAt int
	// starved are the links that wait for room in out or in their session's window.
	starved []*link

	// finished has room for all that are publishing, so that a partition never waits for it.
	finished        chan *publication
	publishing      int
	publishingBytes int
	// progress is signalled when out or publishing shrinks, and on abort.
	progress sync.Cond
}

// flush has the writer take out. It needs no mutex.
func (o *output) flush() { signal(o.wake) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// hasRoom reports whether a frame of events may be added.
func (o *output) hasRoom() bool { return len(o.out) <= outputBytes-frame.MaxSize && !o.closed }

// reserve makes out large enough for n more bytes, with one move at most.
func (o *output) reserve(n int) {
	if len(o.out)+n > cap(o.out) {
		small := o.out
		o.out = append(memory.Get(max(outputBytes, len(small)+n))[:0], small...)
		memory.Put(small)
	}
}

func (o *output) wakeStarved() {
	for _, l := range o.starved {
		l.starving = false
		signal(l.wake)
	}
	clear(o.starved)
	o.starved = o.starved[:0]
}

// close ends the output, with a close frame if the connection has opened. The
// socket stays for a moment, or the client could lose the frame to a reset.
func (c *conn) close(err error) {
	if c.closed {
		return
	}
	if c.opened && (err == nil || isExpected(err)) {
		explained, _ := c.server.explain(err, "")
		c.out = frame.AppendClose(c.out, explained)
	}
	c.closed, c.closedAt = true, len(c.out)
	c.flush()
	time.AfterFunc(closeTimeout, func() { c.abort(err) })
}

// isExpected tells the server's own reasons from a socket that has failed.
func isExpected(err error) bool {
	condition, _ := classify(err)
	return condition != conditionInternal
}

// write runs until the output is closed or the socket fails.
func (c *conn) write() {
	for last := false; !last; {
		select {
		case <-c.wake:
		case <-c.ctx.Done():
			return
		}
		var data []byte
		if data, last = c.take(); len(data) == 0 {
			continue
		}
		c.writing.begin()
		_, err := c.socket.Write(data)
		c.writing.end()
		if err != nil {
			c.abort(err)
			return
		}
		memory.Put(data)
	}
}

// take hands over all that is to be written.
func (c *conn) take() (data []byte, last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range len(c.finished) {
		p := <-c.finished
		c.publishing--
		p.link.publishing--
		c.publishingBytes -= p.charged
		p.link.settle(p.delivery, p.Err)
	}
	if c.stopping && c.publishing == 0 {
		c.close(errStopping)
	}
	if len(c.out) > 0 {
		data, c.out = c.out, memory.Get(inputBytes)[:0]
	}
	if c.closed {
		data = data[:c.closedAt]
	}
	c.wakeStarved()
	c.progress.Broadcast()
	return data, c.closed
}
