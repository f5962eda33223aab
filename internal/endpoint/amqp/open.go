package amqp

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event/amqptype"
)

// open exchanges protocol headers, SASL if the client wants it, and open frames.
// The JavaScript SDK uses no SASL when it is given a ready token.
func (c *conn) open() error {
	header, err := c.readHeader()
	c.door = c.arrival() // TLS has shaken hands by now.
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
	peer, err := c.frame.Open()
	if c.door = c.door.Naming(peer.Hostname); c.origin == trusted && c.server.Broker.AdmitsAnonymous() {
		c.known.Store(true)
	}
	if err == nil && c.plain != nil {
		err = c.door.Agrees(c.plain)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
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
	c.reading.begin()
	defer c.reading.end()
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

// authenticate takes a credential with PLAIN, or a certificate with EXTERNAL. After the
// other mechanisms the client puts tokens. The .NET SDK knows only MSSBCBS.
func (c *conn) authenticate() error {
	offered := []string{"MSSBCBS", "PLAIN", "ANONYMOUS"}
	if c.door.Certified() { // Some clients choose it whenever it is offered.
		offered = append(offered, "EXTERNAL")
	}
	c.say(frame.AppendMechanisms(nil, offered...))
	err := c.expect(frame.CodeInit)
	if err != nil {
		return err
	}
	c.door = c.door.Naming(c.frame.Fields[2].Text())
	switch mechanism := c.frame.Fields[0].Text(); {
	case !slices.Contains(offered, mechanism):
		err = c.door.Refuse(fmt.Errorf("%w: SASL mechanism %.40q is not offered", access.ErrBadCredential, mechanism))
	case mechanism == "PLAIN":
		err = c.authenticatePlain()
	}
	outcome := uint8(frame.SASLOK)
	if broker.Passing(err) {
		outcome = frame.SASLTemporary
	} else if err != nil {
		outcome = frame.SASLRefused
	}
	c.say(frame.AppendOutcome(nil, outcome))
	return err
}

// authenticatePlain follows RFC 4616. On Azure the user is a rule's name, and the password its key.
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
	if user == "" {
		return c.door.Refuse(fmt.Errorf("%w: PLAIN needs a user", access.ErrBadCredential))
	}
	var err error
	c.plain, err = c.logIn(c.door, access.Credential{User: user, Password: password})
	return err
}
