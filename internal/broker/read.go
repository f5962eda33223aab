package broker

import (
	"context"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/peer"
)

// Identity is the same for all sessions of one rule or user in one namespace.
type Identity struct{ namespace, name, topic string }

// Identity lets an endpoint keep state for a client across its connections.
func (s *Session) Identity() Identity {
	return Identity{s.principal.Namespace, s.principal.Subject(), s.principal.Topic}
}

// Fetch reads committed events, and may wait for them. Rights are checked again
// whenever it wakes.
func (s *Session) Fetch(ctx context.Context, f *peer.Fetch) {
	s.broker.router.Fetch(ctx, f, (*consuming)(s), s.reach)
}

// Lookup finds offsets, which takes no right to read the events.
func (s *Session) Lookup(ctx context.Context, queries []peer.Query) {
	s.broker.router.Lookup(ctx, queries, (*describing)(s), s.reach)
}

// These are a Session as the router sees it.
type (
	consuming  Session
	describing Session
)

func (s *consuming) Find(ref TopicRef, index int32) (*cluster.Topic, error) {
	return (*Session)(s).topicWith(access.Consume, ref, index)
}

func (s *describing) Find(ref TopicRef, index int32) (*cluster.Topic, error) {
	return (*Session)(s).topicWith(access.DescribeTopic, ref, index)
}
