package fault

import (
	"context"
	"errors"
	"fmt"

	"github.com/Azure/go-amqp"
	"golang.org/x/sync/errgroup"
)

// amqpSession lasts until ctx ends.
func (c *traffic) amqpSession(ctx context.Context, node int) (*amqp.Session, error) {
	socket, err := c.dial(ctx, "tcp", c.whole.amqpAddresses[node])
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	conn, err := amqp.NewConn(ctx, socket, nil)
	if err != nil {
		return nil, err
	}
	return conn.NewSession(ctx, nil)
}

func (c *traffic) amqpSender(ctx context.Context, node int) (sender, error) {
	session, err := c.amqpSession(ctx, node)
	var links [partitions]*amqp.Sender
	for p := 0; p < partitions && err == nil; p++ {
		links[p], err = session.NewSender(ctx, fmt.Sprintf("%s/Partitions/%d", topic, p), nil)
	}
	return func(ctx context.Context, id eventID) (int64, error) {
		return unknownOffset, links[id.partition()].Send(ctx, amqp.NewMessage(id.value()), nil)
	}, err
}

// receive goes on after the last event that it was given.
func (c *traffic) receive(ctx context.Context, node int) error {
	links, ctx := errgroup.WithContext(ctx)
	session, err := c.amqpSession(ctx, node)
	if err != nil {
		return err
	}
	for p, next := range c.nextOffsets(receiving) {
		links.Go(func() error {
			link, err := session.NewReceiver(ctx, fmt.Sprintf("%s/ConsumerGroups/$Default/Partitions/%d", topic, p), &amqp.ReceiverOptions{
				Credit: 1000, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(fmt.Sprintf("amqp.annotation.x-opt-offset > '%d'", next-1))},
			})
			for err == nil {
				var m *amqp.Message
				if m, err = link.Receive(ctx, nil); err == nil {
					offset, _ := m.Annotations["x-opt-sequence-number"].(int64)
					c.promise(activity{receiving, int(p)}, sightValue(m.GetData(), p, offset))
				}
			}
			if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Condition == "com.microsoft:argument-error" {
				c.fail(fmt.Errorf("the end of partition %d has %w from %d: %w", p, errWentBack, next, err))
			}
			return err
		})
	}
	return links.Wait()
}
