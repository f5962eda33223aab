package amqp

import (
	"context"
	"fmt"
	"slices"

	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event/amqptype"
	"caudal/internal/peer"
)

func (s *session) attach(f *frame.Frame) error {
	c := s.conn
	asked, err := f.Attach()
	if old := s.links[asked.Handle]; err == nil && old != nil {
		c.mu.Lock()
		detached := old.detached
		c.mu.Unlock()
		if !detached {
			return fmt.Errorf("%w: handle %d is in use", errProtocol, asked.Handle)
		}
		c.forget(old) // The client has not answered the server's detach.
	}
	switch limit := c.limit(maxLinks, maxStrangerLinks); {
	case err != nil:
		return err
	case c.links >= limit:
		return fmt.Errorf("%w: it may have %d links", errLimit, limit)
	case max(len(asked.Name), len(asked.Source.Address), len(asked.Target.Address), len(asked.Source.Filter)) > maxName:
		return fmt.Errorf("%w: a link's name, addresses and filter may each have %d bytes", errLimit, maxName)
	}
	// The frame's buffer is about to be used again.
	for _, v := range []*amqptype.Value{&asked.Source.Filter, &asked.Desired, &asked.Properties} {
		*v = slices.Clone(*v)
	}

	l := &link{session: s, wake: make(chan struct{}, 1), own: frame.Attach{
		Name: asked.Name, Handle: asked.Handle, Receiver: !asked.Receiver,
		// The Go SDK fails unless it gets the modes that it asked for.
		SenderMode: asked.SenderMode, ReceiverMode: asked.ReceiverMode,
		Source: frame.Terminus{Address: asked.Source.Address}, Target: asked.Target,
	}}
	if asked.Receiver {
		l.address, err = parseAddress(asked.Source.Address, true)
	} else {
		l.address, err = parseAddress(asked.Target.Address, false)
		l.deliveryCount = asked.InitialDeliveryCount
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	s.links[asked.Handle] = l
	c.links++
	switch {
	case err != nil:
		l.fail(err)
	case l.address.node != "":
		if l.own.Receiver {
			l.own.MaxMessageSize = maxRequestBytes
		}
		l.accept()
	default:
		// Opening may wait for a leader, which must not hold up the other links.
		ctx, cancel := context.WithCancelCause(c.ctx)
		l.cancel, l.done = cancel, make(chan struct{})
		go l.run(ctx, &asked)
	}
	return nil
}

// run opens a link to a hub and, if the client receives on it, sends events until it ends.
func (l *link) run(ctx context.Context, asked *frame.Attach) {
	defer close(l.done)
	c := l.session.conn
	opening, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	auth, hub, err := c.authorize(opening, l.address.entity, l.operation())
	if err == nil {
		err = c.enter(auth)
	}
	if err == nil {
		c.mu.Lock()
		l.hub = hub
		c.mu.Unlock()
		l.auth.CompareAndSwap(nil, auth) // unless the token has been renewed meanwhile
		if hub.CheckPartition(max(l.address.partition, 0)) != nil {
			// This node may be behind. The broker makes sure before it refuses.
			_, err = l.lookup(opening, peer.AskSize, 0)
		}
	}
	if err == nil && l.own.Receiver {
		err = l.openSender(opening, asked)
	} else if err == nil {
		err = l.serveReceiver(ctx, opening, asked)
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		l.fail(err)
	}
}
