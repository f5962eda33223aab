package kafka

import (
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
	"caudal/internal/memory"
)

const (
	lengthSize      = 4 // the prefix of every frame
	fixedHeaderSize = 8 // key, version and correlation id
)

// readRequests returns why it stopped.
func (c *client) readRequests() error {
	var leave func() // is set once the connection counts for its namespace
	defer func() {
		if leave != nil {
			leave()
		}
	}()
	handling := false
	for {
		// Reading before waiting is how a long poll learns that its client left.
		if _, err := c.in.Peek(1); err != nil {
			return err
		}
		if handling {
			<-c.handled
		}
		c.awaitUnmuted()
		if err := c.ctx.Err(); err != nil {
			return err
		}
		call := c.newCall()
		err := c.read(call)
		if err == nil && c.session != nil && leave == nil {
			leave, err = c.session.Connect()
		}
		if err != nil {
			c.recycle(call)
			return err
		}
		call.began = time.Now()
		if c.session != nil {
			c.session.Begin()
			call.meter()
		}
		handling = !call.isProduce()
		c.calls <- call
		if handling {
			call.markReady()
		} else {
			call.startAppends()
		}
	}
}

func (call *call) isProduce() bool { return call.api.key == kmsg.Produce }

// read takes one whole request off the socket, and has no effect beyond that.
func (c *client) read(call *call) error {
	c.reading.start(c.server.now())
	size, err := c.readLength()
	if err != nil {
		return err
	}
	if c.sasl == awaitingBareToken {
		call.api = &bareSASLToken
	} else if err := c.identify(call, size); err != nil {
		return err
	}
	if c.session == nil && size > maxLoginBytes {
		return fmt.Errorf("%w: %d bytes before authentication, where the limit is %d", errProtocol, size, maxLoginBytes)
	}
	if c.session != nil && call.isProduce() {
		if err := c.awaitTurn(); err != nil {
			return err
		}
	}
	if err := c.readBody(call, size); err != nil {
		return err
	}
	c.reading.stop()
	if call.api == &bareSASLToken || call.api == &futureAPIVersions {
		return nil
	}
	if err := c.decode(call); err != nil {
		return fmt.Errorf("%s version %d: %w", call.key.Name(), call.version, err)
	}
	return nil
}

func (c *client) readLength() (int, error) {
	prefix, err := c.in.Peek(lengthSize)
	if err != nil {
		return 0, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	if size < 0 || size > maxProduceBytes {
		return 0, fmt.Errorf("%w: it states a length of %d bytes (does the client use TLS on a plain port?)", errProtocol, size)
	}
	_, err = c.in.Discard(lengthSize)
	return size, err
}

// identify decides from a request's first bytes whether it is worth reading.
func (c *client) identify(call *call, size int) error {
	if size < fixedHeaderSize {
		return fmt.Errorf("%w: %d bytes are too few for a header", errProtocol, size)
	}
	fixed, err := c.in.Peek(fixedHeaderSize)
	if err != nil {
		return err
	}
	r := kbin.Reader{Src: fixed}
	call.key, call.version, call.correlationID = kmsg.Key(r.Int16()), r.Int16(), r.Int32()
	if call.api, err = c.server.apis.find(call.key, call.version); err != nil {
		return err
	}
	if limit := requestLimit(call.key); size > limit {
		return fmt.Errorf("%w: %s has %d bytes, where the limit is %d", errProtocol, call.key.Name(), size, limit)
	}
	return c.requireLogin(call.key)
}

// readBody fills call.body. A stated length is only a claim, so it gets its
// whole buffer at once only from spare memory. Otherwise the buffer grows with
// the bytes that really arrive.
func (c *client) readBody(call *call, size int) error {
	if size <= smallRequestBytes {
		return c.readSmallBody(call, size)
	}
	c.transport.ReadAhead(true)
	defer c.transport.ReadAhead(false)
	if call.chargeIfSpare(memory.Capacity(size)) {
		call.body = memory.Get(size)
		return c.fill(call.body)
	}
	call.body = memory.Get(smallRequestBytes)
	if err := c.fill(call.body); err != nil {
		return err
	}
	for have := len(call.body); have < size; have = len(call.body) {
		next := min(4*have, size)
		if err := call.charge(memory.Capacity(next) - have); err != nil {
			return err
		}
		grown := memory.Get(next)
		copy(grown, call.body)
		memory.Put(call.body)
		call.body = grown
		if err := c.fill(grown[have:]); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) readSmallBody(call *call, size int) error {
	body, err := c.in.Peek(size)
	if err != nil {
		return err
	}
	if !call.isProduce() {
		call.body = make([]byte, size) // the handler may keep it
	} else {
		if c.inFlight.Load() > 1 {
			if err := call.charge(size); err != nil {
				return err
			}
		}
		call.body = memory.Get(size)
	}
	_, err = c.in.Discard(copy(call.body, body))
	return err
}

// fill reads straight into dst, apart from what is already buffered.
func (c *client) fill(dst []byte) error {
	for len(dst) > 0 {
		c.reading.start(c.server.now())
		n, err := io.ReadFull(c.in, dst[:min(len(dst), progressBytes)])
		if err != nil {
			return err
		}
		dst = dst[n:]
	}
	return nil
}

var errMalformed = fmt.Errorf("%w: its fields do not fit its length", errProtocol)

// decode allows bytes after the last field, as Kafka does: librdkafka sends some.
func (c *client) decode(call *call) error {
	if call.isProduce() {
		call.flexible = call.version >= firstFlexibleProduce
	} else {
		call.request = call.key.Request()
		call.request.SetVersion(call.version)
		call.flexible = call.request.IsFlexible()
	}
	r := decoder{Reader: kbin.Reader{Src: call.body[fixedHeaderSize:]}, flexible: call.flexible}
	clientID := r.Span(max(int(r.Int16()), 0)) // never compact; null is -1
	r.skipTags()
	if !r.Ok() {
		return errMalformed
	}
	if string(clientID) != c.clientID {
		c.clientID = string(clientID)
	}
	if call.isProduce() {
		return call.decodeProduce(&r)
	}

	if len(call.body) > smallRequestBytes {
		return call.decodeLarge(r.Src)
	}
	if call.request.ReadFrom(r.Src) != nil {
		return errMalformed
	}
	return nil
}

func (call *call) decodeLarge(fields []byte) error {
	factor := decodeFactor
	if call.flexible {
		factor = taggedDecodeFactor
	}
	if err := call.charge(factor * len(call.body)); err != nil {
		return err
	}
	if call.request.ReadFrom(fields) != nil {
		return errMalformed
	}
	request := reflect.ValueOf(call.request).Elem()
	if hasLongTopic(request) {
		return errLongTopic
	}
	if call.flexible {
		forgetUnknownTags(request)
	}
	call.keepCharged((1 + decodeFactor) * len(call.body))
	switch request := call.request.(type) {
	case *kmsg.SyncGroupRequest:
		if len(request.GroupAssignment) > group.MaxMembers {
			return fmt.Errorf("%w: it assigns to more than %d members", errProtocol, group.MaxMembers)
		}
		call.refund() // It waits for other clients, whose requests may need the memory.
	case *kmsg.JoinGroupRequest:
		if len(request.Protocols) <= group.MaxProtocols { // or it is refused without a wait
			call.refund()
		}
	}
	return nil
}
