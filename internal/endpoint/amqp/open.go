package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event/amqptype"
)

// connectionStringUser is the SASL PLAIN user whose password is a connection string, as on the Kafka port.
const connectionStringUser = "$ConnectionString"

// open exchanges protocol headers, SASL if the client wants it, and open frames.
// The JavaScript SDK uses no SASL when it is given a ready token.
func (c *conn) open() error {
	header, err := c.readHeader()
	if err == nil && header != frame.AMQPHeader {
		// For any other header too: the answer tells the client what is spoken here.
		c.say(amqptype.Encoder(frame.SASLHeader))
		if header != frame.SASLHeader {
			return fmt.Errorf("%w: it began with %q", errProtocol, header)
		}
		if err = c.authenticate(); err == nil {
			header, err = c.readHeader()
		}
	}
	if err != nil {
		return err
	}
	if c.say(amqptype.Encoder(frame.AMQPHeader)); header != frame.AMQPHeader {
		return fmt.Errorf("%w: after SASL it sent %q", errProtocol, header)
	}
	if err := c.expect(frame.CodeOpen); err != nil {
		return err
	}
	if _, err := c.anonymous(); err == nil {
		c.known.Store(true)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	peer, err := c.frame.Open()
	own := frame.Open{MaxFrameSize: frame.MaxSize, IdleTimeout: idleTimeout}
	c.out, c.opened = own.Append(c.out, fmt.Sprint("caudal-", c.server.Broker.NodeID()), maxSessions-1, c.ports.properties()), true
	c.flush()
	switch {
	case err != nil:
		return err
	case peer.MaxFrameSize < frame.MinMaxSize:
		return fmt.Errorf("%w: max-frame-size must be at least %d", errProtocol, frame.MinMaxSize)
	case peer.IdleTimeout > 0 && peer.IdleTimeout < minIdleTimeout:
		return fmt.Errorf("%w: idle-time-out must be at least %s", errNotAllowed, minIdleTimeout)
	}
	peer.MaxFrameSize = min(peer.MaxFrameSize, frame.MaxSize)
	c.peer = peer
	c.ticker.Reset(c.tick())
	return nil
}

func (c *conn) readHeader() (string, error) {
	var header [len(frame.AMQPHeader)]byte
	_, err := io.ReadFull(c.in, header[:])
	return string(header[:]), err
}

func (c *conn) say(data amqptype.Encoder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = append(c.out, data...)
	c.flush()
}

func (c *conn) expect(code frame.Code) error {
	err := c.read()
	if err == nil && c.frame.Code != code {
		err = fmt.Errorf("%w: it sent performative 0x%02x in place of 0x%02x", errProtocol, c.frame.Code, code)
	}
	return err
}

// authenticate takes a credential only with PLAIN. After the other mechanisms
// the client puts tokens. The .NET SDK knows only MSSBCBS.
func (c *conn) authenticate() error {
	c.say(frame.AppendMechanisms(nil, "MSSBCBS", "PLAIN", "ANONYMOUS"))
	err := c.expect(frame.CodeInit)
	if err != nil {
		return err
	}
	switch mechanism := c.frame.Fields[0].Text(); mechanism {
	case "MSSBCBS", "ANONYMOUS":
	case "PLAIN":
		err = c.authenticatePlain()
	default:
		err = fmt.Errorf("%w: SASL mechanism %.40q is not offered", access.ErrBadCredential, mechanism)
	}
	outcome := uint8(frame.SASLOK)
	if errors.Is(err, broker.ErrUnconfirmed) {
		outcome = frame.SASLTemporary
	} else if err != nil {
		outcome = frame.SASLRefused
	}
	c.say(frame.AppendOutcome(nil, outcome))
	return err
}

// authenticatePlain follows RFC 4616. The user is a rule's name and the password its key, as on Azure.
func (c *conn) authenticatePlain() error {
	response := c.frame.Fields[1].Bytes()
	if len(response) == 0 {
		c.say(frame.AppendChallenge(nil))
		if err := c.expect(frame.CodeResponse); err != nil {
			return err
		}
		response = c.frame.Fields[0].Bytes()
	}
	_, credential, _ := bytes.Cut(response, []byte{0})
	user, password, _ := strings.Cut(string(credential), "\x00")
	login := func() (*broker.Session, error) { return c.server.Broker.LoginKey(user, password) }
	if user == connectionStringUser {
		login = func() (*broker.Session, error) { return c.server.Broker.Login(password) }
	}
	session, err := c.vet(login())
	if err == nil {
		c.known.Store(true)
		c.plain = session
	}
	return err
}
