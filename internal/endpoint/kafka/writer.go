package kafka

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/memory"
)

const (
	replyBufferBytes = 4 << 10  // grows when a reply needs more
	coalesceBytes    = 32 << 10 // replies that are ready together share a write, up to this
)

// writeReplies answers every call, in order. It goes on after the connection
// has failed, since each call must give back its memory when its appends end.
//
// It sleeps on wake and not on the queue, so that a Produce rouses it once, when
// it is durable.
func (c *client) writeReplies() {
	failed := false
	for {
		call := c.nextCall()
		if call == nil {
			return
		}
		handler := !call.isProduce()
		if handler {
			c.flush() // it may block
		}
		if !failed {
			if err := call.api.answer(c, call); err != nil {
				failed = true
				c.flush()
				c.logEnd(err)
				c.stopReading()
			}
			call.observe()
			c.endIfMoved(call)
		}
		if handler || len(c.out) >= coalesceBytes {
			c.flush()
		}
		c.recycle(call)
		if handler {
			c.handled <- struct{}{}
		}
	}
}

// endIfMoved sends a client of a pair's alias back to DNS. It gets its answers first, since
// clients take a connection that ends right after the login for a fault in their settings.
func (c *client) endIfMoved(call *call) {
	if !c.listener.alias || call.api.key == kmsg.SASLAuthenticate {
		return
	}
	if err := c.session.Moved(); err != nil {
		c.flush()
		c.logEnd(err)
		c.stopReading()
	}
}

// nextCall returns the oldest call once it is ready, or nil after the last.
func (c *client) nextCall() *call {
	var next *call
	for {
		if next == nil {
			select {
			case next = <-c.calls:
				if next == nil {
					c.flush()
					return nil
				}
			default:
			}
		}
		if next != nil && next.ready.Load() {
			return next
		}
		c.flush()
		<-c.wake
	}
}

func (c *client) reply(h header, resp kmsg.Response) {
	resp.SetVersion(h.version)
	start := c.beginReply(h)
	c.out = resp.AppendTo(c.out)
	c.endReply(start, 0)
}

// beginReply adds a reply's header to c.out, and returns where it starts.
func (c *client) beginReply(h header) int {
	if c.out == nil {
		c.out = memory.Get(replyBufferBytes)[:0]
	}
	start := len(c.out)
	c.out = kbin.AppendInt32(kbin.AppendInt32(c.out, 0), h.correlationID)
	// A client must read the header of ApiVersions before it knows any version.
	if h.flexible && h.key != kmsg.ApiVersions {
		c.out = append(c.out, noTags)
	}
	return start
}

// endReply sets the length of a reply, of which spliced bytes are not in c.out.
func (c *client) endReply(start, spliced int) {
	binary.BigEndian.PutUint32(c.out[start:], uint32(len(c.out)-start-lengthSize+spliced))
}

func (c *client) flush() {
	if c.out == nil {
		return
	}
	if err := c.write(c.out); err != nil {
		c.abort(err)
	}
	memory.Put(c.out)
	c.out = nil
}

func (c *client) write(p []byte) error {
	c.writing.start(c.server.now())
	defer c.writing.stop()
	return c.transport.Send(p)
}
