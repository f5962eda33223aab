package broker

import (
	"errors"
	"fmt"
	"sync/atomic"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/peer"
)

// Session is what one authenticated client may do. It takes each request to the
// node that can serve it, and needs no closing.
//
// Before it refuses a name or a right, it waits until this node's metadata is
// known to be up to date. If that cannot be known, the error is ErrUnconfirmed.
type Session struct {
	broker    *Broker
	principal access.Principal
	publisher string // see Through
	service   bool   // see ServiceSession
	meter     sessionMeter
	reach     peer.Reach
	producer  peer.Producer
	confirmed atomic.Pointer[confirmation] // see Begin
}

// TopicRef names a topic, by its id if Name is empty.
type TopicRef = peer.TopicRef

// StayHere is for a client that finds leaders by itself. What another node leads
// then fails with replica.ErrNotLeader. It must come before any other use.
func (s *Session) StayHere() { s.reach = peer.HereOnly }

// Namespace is the one namespace that the session sees.
func (s *Session) Namespace() string { return s.principal.Namespace }

// May reports whether the session has the right to do op on the resource, as
// far as this node has heard.
func (s *Session) May(op access.Operation, resource string) bool {
	return access.Allows(s.broker.cluster.View(), &s.principal, op, resource)
}

// Refusal says why May would report false. It audits nothing.
func (s *Session) Refusal(op access.Operation, resource string) error {
	return access.Check(s.broker.cluster.View(), &s.principal, op, resource)
}

// Subject is who has logged in, as the audit log names them.
func (s *Session) Subject() string { return s.principal.Subject() }

// Operations has a bit for each of Kafka's ACL operations that the session may do on
// a topic, on a group or, with "", on the cluster.
func (s *Session) Operations(kind cluster.ResourceKind, name string) int32 {
	return int32(access.Permitted(s.broker.cluster.View(), &s.principal, kind, name))
}

// Authorize is for a request that needs a right beyond those of the methods that it calls.
func (s *Session) Authorize(op access.Operation, resource string) error {
	return s.authorize(op, resource)
}

// refresh brings the view up to date for a listing. While the metadata has no leader,
// an old listing is better than none.
func (s *Session) refresh() {
	if s.broker.Controller() != cluster.NoNode {
		_ = s.confirm()
	}
}

// viewFor returns a fresh view to whoever may do op.
func (s *Session) viewFor(op access.Operation, resource string) (*cluster.View, error) {
	s.refresh()
	return s.broker.cluster.View(), s.authorize(op, resource)
}

func (s *Session) check(op access.Operation, resource string) error {
	if err := s.Refusal(op, resource); err != nil {
		return &denial{err, s, resource}
	}
	if err := s.checkSide(op); err != nil || !changeOperations[op] {
		return err
	}
	return s.admitChange()
}

func (s *Session) authorize(op access.Operation, resource string) error {
	_, err := confirmed(s.confirm, func() (struct{}, error) { return struct{}{}, s.check(op, resource) })
	return err
}

// topic finds a topic for op.
func (s *Session) topic(op access.Operation, ref TopicRef) (*cluster.Topic, error) {
	return confirmed(s.confirm, func() (*cluster.Topic, error) { return s.knownTopic(op, ref) })
}

// listedTopic is topic for a listing, which leaves out in silence what the session may not see.
func (s *Session) listedTopic(ref TopicRef) (*cluster.Topic, error) {
	return confirmed(s.confirm, func() (*cluster.Topic, error) {
		t, err := s.knownTopic(access.DescribeTopic, ref)
		if d, denied := errors.AsType[*denial](err); denied {
			err = d.error
		}
		return t, err
	})
}

// topicWith finds a topic that has a partition of that index.
func (s *Session) topicWith(op access.Operation, ref TopicRef, index int32) (*cluster.Topic, error) {
	return confirmed(s.confirm, func() (*cluster.Topic, error) {
		t, err := s.knownTopic(op, ref)
		if err == nil {
			err = t.CheckPartition(index)
		}
		if err != nil {
			return nil, err
		}
		return t, nil
	})
}

// knownTopic goes by the view as it is. A name is authorized before it is looked
// up, so that a client without the right cannot learn whether the topic exists.
func (s *Session) knownTopic(op access.Operation, ref TopicRef) (*cluster.Topic, error) {
	view := s.broker.cluster.View()
	if ref.Name == "" && ref.ID != [16]byte{} {
		t := view.TopicKnownAs(s.Namespace(), ref.ID)
		if t == nil {
			return nil, cluster.ErrUnknownTopicID
		}
		if err := s.check(op, t.Name); err != nil {
			return nil, err
		}
		return s.ifEnabled(op, t)
	}
	if err := s.check(op, ref.Name); err != nil {
		return nil, err
	}
	t := view.Topic(s.Namespace(), ref.Name)
	if t == nil {
		return nil, cluster.ErrUnknownTopic
	}
	return s.ifEnabled(op, t)
}

// ifEnabled applies the topic's status, which does not stop the node's own services, and its revoked publishers.
func (s *Session) ifEnabled(op access.Operation, t *cluster.Topic) (*cluster.Topic, error) {
	if t.Config.Mirrored && changesEvents(op) {
		return nil, s.readOnly(t)
	}
	if !s.service && (op == access.Produce && t.Config.SendDisabled || op == access.Consume && t.Config.ReceiveDisabled) {
		return nil, &denial{fmt.Errorf("%w: its status is %s", access.ErrTopicDenied, t.Overrides["status"]), s, t.Name}
	}
	if op == access.Produce && s.publisher != "" && t.Revokes(s.publisher) {
		return nil, &denial{fmt.Errorf("%w: the publisher %.300q is revoked", access.ErrTopicDenied, s.publisher), s, t.Name}
	}
	return t, nil
}
