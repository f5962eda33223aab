package broker

import (
	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/replica"
)

// Session is what one authenticated client may do. It needs no closing.
type Session struct {
	broker    *Broker
	principal access.Principal
}

// TopicRef names a topic, by its id if Name is empty.
type TopicRef struct {
	Name string
	ID   [16]byte
}

// Namespace is the one namespace that the session sees.
func (s *Session) Namespace() string { return s.principal.Namespace }

// May reports whether the session has the right to do op on the resource.
func (s *Session) May(op access.Operation, resource string) bool {
	return s.authorize(op, resource) == nil
}

func (s *Session) authorize(op access.Operation, resource string) error {
	return access.Check(s.broker.cluster.View(), &s.principal, op, resource)
}

// topic finds a topic for op. A name is authorized before it is looked up, so
// that a client without the right cannot learn whether the topic exists.
func (s *Session) topic(op access.Operation, ref TopicRef) (*cluster.Topic, error) {
	view := s.broker.cluster.View()
	if ref.Name == "" && ref.ID != [16]byte{} {
		t := view.TopicByID(ref.ID)
		if t == nil || t.Namespace != s.Namespace() {
			return nil, cluster.ErrUnknownTopicID
		}
		if err := s.authorize(op, t.Name); err != nil {
			return nil, err
		}
		return t, nil
	}
	if err := s.authorize(op, ref.Name); err != nil {
		return nil, err
	}
	t := view.Topic(s.Namespace(), ref.Name)
	if t == nil {
		return nil, cluster.ErrUnknownTopic
	}
	return t, nil
}

// partition returns this node's copy of one of the topic's partitions.
func (s *Session) partition(t *cluster.Topic, index int32) (*partition.Partition, error) {
	if index < 0 || int(index) >= len(t.Partitions) {
		return nil, cluster.ErrUnknownPartition
	}
	p := s.broker.cluster.Partition(t.Partitions[index])
	if p == nil {
		return nil, replica.ErrNotLeader
	}
	return p, nil
}

// audit logs a change that the session has made.
func (s *Session) audit(what string, details ...any) {
	s.broker.logger.Info(what, append(details, "namespace", s.Namespace(), "by", s.principal.Name)...)
}
