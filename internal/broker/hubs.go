package broker

import (
	"context"
	"errors"
	"sync/atomic"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/event"
)

// A hub is a topic as the Event Hubs protocols, AMQP and HTTP, see it.

// hubSettings are those of a topic that is created as a hub.
var hubSettings = map[string]string{"message.timestamp.type": "LogAppendTime", "partition.key.hash": "azure"}

// Hub finds a topic for op, whatever the letter case of its name. With Dev it
// creates one that is missing, if the session has the right to.
func (s *Session) Hub(ctx context.Context, op access.Operation, name string) (*cluster.Topic, error) {
	find := func() (*cluster.Topic, error) {
		return s.knownTopic(op, TopicRef{Name: s.Spelling(name)})
	}
	t, err := confirmed(s.confirm, find)
	if errors.Is(err, cluster.ErrUnknownTopic) && s.createsOnUse(name) {
		if t, err = s.CreateHub(ctx, name, 0); errors.Is(err, cluster.ErrTopicExists) {
			return confirmed(s.confirm, find)
		}
	}
	return t, err
}

// KnownHub returns a hub as it is now, if the session may still do op on it as
// far as this node has heard. It never waits.
func (s *Session) KnownHub(op access.Operation, id cluster.ID) (*cluster.Topic, error) {
	t, err := s.knownTopic(op, TopicRef{ID: id})
	return t, audited(err)
}

// Spelling returns the name of the topic that a hub's name means, in whatever letter case.
func (s *Session) Spelling(hub string) string {
	return s.broker.cluster.View().Spelling(s.Namespace(), hub)
}

func (s *Session) createsOnUse(topic string) bool {
	return s.broker.dev && !s.broker.listedHubsOnly && s.May(access.CreateTopic, topic) && s.CheckPrimary() == nil
}

// CreateHub creates a topic that keeps time and places keys as Event Hubs does.
func (s *Session) CreateHub(ctx context.Context, name string, partitions int32) (*cluster.Topic, error) {
	return s.CreateTopic(ctx, NewTopic{Name: name, Partitions: partitions, Settings: hubSettings})
}

// MaxMessageSize is the largest message, or batch of them, that a hub takes, as
// it travels. Kafka's limit counts twelve bytes of framing, so its default gives 1 MiB.
func MaxMessageSize(t *cluster.Topic) int {
	const azuresLargest = 20 << 20
	return min(max(t.Config.MaxMessageBytes-cluster.BatchFraming, 1), azuresLargest)
}

// turns counts the events without a key. Topics share a counter only by chance.
type turns [256]atomic.Uint32

// Place picks a partition by the key or, if that is nil, the next one that has a leader.
func (b *Broker) Place(t *cluster.Topic, key []byte) (index int32) {
	switch {
	case key != nil && t.Config.AzureHash:
		return event.AzurePartition(key, len(t.Partitions))
	case key != nil:
		return event.KafkaPartition(key, len(t.Partitions))
	}
	for range t.Partitions {
		index = int32((b.turns[t.ID[0]].Add(1) - 1) % uint32(len(t.Partitions)))
		if b.cluster.Leader(t.Partitions[index]).Node != cluster.NoNode {
			break
		}
	}
	return index
}
