package amqp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/memory"
)

// link is one of a session's links: to a hub, or to $cbs or $management.
type link struct {
	session *session
	address address
	// own is the server's attach, in which Receiver is the server's role.
	own frame.Attach
	// auth is replaced when the client renews its token.
	auth atomic.Pointer[broker.Session]

	// A link to a hub has a goroutine, which cancel ends, and which closes done.
	cancel context.CancelCauseFunc
	done   chan struct{}
	wake   chan struct{}

	// hub and producer are set before the server has attached.
	hub      *cluster.Topic
	producer *producer

	attached, detached bool // by the server
	forgotten          bool // by the client
	deliveryCount      uint32
	credit             uint32

	// For a link on which the server sends.
	drain     bool
	starving  bool
	interrupt context.CancelFunc // ends a wait for events
	sent      int                // bytes of a message that has begun
	sendingID uint32
	replies   [][]byte

	// For one on which it receives.
	arriving    bool
	arrivingFor time.Duration
	publishing  int
	// These two belong to the goroutine that reads.
	incoming    incoming
	publishedBy *broker.Session
}

func (l *link) isOpen() bool { return l.attached && !l.detached && !l.forgotten }

// operation is the right that a link to a hub needs.
func (l *link) operation() access.Operation {
	if l.own.Receiver {
		return access.Produce
	}
	return access.Consume
}

func (l *link) ref() broker.TopicRef { return broker.TopicRef{ID: l.hub.ID} }

// currentHub returns the link's hub as it is now, unless the link has lost its right to it.
func (l *link) currentHub() (*cluster.Topic, error) {
	t, err := l.auth.Load().KnownHub(l.operation(), l.hub.ID)
	if err == nil && l.address.group != "" {
		_, err = t.ConsumerGroup(l.address.group)
	}
	return t, err
}

// accept sends the server's attach.
func (l *link) accept() {
	if l.attached || l.forgotten {
		return
	}
	s := l.session
	s.conn.out, l.attached = l.own.Append(s.conn.out, s.channel, false), true
	s.conn.flush()
	if l.own.Receiver {
		l.grantCredit()
	}
}

// fail refuses the link, or detaches it if it is open.
func (l *link) fail(err error) {
	if !l.forgotten && !l.detached {
		explained, _ := l.session.conn.server.explain(err, l.address.entity.Path())
		l.sendDetach(true, explained)
	}
	if l.cancel != nil {
		l.cancel(err)
	}
	if errors.Is(err, broker.ErrMoved) {
		l.session.conn.close(errMoved)
	}
}

func (l *link) sendDetach(closed bool, err *frame.Error) {
	s := l.session
	if !l.attached {
		s.conn.out, l.attached = l.own.Append(s.conn.out, s.channel, true), true
	}
	s.conn.out, l.detached = frame.Detach{Handle: l.own.Handle, Closed: closed}.Append(s.conn.out, s.channel, err), true
	s.conn.flush()
}

func (s *session) detach(f *frame.Frame) error {
	detach, err := f.Detach()
	l := s.links[detach.Handle]
	if err != nil || l == nil {
		return err
	}
	s.conn.forget(l)
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if !l.detached {
		l.sendDetach(detach.Closed, nil)
	}
	return nil
}

// forget frees what links hold. It waits for their goroutines, so a client that
// has its answer finds the partition free of its owner level.
func (c *conn) forget(links ...*link) {
	c.mu.Lock()
	for _, l := range links {
		l.forgotten = true
		delete(l.session.links, l.own.Handle)
		c.links--
		for _, reply := range l.replies {
			c.queuedBytes -= len(reply)
		}
		l.replies = nil
		if l.cancel != nil {
			l.cancel(nil)
		}
	}
	c.mu.Unlock()
	for _, l := range links {
		memory.Put(l.endMessage())
		if l.done != nil {
			<-l.done
		}
	}
}

func (l *link) flow(flow frame.Flow) {
	// The Python SDK also states credit for the links on which it sends.
	if !l.own.Receiver {
		l.credit, l.drain = remaining(flow.Credit, flow.DeliveryCount, l.deliveryCount), flow.Drain
		if l.drain && l.interrupt != nil {
			l.interrupt()
		}
		signal(l.wake)
		l.sendReplies()
	}
	if flow.Echo && l.isOpen() {
		l.sendFlow()
	}
}

func (l *link) sendFlow() {
	l.session.sendFlow(frame.Flow{ForLink: true, Handle: l.own.Handle, DeliveryCount: l.deliveryCount, Credit: l.credit, Drain: l.drain})
}

func (l *link) grantCredit() {
	l.credit = senderCredit
	l.sendFlow()
}

// finishDrain uses up the credit of a link that has nothing more to send, if the client asked for that.
func (l *link) finishDrain() {
	if l.drain && l.isOpen() {
		l.deliveryCount, l.credit = l.deliveryCount+l.credit, 0
		l.sendFlow()
		l.drain = false
	}
}

// maySend reports whether the client takes another frame on this link.
func (l *link) maySend() bool {
	return l.isOpen() && l.session.window > 0 && (l.credit > 0 || l.sent > 0)
}

// sendFrame sends the next part of a message, and reports whether that was its last.
func (l *link) sendFrame(message []byte) (last bool) {
	s, c := l.session, l.session.conn
	if l.sent == 0 {
		l.sendingID = s.nextDeliveryID
		s.nextDeliveryID++
		l.deliveryCount++
		l.credit--
	}
	part := message[l.sent:min(len(message), l.sent+int(c.peer.MaxFrameSize)-frame.TransferOverhead)]
	if l.sent += len(part); l.sent == len(message) {
		l.sent, last = 0, true
	}
	c.reserve(frame.TransferOverhead + len(part))
	transfer := frame.Transfer{Handle: l.own.Handle, DeliveryID: l.sendingID, Settled: true, More: !last}
	c.out = append(transfer.Append(c.out, s.channel, len(part)), part...)
	s.nextOutgoingID++
	s.window--
	return last
}
