package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// SASL PLAIN (RFC 4616) as Event Hubs uses it, with a fixed user name and a
// connection string for a password, and SCRAM (RFC 5802) and OAUTHBEARER (RFC 7628)
// as Kafka does. After SaslHandshake 1 the tokens travel in SaslAuthenticate
// (KIP-152); after version 0, in frames without a header.
// A failed step is answered if it can be, and then ends the connection.
//
// An OAUTHBEARER client is told when its token expires, and may log in again on the same
// connection (KIP-368). If it does not, its first request after that ends the connection.
// PLAIN's clients have one fixed password, so a SAS token there ends in denials instead.

const (
	plainMechanism  = "PLAIN"
	bearerMechanism = "OAUTHBEARER"
)

var (
	scramMechanisms = map[string]cluster.Mechanism{
		cluster.ScramSHA256.String(): cluster.ScramSHA256, cluster.ScramSHA512.String(): cluster.ScramSHA512,
	}
	saslMechanisms = []string{plainMechanism, cluster.ScramSHA256.String(), cluster.ScramSHA512.String(), bearerMechanism}

	errExpired = errors.New("its credential has expired")
)

// A login is what the client has chosen and said so far.
type login struct {
	mechanism string // stays after the login, for the next
	scram     *broker.ScramLogin
}

type saslState int8

const (
	saslIdle saslState = iota // before the handshake, or after the login
	awaitingAuthenticate
	awaitingBareToken
)

func (c *client) door() broker.Door {
	return c.server.broker.Door(c.transport.RemoteAddr().String(), c.transport.TLSState())
}

// requireLogin admits a request. A client that never starts SASL is known by its
// certificate, or anonymous if the broker allows that.
func (c *client) requireLogin(key kmsg.Key) error {
	switch {
	case key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate:
		return nil
	case c.sasl != saslIdle:
		return fmt.Errorf("%w: %s in the middle of SASL", errProtocol, key.Name())
	case c.session == nil:
		if err := c.loggedIn(c.door().Login(access.Credential{})); err != nil {
			return fmt.Errorf("%w: %s before authentication (the client must use SASL): %w", errProtocol, key.Name(), err)
		}
	case !c.expires.IsZero() && !time.Now().Before(c.expires):
		return c.session.Refuse(errExpired)
	}
	return nil
}

// loggedIn takes the outcome of a login. Nothing else is in flight on the connection.
func (c *client) loggedIn(session *broker.Session, err error) error {
	if err != nil {
		return err
	}
	var expires time.Time
	if c.login.mechanism != plainMechanism {
		// A request that came in time is served to its end. Clients take a denial for final.
		expires = session.TakeExpiry()
	}
	if c.session != nil {
		if err := c.session.Renew(session); err != nil {
			return c.door().Refuse(err)
		}
	} else {
		if c.followAlias(session.Alias()); !c.listener.SingleEndpoint {
			session.StayHere()
		}
		c.session = session
	}
	c.sasl, c.login.scram, c.expires = saslIdle, nil, expires
	c.loggingIn.stop()
	return nil
}

func saslHandshake(_ context.Context, c *client, req *kmsg.SASLHandshakeRequest) kmsg.Response {
	resp := kmsg.NewPtrSASLHandshakeResponse()
	resp.SupportedMechanisms = saslMechanisms
	renews := !c.expires.IsZero() && req.Version > 0 && req.Mechanism == c.login.mechanism
	c.login.mechanism = req.Mechanism
	switch {
	case c.session != nil && !renews || c.sasl != saslIdle:
		resp.ErrorCode = c.failLogin(kerr.IllegalSaslState)
	case !slices.Contains(saslMechanisms, req.Mechanism):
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
	switch {
	case broker.Passing(err):
		c.abort(err) // clients give up at any code, and try again after a lost connection
	case errors.Is(err, access.ErrDenied): // it has no role, for which SASL has no code of its own
		c.failLogin(err)
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, errorMessage(err)
	case err != nil:
		resp.ErrorCode, resp.ErrorMessage = c.failLogin(err), errorMessage(err)
	case !c.expires.IsZero():
		// The Java client counts in nanoseconds, which a token that lasts for centuries would overflow.
		const longest = 10 * 365 * 24 * time.Hour
		resp.SessionLifetimeMillis = max(min(time.Until(c.expires), longest).Milliseconds(), 1)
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
	case l.mechanism == plainMechanism:
		return nil, c.loggedIn(loginPlain(c.door(), string(token)))
	case l.mechanism == bearerMechanism:
		return nil, c.loggedIn(loginBearer(c.door(), string(token)))
	case l.scram == nil:
		if l.scram, err = c.door().BeginScram(scramMechanisms[l.mechanism], string(token)); err != nil {
			return nil, err
		}
		return []byte(l.scram.Challenge), nil
	}
	session, verifier, err := c.login.scram.Finish(string(token))
	return []byte(verifier), c.loggedIn(session, err)
}

func loginPlain(door broker.Door, token string) (*broker.Session, error) {
	fields := strings.Split(token, "\x00")
	if len(fields) != 3 {
		return nil, door.Refuse(fmt.Errorf("%w: a PLAIN token has three fields", access.ErrBadCredential))
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	if user != access.ConnectionStringUser && !strings.HasPrefix(user, access.PartnerUser) || actAs != "" && actAs != user {
		// The usual cause is a shell that expanded the name to nothing.
		return nil, door.Refuse(fmt.Errorf("%w: the user name must be the literal text %s, with a connection string as the password; users log in with SCRAM",
			access.ErrBadCredential, access.ConnectionStringUser))
	}
	if access.IsSAS(password) {
		return door.Login(access.Credential{Token: password})
	}
	return door.Login(access.Credential{User: user, Password: password})
}

// loginBearer fails in one step, with a message, where the RFC has a challenge that says only "invalid_token".
// The extension "namespace" (KIP-342) is for a client that can name one in no other way.
func loginBearer(door broker.Door, message string) (*broker.Session, error) {
	fields := strings.Split(message, "\x01")
	var token string
	for _, field := range fields[1:] {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "auth":
			if scheme, rest, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
				token = strings.TrimSpace(rest)
			}
		case "host":
			door = door.Naming(value)
		case "namespace":
			door = door.In(value)
		}
	}
	// The header may go on to name whom to act as. Clients repeat the subject there, and the token alone counts.
	if token == "" || !strings.HasPrefix(message, "n,") && !strings.HasPrefix(message, "y,") {
		return nil, door.Refuse(fmt.Errorf("%w: the message is not OAUTHBEARER with a bearer token", access.ErrBadCredential))
	}
	return door.Login(access.Credential{Token: token})
}
