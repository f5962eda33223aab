package broker

import (
	"context"

	"caudal/internal/access"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// hubCalls are what Event Hubs clients ask of a partition's leader.
type hubCalls struct {
	lastEvent *peer.Method[record.Offset, partition.Position]
	producer  *peer.Method[int64, partition.ProducerState]
	claim     *peer.Method[claimCall, claimReply]
}

func (b *Broker) registerHubCalls() {
	b.hubCalls = hubCalls{
		lastEvent: peer.Register(b.router, "last-event", func(_ context.Context, p peer.Led, end record.Offset) (partition.Position, error) {
			return p.LastEvent(end)
		}),
		producer: peer.Register(b.router, "producer-state", func(ctx context.Context, p peer.Led, id int64) (partition.ProducerState, error) {
			return p.Producer(ctx, id)
		}),
		claim: peer.Register(b.router, "claim", newClaims(b.cluster).serve),
	}
}

// LastEvent finds a partition's last event before an offset. See partition.Partition.LastEvent.
func (s *Session) LastEvent(ctx context.Context, ref TopicRef, index int32, before record.Offset) (partition.Position, error) {
	t, err := s.topicWith(access.DescribeTopic, ref, index)
	if err != nil {
		return partition.Position{}, err
	}
	return s.broker.hubCalls.lastEvent.Call(ctx, t, index, before)
}

// Producer returns what a partition knows of an idempotent producer.
func (s *Session) Producer(ctx context.Context, ref TopicRef, index int32, id int64) (partition.ProducerState, error) {
	t, err := s.topicWith(access.Produce, ref, index)
	if err != nil {
		return partition.ProducerState{}, err
	}
	return s.broker.hubCalls.producer.Call(ctx, t, index, id)
}
