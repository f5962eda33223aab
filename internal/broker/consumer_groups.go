package broker

import (
	"context"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// PutConsumerGroup returns a topic's Event Hubs consumer group, which it creates if it is missing.
func (s *Session) PutConsumerGroup(ctx context.Context, topic, name string) (cluster.ConsumerGroup, error) {
	t, err := s.topic(access.AlterTopic, TopicRef{Name: topic})
	if err != nil {
		return cluster.ConsumerGroup{}, err
	}
	if group, err := t.ConsumerGroup(name); err == nil {
		return group, nil
	}
	group, err := s.broker.cluster.PutConsumerGroup(ctx, t, name)
	if err == nil {
		s.audit("consumer group created", "topic", topic, "group", name)
	}
	return group, err
}

// DeleteConsumerGroup removes a topic's Event Hubs consumer group, which ends its readers.
func (s *Session) DeleteConsumerGroup(ctx context.Context, topic, name string) error {
	t, err := s.topic(access.AlterTopic, TopicRef{Name: topic})
	if err != nil {
		return err
	}
	if err = s.broker.cluster.DeleteConsumerGroup(ctx, t, name); err == nil {
		s.audit("consumer group deleted", "topic", topic, "group", name)
	}
	return err
}
