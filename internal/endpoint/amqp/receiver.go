package amqp

import (
	"context"
	"errors"
	"math"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/replica"
)

const (
	ownerLevelProperty     = "com.microsoft:epoch"
	lastEnqueuedCapability = "com.microsoft:enable-receiver-runtime-metric"

	anyTime = math.MinInt64
)

// receiver sends a partition's events on a link. It belongs to the link's goroutine.
type receiver struct {
	link *link
	next record.Offset
	// notBefore holds events back until one has this time.
	notBefore int64
	// midway says that the client has a part of the event at begun.
	midway bool
	begun  record.Offset

	fetch    peer.Fetch
	lease    memory.Lease
	unpacker event.Unpacker
	message  []byte
	progress *broker.Reader
	// delivered counts the events that have been sent.
	delivered int64

	// tracksLast is for a client that wants to know the partition's last event.
	tracksLast          bool
	last                partition.Position
	lastEnd             record.Offset
	deliveryAnnotations amqptype.Encoder
}

// serveReceiver opens a link on which the client reads a partition, and serves it until ctx ends.
func (l *link) serveReceiver(ctx, opening context.Context, asked *frame.Attach) error {
	c, auth := l.session.conn, l.auth.Load()
	r := &receiver{link: l, notBefore: anyTime, lease: c.server.Budget.Lease(), tracksLast: asked.Desired.HasSymbol(lastEnqueuedCapability)}
	start, err := parsePosition(asked.Source.Filter)
	if err != nil {
		return err
	}
	if _, err := auth.ConsumerGroupForUse(opening, l.hub.Name, l.address.group); err != nil {
		return err
	}
	if err := r.seek(opening, start); err != nil {
		return err
	}
	// Last, so that a link that is refused ends no other.
	var ownerLevel *int64
	if level, ok := asked.Properties.Get(ownerLevelProperty).Int(); ok {
		ownerLevel = &level
	}
	claim, err := auth.Claim(opening, l.ref(), l.address.partition, l.address.group, ownerLevel)
	if err != nil {
		return err
	}

	c.mu.Lock()
	l.own.Source.Filter = asked.Source.Filter
	if r.tracksLast {
		l.own.Offered = amqptype.Value(amqptype.Encoder(nil).Symbols(lastEnqueuedCapability))
	}
	l.accept()
	c.mu.Unlock()

	r.progress = c.server.Broker.TrackReader(l.hub.ID, l.address.partition, l.address.group, r.next)
	defer r.progress.Leave()
	released := make(chan struct{})
	go func() {
		defer close(released)
		l.cancel(claim.Hold(ctx))
	}()
	l.cancel(r.run(ctx))
	<-released
	return context.Cause(ctx)
}

func (r *receiver) run(ctx context.Context) error {
	r.fetch = peer.Fetch{Reads: make([]peer.Read, 1), MaxBytes: readBytes, MinBytes: 1, Lease: &r.lease}
	for {
		if err := r.awaitClient(ctx, nil); err != nil {
			return err
		}
		auth := r.link.auth.Load()
		err := r.step(ctx)
		r.fetch.Reads[0], r.message, r.unpacker = peer.Read{}, nil, event.Unpacker{Azure: r.unpacker.Azure}
		r.lease.Shrink(0)
		r.progress.MoveTo(r.next)
		r.link.session.conn.flush()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, partition.ErrOutOfRange): // Retention has overtaken the reader.
			err = r.seek(ctx, position{from: int64(r.next)})
		case errors.Is(err, access.ErrDenied) && auth != r.link.auth.Load(): // The token was renewed in time.
			continue
		}
		switch {
		case err == nil, errors.Is(err, errSlowClient):
		case errors.Is(err, replica.ErrNotLeader):
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		default:
			return err
		}
	}
}

// step waits for events, and sends those that one read gives.
func (r *receiver) step(ctx context.Context) error {
	l, c := r.link, r.link.session.conn
	waiting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	c.mu.Lock()
	draining := l.drain
	if r.fetch.Wait, l.interrupt = fetchWait, interrupt; draining {
		r.fetch.Wait, l.interrupt = 0, nil
	}
	c.mu.Unlock()

	read := &r.fetch.Reads[0]
	*read = peer.Read{Topic: l.ref(), Partition: l.address.partition, Want: peer.Want{
		Offset: r.next, MaxBytes: readBytes, Epoch: record.NoEpoch, LastEpoch: record.NoEpoch,
	}}
	l.auth.Load().Read(waiting, &r.fetch)
	switch {
	case read.Err != nil && waiting.Err() != nil:
		return nil
	case read.Err != nil:
		return read.Err
	case read.Events.Len() > 0:
		return r.deliver(ctx, read)
	case draining:
		c.mu.Lock()
		defer c.mu.Unlock()
		l.finishDrain()
	}
	return nil
}

var errSlowClient = errors.New("the client takes no more for now")

// awaitClient waits until the client takes another frame. It fails with errSlowClient at giveUp.
func (r *receiver) awaitClient(ctx context.Context, giveUp <-chan time.Time) error {
	l, c := r.link, r.link.session.conn
	for {
		c.mu.Lock()
		if l.credit == 0 && l.sent == 0 {
			l.finishDrain()
		}
		ready := l.maySend() && c.hasRoom()
		if !ready && (l.credit > 0 || l.sent > 0) && !l.starving {
			c.starved, l.starving = append(c.starved, l), true
		}
		if !ready && len(c.out) > 0 {
			c.flush()
		}
		c.mu.Unlock()
		if ready {
			return context.Cause(ctx)
		}
		select {
		case <-l.wake:
		case <-giveUp:
			return errSlowClient
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
