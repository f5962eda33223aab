package broker

import (
	"context"
	"maps"
	"slices"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// What follows is what the admin API and ARM share.

// HubSettings returns the settings that a topic gets when it is created as a hub.
func HubSettings() map[string]string { return maps.Clone(hubSettings) }

// ChangeTopic makes the changes to a topic's settings and, unless partitions is 0, gives it
// that many. Both are checked before either is made, so a refusal changes nothing.
func (s *Session) ChangeTopic(ctx context.Context, name string, partitions int32, changes []cluster.ConfigChange) (*cluster.Topic, error) {
	t, err := s.topic(access.AlterTopicSettings, TopicRef{Name: name})
	if err != nil {
		return nil, err
	}
	grows := partitions != 0 && int(partitions) != len(t.Partitions)
	if grows {
		_, err = s.GrowTopic(ctx, name, Growth{Total: partitions, DryRun: true})
	}
	if err == nil && len(changes) > 0 {
		t, err = s.AlterTopic(ctx, name, Alteration{Changes: changes})
	}
	if err == nil && grows {
		t, err = s.GrowTopic(ctx, name, Growth{Total: partitions})
	}
	return t, err
}

// Rule returns one of Rules.
func (s *Session) Rule(topic, name string) (*cluster.Rule, error) {
	s.refresh()
	rules, err := s.Rules(topic)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(rules, func(r *cluster.Rule) bool { return r.Name == name }); at >= 0 {
		return rules[at], nil
	}
	return nil, cluster.ErrUnknownRule
}

// ConnectionString gives one of a rule's keys at the first host of the rule's namespace. Without
// one it keeps the node's own address, which needs no DNS: there the key selects the namespace.
func (b *Broker) ConnectionString(node access.ConnectionString, rule *cluster.Rule, slot cluster.KeySlot) access.ConnectionString {
	if n := b.cluster.View().Namespace(rule.Namespace); n != nil && len(n.Hosts) > 0 {
		node.Host = n.Hosts[0]
	}
	node.KeyName, node.Key, node.EntityPath = rule.Name, rule.Keys[slot], rule.Topic
	return node
}

// FreshTopic is Topic, as it was last changed on any node.
func (s *Session) FreshTopic(name string) (*cluster.Topic, error) {
	s.refresh()
	return s.Topic(TopicRef{Name: name})
}

// RolesOf is Roles for one assignee, as AssignRole takes it. An ID that could be any issuer's finds them all.
func (s *Session) RolesOf(assignee string) ([]cluster.RoleAssignment, error) {
	roles, err := s.Roles()
	issuer, id, unresolved := s.broker.resolveAssignee("", assignee)
	return slices.DeleteFunc(roles, func(r cluster.RoleAssignment) bool {
		if unresolved != nil || r.Issuer == cluster.OnlyIssuer {
			return r.Assignee != assignee
		}
		return r.Issuer != issuer || r.Assignee != id
	}), err
}
