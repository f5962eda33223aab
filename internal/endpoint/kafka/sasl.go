package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
)

// SASL PLAIN (RFC 4616) as Event Hubs uses it: a fixed user name, and a
// connection string for a password. After SaslHandshake 1 the token travels in
// SaslAuthenticate (KIP-152); after version 0, in a frame without a header.
// A failed step is answered if it can be, and then ends the connection.

const (
	plainMechanism       = "PLAIN"
	connectionStringUser = "$ConnectionString"
)

type saslState int8

const (
	saslIdle saslState = iota // before the handshake, or after the login
	awaitingAuthenticate
	awaitingBareToken
)

// requireLogin admits a request. A client that never starts SASL is anonymous,
// if the broker allows that.
func (c *client) requireLogin(key kmsg.Key) error {
	if c.session != nil || key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate {
		return nil
	}
	if c.sasl == saslIdle {
		if session, err := c.server.broker.Anonymous(); err == nil {
			c.loggedIn(session)
			return nil
		}
	}
	return fmt.Errorf("%w: %s before authentication (the client must use SASL PLAIN)", errProtocol, key.Name())
}

func (c *client) loggedIn(session *broker.Session) {
	if !c.listener.SingleEndpoint {
		session.StayHere()
	}
	c.session, c.sasl = session, saslIdle
	c.loggingIn.stop()
}

func saslHandshake(_ context.Context, c *client, req *kmsg.SASLHandshakeRequest) kmsg.Response {
	resp := kmsg.NewPtrSASLHandshakeResponse()
	resp.SupportedMechanisms = []string{plainMechanism}
	switch {
	case c.session != nil || c.sasl != saslIdle:
		resp.ErrorCode = c.failLogin(kerr.IllegalSaslState)
	case req.Mechanism != plainMechanism:
		resp.ErrorCode = c.failLogin(kerr.UnsupportedSaslMechanism)
	case req.Version == 0:
		c.sasl = awaitingBareToken
	default:
		c.sasl = awaitingAuthenticate
	}
	return resp
}

func saslAuthenticate(_ context.Context, c *client, req *kmsg.SASLAuthenticateRequest) kmsg.Response {
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	var err error = kerr.IllegalSaslState
	if c.sasl == awaitingAuthenticate {
		err = c.loginPlain(req.SASLAuthBytes)
	}
	if errors.Is(err, broker.ErrUnconfirmed) {
		c.abort(err) // clients give up at any code, and try again after a lost connection
	} else if err != nil {
		resp.ErrorCode, resp.ErrorMessage = c.failLogin(err), errorMessage(err)
	}
	return resp
}

var bareSASLToken = api{
	key: kmsg.SASLAuthenticate,
	answer: func(c *client, call *call) error {
		if err := c.loginPlain(call.body); err != nil {
			return err
		}
		return c.write(make([]byte, lengthSize)) // an empty token means success
	},
}

func (c *client) failLogin(err error) int16 {
	c.logEnd(err)
	c.stopReading()
	return errorCode(err)
}

func (c *client) loginPlain(token []byte) error {
	fields := strings.Split(string(token), "\x00")
	if len(fields) != 3 {
		return fmt.Errorf("%w: a PLAIN token has three fields", access.ErrBadCredential)
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	if user != connectionStringUser || actAs != "" && actAs != user {
		// The usual cause is a shell that expanded the name to nothing.
		return fmt.Errorf("%w: the user name must be the literal text %s, with a connection string as the password",
			access.ErrBadCredential, connectionStringUser)
	}
	session, err := c.server.broker.Login(password)
	if err != nil {
		return err
	}
	c.loggedIn(session)
	return nil
}
