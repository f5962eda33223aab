package amqp

import (
	"fmt"

	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event"
	"caudal/internal/memory"
)

// delivery is what a message's first frame says of it.
type delivery struct {
	id, format uint32
	settled    bool // The client wants no answer.
}

// incoming is a message that spans frames.
type incoming struct {
	delivery
	data     []byte // nil once it is known to be too large
	size     int
	lastSize int // of the message before it, as a guess
	// throttled refuses the message, whose frames are then dropped as they come.
	throttled error
}

func (s *session) transfer(f *frame.Frame) error {
	t, err := f.Transfer()
	if err != nil {
		return err
	}
	c, l := s.conn, s.links[t.Handle]
	if l == nil || !l.own.Receiver {
		return fmt.Errorf("%w: handle %d is not a link on which it sends", errProtocol, t.Handle)
	}
	c.mu.Lock()
	s.nextIncomingID++
	// A client sends again what it has no answer to.
	first, wanted := !l.arriving, l.isOpen() && !c.stopping && !c.closed
	if l.arriving = wanted && t.More && !t.Aborted; wanted && first {
		l.arrivingFor = 0
		l.deliveryCount++
		if l.credit--; l.credit <= senderCredit/2 {
			l.grantCredit()
		}
	}
	c.mu.Unlock()

	in := &l.incoming
	if first {
		in.delivery, in.size = delivery{id: t.DeliveryID, format: t.Format}, 0
	}
	in.settled = in.settled || t.Settled
	in.size += len(f.Payload)
	if first && wanted && l.address.node == "" {
		in.throttled = l.admit(in.settled)
	}
	switch {
	case !wanted || t.Aborted:
		memory.Put(l.endMessage())
		return nil
	case in.throttled != nil:
		if !t.More {
			l.answer(in.delivery, in.throttled)
		}
		return nil
	case in.size > int(l.own.MaxMessageSize):
		if memory.Put(l.endMessage()); !t.More {
			l.answer(in.delivery, l.refuse(fmt.Errorf("%w: it has %d bytes, and the limit is %d", event.ErrTooLarge, in.size, l.own.MaxMessageSize)))
		}
		return nil
	case first && !t.More:
		return l.receive(in.delivery, f.Payload)
	}
	if err := l.assemble(f.Payload); err != nil || t.More {
		return err
	}
	in.lastSize = in.size
	err = l.receive(in.delivery, in.data)
	memory.Put(l.endMessage())
	return err
}

// admit holds the connection's reading up while the namespace is over its units. A sender
// that wants no answer is only slowed, since a refusal would lose its messages.
func (l *link) admit(settled bool) error {
	auth, c := l.auth.Load(), l.session.conn
	if settled {
		return auth.AwaitTurn(c.ctx)
	}
	return auth.Admit(c.ctx, l.hub)
}

// refuse counts a message that does not reach the broker.
func (l *link) refuse(err error) error {
	if l.address.node == "" {
		l.auth.Load().CountRefused(l.ref(), err)
	}
	return err
}

// assemble adds a frame's payload to the incoming message.
func (l *link) assemble(payload []byte) error {
	c, in := l.session.conn, &l.incoming
	if in.size > cap(in.data) {
		size := memory.Capacity(max(in.size, in.lastSize))
		more := size - cap(in.data)
		if limit := c.limit(maxAssemblingBytes, maxStrangerBytes); c.assembling+more > limit {
			return fmt.Errorf("%w: its unfinished messages may hold %d bytes", errLimit, limit)
		}
		// Requests stay outside the budget, or strangers could spend it.
		if l.address.node == "" {
			if err := c.lease.Grow(c.ctx, more); err != nil {
				return err
			}
		}
		c.assembling += more
		small := in.data
		in.data = append(memory.Get(size)[:0], small...)
		memory.Put(small)
	}
	in.data = append(in.data, payload...)
	return nil
}

// endMessage hands over the incoming message's buffer, which is no longer counted.
func (l *link) endMessage() []byte {
	c, data := l.session.conn, l.incoming.data
	l.incoming.data = nil
	c.assembling -= cap(data)
	if data != nil && l.address.node == "" {
		c.lease.Release(cap(data))
	}
	return data
}

// receive borrows a whole message.
func (l *link) receive(d delivery, message []byte) error {
	if l.address.node != "" {
		return l.request(d, message)
	}
	if err := l.publish(d, message); err != nil {
		l.answer(d, err)
	}
	return nil
}

// answer is settle for a caller without the mutex.
func (l *link) answer(d delivery, err error) {
	c := l.session.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	l.settle(d, err)
	c.flush()
}

// settle tells the client what became of a message. If that wanted no answer,
// only a detach can tell it of a loss.
func (l *link) settle(d delivery, err error) {
	c := l.session.conn
	switch {
	case l.forgotten:
	case !d.settled:
		explained, _ := c.server.explain(err, l.address.entity.Path())
		c.out = frame.AppendDisposition(c.out, l.session.channel, d.id, explained)
	case err != nil:
		l.fail(err)
	}
}
