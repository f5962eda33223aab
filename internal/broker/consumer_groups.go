package broker

import (
	"context"
	"errors"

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

// AnnotateConsumerGroup is PutConsumerGroup, and also sets the group's user metadata unless that is nil.
func (s *Session) AnnotateConsumerGroup(ctx context.Context, topic, name string, metadata *string) (cluster.ConsumerGroup, error) {
	if metadata == nil {
		return s.PutConsumerGroup(ctx, topic, name)
	}
	t, err := s.topic(access.AlterTopic, TopicRef{Name: topic})
	if err != nil {
		return cluster.ConsumerGroup{}, err
	}
	group, err := s.broker.cluster.AnnotateConsumerGroup(ctx, t, name, *metadata)
	if err == nil {
		s.audit("consumer group set", "topic", topic, "group", name)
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

// ConsumerGroupForUse returns the group of that name. With Dev it creates one
// that is missing, if the session has the right to.
func (s *Session) ConsumerGroupForUse(ctx context.Context, topic, name string) (cluster.ConsumerGroup, error) {
	group, err := confirmed(s.confirm, func() (cluster.ConsumerGroup, error) {
		t, err := s.knownTopic(access.Consume, TopicRef{Name: topic})
		if err != nil {
			return cluster.ConsumerGroup{}, err
		}
		return t.ConsumerGroup(name)
	})
	if errors.Is(err, cluster.ErrUnknownConsumerGroup) && s.createsOnUse(topic) {
		return s.PutConsumerGroup(ctx, topic, name)
	}
	return group, err
}
