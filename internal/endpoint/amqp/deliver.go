package amqp

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"caudal/internal/event/amqptype"
	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// deliver sends the events of one read. If the client is slow it gives up, so
// that a waiting link holds no memory, and the rest is read again later.
func (r *receiver) deliver(ctx context.Context, read *peer.Read) error {
	hub, err := r.link.currentHub()
	if err != nil {
		return err
	}
	// An event that has begun must come out the same again.
	if !r.midway {
		r.unpacker.Azure = hub.Config.AzureInterop
		if err := r.noteLast(ctx, read.Status.Stable); err != nil {
			return err
		}
	}
	if err := r.lease.Grow(ctx, memory.Capacity(read.Events.Len())); err != nil {
		return err
	}
	data := memory.Get(read.Events.Len())
	defer memory.Put(data)
	if err := read.Events.Fill(data, 0); err != nil {
		if answer, _ := r.link.lookup(ctx, peer.AskStart, 0); answer.Status.Start > r.next {
			return partition.ErrOutOfRange // Its segment was deleted under the read.
		}
		return err
	}
	giveUp := time.NewTimer(holdTimeout)
	defer giveUp.Stop()
	// Only what is sent counts, since the rest is read again.
	before, bytes := r.delivered, int64(0)
	defer func() { r.link.auth.Load().CountDelivered(hub, r.delivered-before, bytes) }()
	sieve := read.Sieve()
	for batch, err := range record.Split(data) {
		if err == nil && sieve.Passes(batch) {
			earlier := r.delivered
			err = r.deliverBatch(ctx, batch, giveUp.C)
			bytes += int64(len(batch)) * (r.delivered - earlier) / int64(max(batch.Count(), 1))
		}
		if err != nil {
			return err
		}
		r.next = max(r.next, batch.NextOffset())
	}
	return nil
}

func (r *receiver) deliverBatch(ctx context.Context, batch record.Batch, giveUp <-chan time.Time) (err error) {
	if batch.Codec() != record.None {
		if batch, err = batch.ExpandedWithin(ctx, &r.lease); err != nil {
			return err
		}
		defer r.lease.Release(cap(batch))
		defer memory.Put(batch)
	}
	for rec, err := range batch.Records() {
		switch {
		case err != nil:
			return err
		case rec.Offset < r.next || rec.Timestamp < r.notBefore:
			continue
		case r.midway && rec.Offset != r.begun:
			return fmt.Errorf("%w: event %d expired while it was being sent", errPassing, r.begun)
		}
		r.next, r.begun, r.notBefore = rec.Offset, rec.Offset, anyTime
		r.message = r.unpacker.Append(r.message[:0], &rec, amqptype.Value(r.deliveryAnnotations))
		if err := r.send(ctx, giveUp); err != nil {
			return err
		}
		r.next++
		r.delivered++
	}
	return nil
}

// send sends what is left of the message.
func (r *receiver) send(ctx context.Context, giveUp <-chan time.Time) error {
	l, c := r.link, r.link.session.conn
	for {
		done := false
		c.mu.Lock()
		for !done && l.maySend() && c.hasRoom() {
			done = l.sendFrame(r.message)
		}
		r.midway = l.sent > 0
		c.mu.Unlock()
		if done {
			return nil
		}
		if err := r.awaitClient(ctx, giveUp); err != nil {
			return err
		}
	}
}

// noteLast brings the delivery annotations up to date for a partition that ends at end.
func (r *receiver) noteLast(ctx context.Context, end record.Offset) error {
	if !r.tracksLast {
		return nil
	}
	if l := r.link; end != r.lastEnd {
		last, err := l.auth.Load().LastEvent(ctx, l.ref(), l.address.partition, end)
		if err != nil {
			return err
		}
		r.last, r.lastEnd = last, end
	}
	// The Java SDK needs all four.
	e, entries := r.deliveryAnnotations[:0].Map()
	e = appendLastEnqueued(e, r.last, amqptype.Encoder.Symbol)
	r.deliveryAnnotations = e.Symbol("runtime_info_retrieval_time_utc").Timestamp(time.Now().UnixMilli()).End(entries, 8)
	return nil
}

// appendLastEnqueued appends three entries of a map, whose keys are strings or symbols.
func appendLastEnqueued(e amqptype.Encoder, last partition.Position, key func(amqptype.Encoder, string) amqptype.Encoder) amqptype.Encoder {
	if last.Timestamp == record.NoTimestamp {
		last.Timestamp = time.Time{}.UnixMilli() // as Azure says "never"
	}
	e = key(e, "last_enqueued_sequence_number").Long(int64(last.Offset))
	e = key(e, "last_enqueued_offset").String(strconv.FormatInt(int64(last.Offset), 10))
	return key(e, "last_enqueued_time_utc").Timestamp(last.Timestamp)
}
