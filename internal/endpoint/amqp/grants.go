package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// grants are a connection's credentials. They outlast its sessions: the Go SDK
// begins and ends one for each token.
type grants struct {
	plain *broker.Session // from SASL, before any link
	// tokens is by audience, a path in lower case. It is nil until the client has
	// tried one, after which the client is no longer taken for anonymous.
	tokens map[string]string
}

type login func() (*broker.Session, error)

// vet refuses a login that the connection's origin does not deserve, and gives any other the client's address.
func (c *conn) vet(s *broker.Session, err error) (*broker.Session, error) {
	if err == nil && c.origin == needsSecret && s.Unproven() {
		return nil, fmt.Errorf("%w: a web page of another origin needs a real key", access.ErrBadCredential)
	}
	if err == nil {
		s.From(c.socket.RemoteAddr().String())
	}
	return s, err
}

func (c *conn) anonymous() (*broker.Session, error) {
	if c.origin != trusted {
		return nil, fmt.Errorf("%w: a WebSocket from another host or origin needs a token", access.ErrBadCredential)
	}
	return c.server.Broker.Anonymous()
}

func (c *conn) byToken(token string, entity access.Entity) login {
	return func() (*broker.Session, error) { return c.vet(c.server.Broker.LoginEntity(token, entity)) }
}

// logins lists the credentials that may open an entity, the most particular first.
func (c *conn) logins(entity access.Entity) (logins []login) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path := strings.ToLower(entity.Path()); ; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
		if token, ok := c.tokens[path]; ok {
			logins = append(logins, c.byToken(token, entity))
		}
		if path == "" {
			break
		}
	}
	switch {
	case c.plain != nil:
		return append(logins, func() (*broker.Session, error) { return c.plain, nil })
	case c.tokens == nil:
		return append(logins, c.anonymous)
	}
	return logins
}

// authorize finds a credential that may do op on the entity, and the entity's hub.
func (c *conn) authorize(ctx context.Context, entity access.Entity, op access.Operation) (*broker.Session, *cluster.Topic, error) {
	var first error
	for _, login := range c.logins(entity) {
		s, hub, err := c.openHub(ctx, login, entity, op)
		if err == nil {
			return s, hub, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, nil, cmp.Or(first, fmt.Errorf("%w: no token has been put for %q", access.ErrBadCredential, entity.Path()))
}

func (c *conn) openHub(ctx context.Context, login login, entity access.Entity, op access.Operation) (*broker.Session, *cluster.Topic, error) {
	s, err := login()
	if err != nil {
		return nil, nil, err
	}
	c.known.Store(true)
	hub, err := s.Hub(ctx, op, entity.Topic)
	return s, hub, err
}

// putToken keeps a token for links to come, and renews the right of those that it covers.
func (c *conn) putToken(audience access.Entity, token string) error {
	// A missing hub is left for the attach to tell of, where the Python SDK passes the reason on.
	_, err := c.byToken(token, audience)()
	if err == nil {
		c.known.Store(true)
	}
	if errors.Is(err, access.ErrBadCredential) && !strings.Contains(strings.TrimSpace(token), " ") {
		err = fmt.Errorf("%w: only shared access signatures are taken, and no Microsoft Entra tokens", access.ErrBadCredential)
	}
	path := strings.ToLower(audience.Path())
	c.mu.Lock()
	if c.tokens == nil {
		c.tokens = map[string]string{}
	}
	_, renewal := c.tokens[path]
	if err == nil && !renewal && len(c.tokens) >= maxTokens {
		err = fmt.Errorf("%w: it may hold %d tokens", errLimit, maxTokens)
	}
	if err == nil {
		c.tokens[path] = token
	}
	c.mu.Unlock()
	if err == nil {
		c.renew(audience, token)
	}
	return err
}

func (c *conn) renew(audience access.Entity, token string) {
	for _, s := range c.sessions {
		for _, l := range s.links {
			if l.done == nil || !audience.Covers(l.address.entity) {
				continue
			}
			// A token without the link's right may be meant for another link.
			if auth, err := c.byToken(token, l.address.entity)(); err == nil && auth.May(l.operation(), auth.Spelling(l.address.entity.Topic)) {
				l.auth.Store(auth)
			}
		}
	}
}
