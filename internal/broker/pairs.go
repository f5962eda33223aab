package broker

import (
	"errors"
	"fmt"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/replica"
)

// ErrMoved meets a client that came by a pair's alias to the side where that should not
// lead. Its connection must end, so that it looks the name up again. It comes with replica.ErrNotLeader.
var ErrMoved = errors.New("the alias has moved")

// Alias is the pair's host name if the client came by it, and otherwise empty.
func (s *Session) Alias() string { return s.principal.Alias() }

// Partner reports whether the client is the other side of the namespace's pair.
func (s *Session) Partner() bool { return s.principal.Partner() }

// Moved returns ErrMoved or nil.
func (s *Session) Moved() error {
	if s.Alias() == "" {
		return nil
	}
	view := s.broker.cluster.View()
	switch pair := s.principal.Pair(view); {
	case pair != nil && !pair.Role.Serves():
		return fmt.Errorf("%w: %w: %s", replica.ErrNotLeader, ErrMoved, pair.Refusal().Error())
	case pair == nil:
		if n := view.NamespaceAt(s.Alias()); n == nil || n.ID != s.Home().ID {
			return fmt.Errorf("%w: %w: its pair was broken", replica.ErrNotLeader, ErrMoved)
		}
	}
	return nil
}

// checkSide refuses what only a pair's primary may do. Clients repeat a refused
// write, which takes them through a failover. A change is for its author to repeat.
func (s *Session) checkSide(op access.Operation) error {
	pair := s.principal.Pair(s.broker.cluster.View())
	if !pair.Passive() && (pair != nil || s.Alias() == "") || s.service {
		return nil
	}
	switch op {
	case access.Consume:
		return s.Moved()
	case access.Produce, access.UseGroup, access.UseTransaction:
		if err := s.Moved(); err != nil || pair == nil {
			return err
		}
		return fmt.Errorf("%w: %s", replica.ErrNotLeader, pair.Refusal().Error())
	case access.CreateTopic, access.AlterTopic, access.DeleteTopic, access.DeleteRecords, access.AlterTopicSettings, access.AbortTransaction,
		access.DeleteGroup, access.AlterGroupSettings, access.AlterClusterSettings, access.ManageUsers, access.WriteSchemas, access.ManageSchemas:
		return s.CheckPrimary()
	}
	return nil
}

// CheckPrimary reports cluster.ErrPassive unless the namespace takes changes, as far as this node has heard.
func (s *Session) CheckPrimary() error {
	if pair := s.principal.Pair(s.broker.cluster.View()); pair.Passive() && !s.service {
		return pair.Refusal()
	}
	return nil
}

// ConfirmPrimary is CheckPrimary for after a change that is not stored in the metadata.
// nil means that a planned failover will carry the change along.
func (s *Session) ConfirmPrimary() error {
	if err := s.confirmSide(); err != nil {
		return err
	}
	return s.CheckPrimary()
}

// confirmSide makes the view show a failover that began before the call, which does not wait for
// a node that is cut off. The request's own confirmation would not do: it may precede the change.
func (s *Session) confirmSide() error {
	if s.service || s.principal.Pair(s.broker.cluster.View()) == nil {
		return nil
	}
	return s.broker.sideConfirmer.confirm().err
}

// authorizeChange is for an operation that covers both looking and changing.
func (s *Session) authorizeChange(op access.Operation, resource string) error {
	if err := s.authorize(op, resource); err != nil {
		return err
	}
	_, err := confirmed(s.confirm, func() (none, error) { return none{}, s.CheckPrimary() })
	return err
}

// IsPrimary reports whether this node is sure that clients of a host can write here. A host
// of a namespace that has no pair counts, as the alias stays with the primary of a broken one.
func (b *Broker) IsPrimary(host string) bool {
	takesWrites := func() bool { n := b.NamespaceAt(host); return n != nil && !n.Pair.Passive() }
	return takesWrites() && b.confirmer.confirm().err == nil && takesWrites()
}

// PublicID is the id by which the client knows the topic with that ID.
func (s *Session) PublicID(id cluster.ID) cluster.ID {
	if t := s.broker.cluster.View().TopicByID(id); t != nil {
		return t.PublicID()
	}
	return id
}

// OwnID is the inverse of PublicID.
func (s *Session) OwnID(id cluster.ID) cluster.ID {
	if t := s.broker.cluster.View().TopicKnownAs(s.Namespace(), id); t != nil {
		return t.ID
	}
	return id
}

// AliasConnectionString is ConnectionString at the alias of the rule's namespace, or empty if that has none.
func (b *Broker) AliasConnectionString(node access.ConnectionString, rule *cluster.Rule, slot cluster.KeySlot) string {
	n := b.cluster.View().Namespace(rule.Namespace)
	if n == nil || n.Pair == nil {
		return ""
	}
	at := b.ConnectionString(node, rule, slot)
	at.Host = n.Pair.Alias
	return at.String()
}
