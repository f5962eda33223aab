// Package frame reads and writes the frames of AMQP 1.0 (part 2 of the standard,
// and part 5 for SASL), as far as a server needs them.
//
// What is read borrows from the frame's bytes. What is written has every field,
// trailing nulls included, because Azure's Python SDK finds fields by position.
package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"caudal/internal/event/amqptype"
	"caudal/internal/memory"
)

// The protocol headers that open a connection.
const (
	AMQPHeader = "AMQP\x00\x01\x00\x00"
	SASLHeader = "AMQP\x03\x01\x00\x00"
)

// Limits on frames. Package amqptype bounds their nesting.
const (
	// MaxSize is the largest frame that Read accepts, as on Azure.
	MaxSize = 64 << 10
	// MinMaxSize is the least that a peer may name as its own limit.
	MinMaxSize = 512

	headerSize = 8
)

// ErrMalformed marks bytes that are not a frame within the limits.
var ErrMalformed = errors.New("malformed frame")

// Code says what a frame is: the descriptor of its performative.
type Code byte

// The codes. A heartbeat has no performative.
const (
	Heartbeat Code = 0

	CodeOpen Code = 0x10 + iota - 1
	CodeBegin
	CodeAttach
	CodeFlow
	CodeTransfer
	CodeDisposition
	CodeDetach
	CodeEnd
	CodeClose
)

// The codes of SASL frames.
const (
	CodeMechanisms Code = 0x40 + iota
	CodeInit
	CodeChallenge
	CodeResponse
	CodeOutcome
)

var (
	amqpNames = []string{
		"amqp:open:list", "amqp:begin:list", "amqp:attach:list", "amqp:flow:list", "amqp:transfer:list",
		"amqp:disposition:list", "amqp:detach:list", "amqp:end:list", "amqp:close:list",
	}
	saslNames = []string{
		"amqp:sasl-mechanisms:list", "amqp:sasl-init:list", "amqp:sasl-challenge:list", "amqp:sasl-response:list", "amqp:sasl-outcome:list",
	}
)

// Frame is one frame that has been read.
type Frame struct {
	Channel uint16
	Code    Code
	// Fields are the performative's. Those that were left out are null.
	Fields [14]amqptype.Value
	// Payload is a transfer's part of a message.
	Payload []byte

	header [headerSize]byte
	buf    []byte
}

// Read replaces f by the next frame. It refuses a frame past MaxSize before it
// reads its body, and holds no buffer while it waits for one to begin.
func (f *Frame) Read(r io.Reader) error {
	memory.Put(f.buf)
	*f = Frame{}
	if _, err := io.ReadFull(r, f.header[:]); err != nil {
		return err
	}
	size, offset, kind := binary.BigEndian.Uint32(f.header[:]), 4*uint32(f.header[4]), f.header[5]
	switch {
	case size > MaxSize:
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrMalformed, size, MaxSize)
	case offset < headerSize || offset > size || kind > 1:
		return fmt.Errorf("%w: its header is % x", ErrMalformed, f.header)
	}
	f.Channel, f.buf = binary.BigEndian.Uint16(f.header[6:]), memory.Get(int(size-headerSize))
	if _, err := io.ReadFull(r, f.buf); err != nil || offset == size {
		return err
	}
	if kind == 1 {
		return f.parse(f.buf[offset-headerSize:], CodeMechanisms, saslNames)
	}
	return f.parse(f.buf[offset-headerSize:], CodeOpen, amqpNames)
}

func (f *Frame) parse(body []byte, first Code, names []string) error {
	performative, payload, err := amqptype.Split(body)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	descriptor, fields := performative.Described()
	index := descriptor.Uint() - uint64(first)
	if descriptor.IsText() {
		index = uint64(slices.IndexFunc(names, descriptor.Is))
	}
	if index >= uint64(len(names)) || fields.Kind() != amqptype.List {
		return fmt.Errorf("%w: it does not start with a performative", ErrMalformed)
	}
	f.Code, f.Payload = first+Code(index), payload
	fields.Fields(f.Fields[:])
	return nil
}

// Builder is a frame whose fields are being appended.
type Builder struct {
	start  int
	fields amqptype.Compound
}

// Start opens a frame. The caller appends its fields and calls Finish.
func Start(e amqptype.Encoder, channel uint16, code Code) (amqptype.Encoder, Builder) {
	b := Builder{start: len(e)}
	var kind byte
	if code >= CodeMechanisms {
		kind = 1
	}
	e = append(e, 0, 0, 0, 0, headerSize/4, kind, byte(channel>>8), byte(channel))
	e, b.fields = e.Descriptor(byte(code)).List()
	return e, b
}

// Finish closes a frame that has that many fields. payload more bytes must follow it.
func (b Builder) Finish(e amqptype.Encoder, fields, payload int) amqptype.Encoder {
	binary.BigEndian.PutUint32(e[b.start:], uint32(len(e)-b.start+payload))
	return e.End(b.fields, fields)
}

// AppendHeartbeat appends an empty frame.
func AppendHeartbeat(e amqptype.Encoder) amqptype.Encoder {
	return append(e, 0, 0, 0, headerSize, headerSize/4, 0, 0, 0)
}
