package broker

import (
	"context"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/peer"
)

// Identity is the same for all sessions of one rule or user in one namespace.
type Identity struct {
	namespace   cluster.ID
	name, topic string
}

// Identity lets an endpoint keep state for a client across its connections.
func (s *Session) Identity() Identity {
	return Identity{s.Home().ID, s.principal.Subject(), s.principal.Topic}
}

// Fetch reads committed events, and may wait for them. Rights are checked again
// whenever it wakes. Over its namespace's units, it first waits its turn.
func (s *Session) Fetch(ctx context.Context, f *peer.Fetch) {
	s.Read(ctx, f)
	var ref TopicRef
	var topic *cluster.Topic
	for i := range f.Reads {
		if r := &f.Reads[i]; r.Events.Len() > 0 && !s.service {
			if r.Topic != ref { // A topic's partitions come together.
				ref, topic = r.Topic, s.named(r.Topic)
			}
			s.CountDelivered(topic, eventsIn(r, topic), int64(r.Events.Len()))
		}
	}
}

// eventsIn goes by offsets, since the batches stay on the disk. Compaction leaves gaps in those.
func eventsIn(r *peer.Read, topic *cluster.Topic) int64 {
	const smallCompactedEvent = 32
	events := max(int64(r.Events.End()-r.Offset), 0)
	if topic != nil && topic.Config.Compaction.Enabled {
		return min(events, int64(r.Events.Len()/smallCompactedEvent))
	}
	return events
}

// Read is Fetch for a caller that may hand over only a part, and then calls CountDelivered.
func (s *Session) Read(ctx context.Context, f *peer.Fetch) {
	t := s.tenant()
	if t != nil && t.limited.Load() {
		if err := s.awaitReading(ctx, f.Lease); err != nil {
			for i := range f.Reads {
				f.Reads[i].Got = peer.Got{Err: err}
			}
			return
		}
		if most := t.shares[cluster.Consuming].ReadBytes(); most > 0 {
			defer func(least, most int) { f.MinBytes, f.MaxBytes = least, most }(f.MinBytes, f.MaxBytes)
			f.MinBytes, f.MaxBytes = min(f.MinBytes, most), min(f.MaxBytes, most)
		}
	}
	s.broker.router.Fetch(ctx, f, (*consuming)(s), s.reach)
	for i := range f.Reads {
		if r := &f.Reads[i]; r.Err != nil && t != nil && ctx.Err() == nil {
			s.CountRefused(r.Topic, r.Err)
		}
	}
}

// awaitReading holds no memory while it waits.
func (s *Session) awaitReading(ctx context.Context, lease peer.Lease) error {
	for wait := s.Pause(cluster.Consuming); wait > 0; wait = s.Pause(cluster.Consuming) {
		if lease != nil {
			lease.Shrink(0)
		}
		if err := pause(ctx, min(wait, turnReview)); err != nil {
			return err
		}
	}
	return nil
}

// CountDelivered counts events that a client is sent, with their size as stored, and charges them.
func (s *Session) CountDelivered(topic *cluster.Topic, events, bytes int64) {
	t := s.tenant()
	if t == nil || events+bytes == 0 {
		return
	}
	m := s.topicMeter(t, topic)
	m.counts[Requests].Add(1)
	m.counts[EventsOut].Add(events)
	m.counts[BytesOut].Add(bytes)
	if s.broker.meters.traffic.ring(); t.limited.Load() {
		s.spend(t, topic, cluster.Consuming, time.Now(), events, bytes)
	}
}

// Lookup finds offsets, which takes no right to read the events.
func (s *Session) Lookup(ctx context.Context, queries []peer.Query) {
	s.broker.router.Lookup(ctx, queries, (*describing)(s), s.reach)
}

// These are a Session as the router sees it.
type (
	consuming  Session
	describing Session
)

func (s *consuming) Find(ref TopicRef, index int32) (*cluster.Topic, error) {
	return (*Session)(s).topicWith(access.Consume, ref, index)
}

func (s *describing) Find(ref TopicRef, index int32) (*cluster.Topic, error) {
	return (*Session)(s).topicWith(access.DescribeTopic, ref, index)
}
