package broker

import (
	"caudal/internal/access"
	"caudal/internal/cluster"
)

// Grant lets a service go on in the session's name after its client has left.
func (s *Session) Grant() access.Grant { return s.principal.Grant() }

// Granted returns a session that is authorized, metered and audited as a client with that grant would be now.
func (b *Broker) Granted(n *cluster.Namespace, g access.Grant) *Session {
	return &Session{broker: b, principal: g.Principal(n, b.dev)}
}
