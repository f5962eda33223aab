package broker

import (
	"context"
	"slices"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// Rules returns, with their keys, a topic's own access rules. Here and in the
// other methods on rules, an empty topic stands for the namespace.
func (s *Session) Rules(topic string) ([]*cluster.Rule, error) {
	if err := s.authorize(access.ManageRules, topic); err != nil {
		return nil, err
	}
	view := s.broker.cluster.View()
	if topic != "" && view.Topic(s.Namespace(), topic) == nil {
		return nil, cluster.ErrUnknownTopic
	}
	return slices.Collect(view.Rules(s.Namespace(), topic)), nil
}

// PutRule creates a rule with new keys, or sets the rights of one that exists.
func (s *Session) PutRule(ctx context.Context, topic, name string, rights access.Right) (*cluster.Rule, error) {
	key, err := s.ruleKey(topic, name)
	if err != nil {
		return nil, err
	}
	rule, err := s.broker.cluster.PutRule(ctx, key, rights)
	if err == nil {
		s.audit("access rule set", "rule", name, "topic", topic, "rights", rule.Rights.Names())
	}
	return rule, err
}

// RenewKey replaces one of a rule's keys. The old key, and the tokens that it
// signed, open no new session.
func (s *Session) RenewKey(ctx context.Context, topic, name string, slot cluster.KeySlot) (*cluster.Rule, error) {
	key, err := s.ruleKey(topic, name)
	if err != nil {
		return nil, err
	}
	rule, err := s.broker.cluster.RenewKey(ctx, key, slot)
	if err == nil {
		s.audit("access key renewed", "rule", name, "topic", topic, "primary", slot == cluster.PrimaryKey)
	}
	return rule, err
}

// SetKey is RenewKey with a key that the caller has made.
func (s *Session) SetKey(ctx context.Context, topic, name string, slot cluster.KeySlot, secret string) (*cluster.Rule, error) {
	key, err := s.ruleKey(topic, name)
	if err != nil {
		return nil, err
	}
	rule, err := s.broker.cluster.SetKey(ctx, key, slot, secret)
	if err == nil {
		s.audit("access key set", "rule", name, "topic", topic, "primary", slot == cluster.PrimaryKey)
	}
	return rule, err
}

// DeleteRule removes a rule. Its open sessions lose their rights at once.
func (s *Session) DeleteRule(ctx context.Context, topic, name string) error {
	key, err := s.ruleKey(topic, name)
	if err != nil {
		return err
	}
	if err = s.broker.cluster.DeleteRule(ctx, key); err == nil {
		s.audit("access rule deleted", "rule", name, "topic", topic)
	}
	return err
}

func (s *Session) ruleKey(topic, name string) (cluster.RuleKey, error) {
	return cluster.RuleKey{Namespace: s.Namespace(), Topic: topic, Name: name}, s.authorizeChange(access.ManageRules, topic)
}
