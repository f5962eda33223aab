package broker

import (
	"context"
	"errors"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// RevokedPublishers returns the names that a topic refuses, in lower case and in order.
func (s *Session) RevokedPublishers(topic string) ([]string, error) {
	s.refresh()
	t, err := s.topic(access.AlterTopic, TopicRef{Name: topic})
	if errors.Is(err, cluster.ErrPassive) { // It has the right, and only looks.
		t, err = s.topic(access.DescribeTopic, TopicRef{Name: topic})
	}
	if err != nil {
		return nil, err
	}
	return t.RevokedPublishers, nil
}

// RevokePublisher refuses a topic's publisher, also on open links, or admits it again.
func (s *Session) RevokePublisher(ctx context.Context, topic, name string, revoked bool) error {
	t, err := s.topic(access.AlterTopic, TopicRef{Name: topic})
	if err != nil {
		return err
	}
	what := "publisher restored"
	if revoked {
		what = "publisher revoked"
	}
	if _, err = s.broker.cluster.RevokePublisher(ctx, t, name, revoked); err == nil {
		s.audit(what, "topic", topic, "publisher", name)
	}
	return err
}
