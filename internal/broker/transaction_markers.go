package broker

import (
	"context"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/txn"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// mark sends an ending's markers side by side. See txn.Options.
func (b *Broker) mark(ctx context.Context, e txn.Ending) (unmarked []txn.Participant, err error) {
	type outcome struct {
		participant txn.Participant
		err         error
	}
	outcomes := make(chan outcome, len(e.Participants))
	var unknown []txn.Participant
	for _, p := range e.Participants {
		done := func(err error) { outcomes <- outcome{p, err} }
		if p.IsGroup() {
			go func() { done(b.endGroupTransaction(ctx, e.ID.Namespace, p.Group, e.Marker)) }()
		} else if t := b.topicOf(p); t != nil {
			b.appendMarker(t, p.Index, e.Marker, peer.Anywhere, done)
		} else {
			unknown = append(unknown, p)
		}
	}
	for range len(e.Participants) - len(unknown) {
		select {
		case o := <-outcomes:
			if o.err != nil {
				unmarked, err = append(unmarked, o.participant), o.err
			}
		case <-ctx.Done():
			return e.Participants, ctx.Err()
		}
	}
	if len(unknown) == 0 {
		return unmarked, err
	}
	// A deleted partition needs no marker, but this node may only not have heard of it yet.
	behind := b.cluster.Sync(ctx)
	for _, p := range unknown {
		if behind != nil || b.topicOf(p) != nil {
			unmarked, err = append(unmarked, p), behind
		}
	}
	return unmarked, err
}

// topicOf is nil unless this node knows the partition.
func (b *Broker) topicOf(p txn.Participant) *cluster.Topic {
	if t := b.cluster.View().TopicByID(p.Topic); t != nil && int(p.Index) < len(t.Partitions) {
		return t
	}
	return nil
}

// appendMarker never blocks, and neither may done.
func (b *Broker) appendMarker(t *cluster.Topic, index int32, m record.Marker, reach peer.Reach, done func(error)) {
	a := &markerAppend{Append: partition.Append{Batch: m.Batch(time.Now().UnixMilli())}, done: done}
	a.Append.Done = a
	b.router.Append(new(peer.Producer), t, index, &a.Append, reach)
}

type markerAppend struct {
	partition.Append
	done func(error)
}

func (a *markerAppend) Done() { a.done(a.Err) }
