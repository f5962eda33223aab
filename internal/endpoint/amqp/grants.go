package amqp

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/socket"
)

// grants are a connection's credentials. They outlast its sessions: the Go SDK
// begins and ends one for each token.
type grants struct {
	door  broker.Door     // set before any link
	plain *broker.Session // from SASL, likewise
	// tokens is by audience, a path in lower case. It is nil until the client has
	// tried one, after which the client is no longer taken for anonymous.
	tokens map[string]grant
	// bound is the namespace of the first login, and so of all.
	bound atomic.Pointer[cluster.Namespace]
}

// grant is a token, and the host of the audience that it was put for.
type grant struct{ token, host string }

type login func() (*broker.Session, error)

func (c *conn) arrival() broker.Door {
	if ws, ok := c.socket.(webSocket); ok {
		return ws.door
	}
	return c.server.Broker.Door(c.socket.RemoteAddr().String(), socket.StateOf(c.socket))
}

// logIn also refuses a login that the connection's origin does not deserve.
func (c *conn) logIn(door broker.Door, credential access.Credential) (*broker.Session, error) {
	door = door.BoundTo(c.bound.Load())
	s, err := door.Login(credential)
	switch {
	case err != nil:
		return nil, err
	case credential == access.Credential{} && (c.origin == needsSecret || c.origin == needsToken && s.Unproven()):
		return nil, door.Refuse(fmt.Errorf("%w: a WebSocket from another host or origin needs a token", access.ErrBadCredential))
	case c.origin == needsSecret && s.Unproven():
		return nil, door.Refuse(fmt.Errorf("%w: a web page of another origin needs a real key", access.ErrBadCredential))
	}
	if !c.bound.CompareAndSwap(nil, s.Home()) { // Links log in side by side.
		if err := door.BoundTo(c.bound.Load()).Agrees(s); err != nil {
			return nil, err
		}
	}
	c.known.Store(true)
	return s, nil
}

func (c *conn) byToken(g grant, entity access.Entity) login {
	return func() (*broker.Session, error) {
		if g.token == "" {
			return nil, c.door.Refuse(fmt.Errorf("%w: the token is empty", access.ErrBadCredential))
		}
		return c.logIn(c.door.Naming(g.host).For(entity), access.Credential{Token: g.token})
	}
}

// logins lists the credentials that may open an entity, the most particular first.
func (c *conn) logins(entity access.Entity) (logins []login) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path := strings.ToLower(entity.Path()); ; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
		if g, ok := c.tokens[path]; ok {
			logins = append(logins, c.byToken(g, entity))
		}
		if path == "" {
			break
		}
	}
	switch {
	case c.plain != nil:
		return append(logins, func() (*broker.Session, error) { return c.plain, nil })
	case c.tokens == nil:
		return append(logins, func() (*broker.Session, error) { return c.logIn(c.door, access.Credential{}) })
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
	if first == nil {
		first = c.door.Refuse(fmt.Errorf("%w: no token has been put for %q", access.ErrNoCredential, entity.Path()))
	}
	return nil, nil, first
}

func (c *conn) openHub(ctx context.Context, login login, entity access.Entity, op access.Operation) (*broker.Session, *cluster.Topic, error) {
	s, err := login()
	if err != nil {
		return nil, nil, err
	}
	if a, err := parseAddress(entity.Path(), op == access.Consume); err == nil {
		s = s.Through(a.group, a.publisher)
	}
	hub, err := s.Hub(ctx, op, entity.Topic)
	return s, hub, err
}

// putToken keeps a token for links to come, and renews the right of those that it covers.
func (c *conn) putToken(audience access.Entity, g grant) error {
	// A missing hub is left for the attach to tell of, where the Python SDK passes the reason on.
	_, err := c.byToken(g, audience)()
	path := strings.ToLower(audience.Path())
	c.mu.Lock()
	if c.tokens == nil {
		c.tokens = map[string]grant{}
	}
	_, renewal := c.tokens[path]
	if err == nil && !renewal && len(c.tokens) >= maxTokens {
		err = fmt.Errorf("%w: it may hold %d tokens", errLimit, maxTokens)
	}
	if err == nil {
		c.tokens[path] = g
	}
	c.mu.Unlock()
	if err == nil {
		c.renew(audience, g)
	}
	return err
}

func (c *conn) renew(audience access.Entity, g grant) {
	for _, s := range c.sessions {
		for _, l := range s.links {
			if l.done == nil || !audience.Covers(l.address.entity) {
				continue
			}
			auth, err := c.byToken(g, l.address.entity)()
			if err != nil {
				continue
			}
			// A token without the link's right may be meant for another link.
			if auth = auth.Through(l.address.group, l.address.publisher); auth.May(l.operation(), auth.Spelling(l.address.entity.Topic)) {
				l.auth.Store(auth)
			}
		}
	}
}
