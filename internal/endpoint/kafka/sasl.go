package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// SASL PLAIN (RFC 4616) as Event Hubs uses it, with a fixed user name and a
// connection string for a password, and SCRAM (RFC 5802) as Kafka does. After
// SaslHandshake 1 the tokens travel in SaslAuthenticate (KIP-152); after version
// 0, in frames without a header.
// A failed step is answered if it can be, and then ends the connection.

const (
	plainMechanism       = "PLAIN"
	connectionStringUser = "$ConnectionString"
)

var saslMechanisms = []string{
	0:                   plainMechanism,
	cluster.ScramSHA256: cluster.ScramSHA256.String(),
	cluster.ScramSHA512: cluster.ScramSHA512.String(),
}

// A login is what the client has chosen and said so far.
type login struct {
	mechanism cluster.Mechanism // 0 for PLAIN
	scram     *broker.ScramLogin
}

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
	return fmt.Errorf("%w: %s before authentication (the client must use SASL)", errProtocol, key.Name())
}

func (c *client) loggedIn(session *broker.Session) {
	if !c.listener.SingleEndpoint {
		session.StayHere()
	}
	session.From(c.transport.RemoteAddr().String())
	c.session, c.sasl, c.login = session, saslIdle, login{}
	c.loggingIn.stop()
}

func saslHandshake(_ context.Context, c *client, req *kmsg.SASLHandshakeRequest) kmsg.Response {
	resp := kmsg.NewPtrSASLHandshakeResponse()
	resp.SupportedMechanisms = saslMechanisms
	c.login.mechanism = cluster.Mechanism(slices.Index(saslMechanisms, req.Mechanism))
	switch {
	case c.session != nil || c.sasl != saslIdle:
		resp.ErrorCode = c.failLogin(kerr.IllegalSaslState)
	case c.login.mechanism < 0:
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
		resp.SASLAuthBytes, err = c.authenticate(req.SASLAuthBytes)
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
		answer, err := c.authenticate(call.body)
		if err != nil {
			return err
		}
		return c.write(kbin.AppendBytes(nil, answer))
	},
}

func (c *client) failLogin(err error) int16 {
	c.logEnd(err)
	c.stopReading()
	return errorCode(err)
}

// authenticate takes the client's next token, and returns the server's.
func (c *client) authenticate(token []byte) (answer []byte, err error) {
	switch l := &c.login; {
	case l.mechanism == 0:
		return nil, c.loginPlain(token)
	case l.scram == nil:
		if l.scram, err = c.server.broker.BeginScram(l.mechanism, string(token)); err != nil {
			return nil, err
		}
		return []byte(l.scram.Challenge), nil
	}
	session, verifier, err := c.login.scram.Finish(string(token))
	if err != nil {
		return nil, err
	}
	c.loggedIn(session)
	return []byte(verifier), nil
}

func (c *client) loginPlain(token []byte) error {
	fields := strings.Split(string(token), "\x00")
	if len(fields) != 3 {
		return fmt.Errorf("%w: a PLAIN token has three fields", access.ErrBadCredential)
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	if user != connectionStringUser || actAs != "" && actAs != user {
		// The usual cause is a shell that expanded the name to nothing.
		return fmt.Errorf("%w: the user name must be the literal text %s, with a connection string as the password; users log in with SCRAM",
			access.ErrBadCredential, connectionStringUser)
	}
	session, err := c.server.broker.Login(password)
	if err != nil {
		return err
	}
	c.loggedIn(session)
	return nil
}
