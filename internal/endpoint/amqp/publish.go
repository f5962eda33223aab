package amqp

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/memory"
	"caudal/internal/partition"
)

// batchFormat marks a message whose data sections are each a whole message.
const batchFormat = 0x80013700

// openSender opens a link on which the client sends events.
func (l *link) openSender(ctx context.Context, asked *frame.Attach) (err error) {
	var idempotent *producer
	if asked.Desired.HasSymbol(idempotentCapability) {
		if idempotent, err = l.openProducer(ctx, asked.Properties); err != nil {
			return err
		}
	}
	c := l.session.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	// Without a size, no event fits a batch of the JavaScript or Go SDK.
	l.own.MaxMessageSize = uint64(broker.MaxMessageSize(l.hub))
	if l.producer = idempotent; idempotent != nil {
		l.own.Offered, l.own.Properties = idempotent.describe()
	}
	l.accept()
	return nil
}

// publication is a message on its way into a partition, as one batch.
type publication struct {
	partition.Append
	link     *link
	delivery delivery
	charged  int
}

// publish starts to append a message. It runs on the goroutine that reads, which
// keeps a link's messages in order. Unless it fails, the writer settles the message.
func (l *link) publish(d delivery, message []byte) error {
	c := l.session.conn
	hub, err := l.currentHub()
	if err != nil {
		return l.refuse(err)
	}
	if limit := broker.MaxMessageSize(hub); len(message) > limit {
		return l.refuse(fmt.Errorf("%w: it has %d bytes, and the limit is now %d", event.ErrTooLarge, len(message), limit))
	}
	p := &publication{link: l, delivery: d, charged: memory.Capacity(event.Room(len(message)))}
	if err := c.lease.Grow(c.ctx, p.charged); err != nil {
		return err
	}
	if err = p.start(hub, message); err != nil {
		c.lease.Release(p.charged)
	}
	return err
}

func (p *publication) start(hub *cluster.Topic, message []byte) error {
	l, c := p.link, p.link.session.conn
	batcher := event.NewBatcher(hub.Config.AzureInterop, len(message), broker.MaxMessageSize(hub), time.Now().UnixMilli())
	first, key, err := l.pack(batcher, p.delivery.format, message)
	if err != nil {
		return l.refuse(err)
	}
	p.Batch, p.Append.Done = batcher.Batch(), p
	if l.producer != nil {
		if err := l.producer.stamp(p.Batch, first); err != nil {
			return l.refuse(err)
		}
	}
	if more := cap(p.Batch) - p.charged; more > 0 {
		if err := c.lease.Grow(c.ctx, more); err != nil {
			return err
		}
		p.charged += more
	}
	index := l.address.partition
	if index == anyPartition {
		index = c.server.Broker.Place(hub, key)
	}
	auth := l.auth.Load()
	if l.publishedBy != nil && l.publishedBy != auth {
		// A token was renewed, and only the appends of one broker session keep their order.
		c.await(func() bool { return c.publishing == 0 })
	}
	l.publishedBy = auth
	l.countPublishing(1, p.charged)
	if err = auth.Publish(l.ref(), index, &p.Append); err != nil {
		l.countPublishing(-1, -p.charged)
	}
	return err
}

func (l *link) countPublishing(messages, bytes int) {
	c := l.session.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	l.publishing += messages
	c.publishing += messages
	c.publishingBytes += bytes
}

// pack adds a message's events to a batch. It returns the first
// one's annotations, and the key that places them all.
func (l *link) pack(batcher *event.Batcher, format uint32, message []byte) (first amqptype.Value, key []byte, err error) {
	outer, err := event.Parse(message)
	if err != nil {
		return nil, nil, err
	}
	if key, err = l.keyOf(&outer); err != nil {
		return nil, nil, err
	}
	switch {
	case format == 0:
		return outer.Annotations, key, batcher.Add(&outer, key)
	case format != batchFormat:
		return nil, nil, fmt.Errorf("%w: there is no message format 0x%x", event.ErrInvalid, format)
	case outer.BodyKind != event.SectionData:
		return nil, nil, fmt.Errorf("%w: a batch needs a data section for each of one or more events", event.ErrInvalid)
	}
	batchKey := key
	for i, body := 0, outer.Body; len(body) > 0; i++ {
		var data amqptype.Value
		data, body = event.NextBody(body)
		inner, err := event.Parse(data.Bytes())
		var own []byte
		if err == nil {
			own, err = l.keyOf(&inner)
		}
		if err == nil {
			err = batcher.Add(&inner, batchKey)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("event %d of the batch: %w", i, err)
		}
		if i == 0 {
			if first = inner.Annotations; key == nil {
				key = own
			}
		}
	}
	return first, key, nil
}

// keyOf holds a publisher to its name, since its token may open no other.
func (l *link) keyOf(m *event.Message) ([]byte, error) {
	key, err := m.Key()
	if err != nil || l.address.publisher == "" {
		return key, err
	}
	name := []byte(l.address.publisher)
	if key != nil && !bytes.Equal(key, name) {
		return nil, fmt.Errorf("%w: a publisher's partition key is its name", event.ErrInvalid)
	}
	return name, nil
}

// Done is called by the partition. It frees the memory at once, since the client
// can put the answer off for as long as it does not read.
func (p *publication) Done() {
	c := p.link.session.conn
	if p.Err == nil {
		memory.Put(p.Batch)
	}
	p.Batch = nil
	c.lease.Release(p.charged)
	c.finished <- p
	c.flush()
}
