// Package event maps between the events of Event Hubs, which are AMQP messages,
// and the Kafka records that Caudal stores. docs/event-hubs.md states the
// mapping, and docs/format-events.md the one header that it reserves.
//
// A message that a Packer turned into a record comes out of an Unpacker with the
// same sections, types and bytes. Any other record comes out as a valid message.
package event

import (
	"errors"
	"fmt"
	"slices"

	"caudal/internal/event/amqptype"
)

// ErrInvalid marks a message that breaks a rule of AMQP or of Event Hubs.
var ErrInvalid = errors.New("invalid event")

// The descriptors of a message's sections, in the order in which they travel (section 3.2).
const (
	SectionHeader = 0x70 + iota
	SectionDeliveryAnnotations
	SectionAnnotations
	SectionProperties
	SectionApplication
	SectionData
	SectionSequence
	SectionValue
	SectionFooter
)

var sectionNames = []string{
	"amqp:header:list", "amqp:delivery-annotations:map", "amqp:message-annotations:map", "amqp:properties:list",
	"amqp:application-properties:map", "amqp:data:binary", "amqp:amqp-sequence:list", "amqp:amqp-value:*", "amqp:footer:map",
}

// Annotations that the server reads or sets.
const (
	SequenceNumber   = "x-opt-sequence-number"
	Offset           = "x-opt-offset"
	EnqueuedTime     = "x-opt-enqueued-time"
	PartitionKey     = "x-opt-partition-key"
	KafkaKey         = "x-opt-kafka-key"
	ProducerID       = "com.microsoft:producer-id"
	ProducerEpoch    = "com.microsoft:producer-epoch"
	ProducerSequence = "com.microsoft:producer-sequence-number"
)

// isServers reports whether an annotation is never passed on as the sender wrote it.
func isServers(key amqptype.Value) bool {
	switch string(key.Bytes()) {
	case SequenceNumber, Offset, EnqueuedTime, PartitionKey, KafkaKey, ProducerID, ProducerEpoch, ProducerSequence:
		return true
	}
	return false
}

// Message is an AMQP message whose parts are borrowed from its encoding. Each is
// nil if absent. Delivery annotations concern one hop, so they are not kept.
type Message struct {
	Header, Properties               amqptype.Value // lists
	Annotations, Application, Footer amqptype.Value // maps
	// Body holds the encoded body sections, and BodyKind their descriptor.
	Body     []byte
	BodyKind byte
}

// Parse checks an encoded message. Errors match ErrInvalid.
func Parse(data []byte) (m Message, err error) {
	var seen uint16
	bodyEnd := 0
	for rest := data; len(rest) > 0; {
		start := len(data) - len(rest)
		var whole amqptype.Value
		if whole, rest, err = amqptype.Split(rest); err != nil {
			return Message{}, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		code, value := section(whole)
		if !fitsSection(code, value.Kind()) {
			return Message{}, fmt.Errorf("%w: the value at byte %d is no message section", ErrInvalid, start)
		}
		isBody := code >= SectionData && code <= SectionValue
		bit := uint16(1) << (code - SectionHeader)
		switch {
		case isBody && m.BodyKind == 0:
			m.Body, m.BodyKind, bodyEnd = whole, code, start+len(whole)
		case isBody && code == m.BodyKind && code != SectionValue && start == bodyEnd:
			m.Body, bodyEnd = data[start-len(m.Body):start+len(whole)], start+len(whole)
		case isBody || seen&bit != 0:
			return Message{}, fmt.Errorf("%w: it has a section too many, %s", ErrInvalid, sectionNames[code-SectionHeader])
		case value.Kind() != amqptype.Null:
			m.set(code, value)
		}
		seen |= bit
	}
	return m, nil
}

func (m *Message) set(code byte, value amqptype.Value) {
	switch code {
	case SectionHeader:
		m.Header = value
	case SectionAnnotations:
		m.Annotations = value
	case SectionProperties:
		m.Properties = value
	case SectionApplication:
		m.Application = value
	case SectionFooter:
		m.Footer = value
	}
}

// section gives the code 0 to a value that is no section.
func section(whole amqptype.Value) (code byte, value amqptype.Value) {
	descriptor, value := whole.Described()
	if n := descriptor.Uint(); n >= SectionHeader && n <= SectionFooter {
		return byte(n), value
	}
	if i := slices.IndexFunc(sectionNames, descriptor.Is); i >= 0 {
		return byte(SectionHeader + i), value
	}
	return 0, nil
}

func fitsSection(code byte, kind amqptype.Kind) bool {
	switch code {
	case 0:
		return false
	case SectionValue:
		return true
	case SectionData:
		return kind == amqptype.Binary || kind == amqptype.Null
	case SectionHeader, SectionProperties, SectionSequence:
		return kind == amqptype.List || kind == amqptype.Null
	}
	return kind == amqptype.Map || kind == amqptype.Null
}

// NextBody returns the value of the first of some body sections, and the other sections.
func NextBody(body []byte) (value amqptype.Value, rest []byte) {
	whole, rest := amqptype.Next(body)
	_, value = whole.Described()
	return value, rest
}

// Key returns the key that the message's annotations give it, or nil.
func (m *Message) Key() (key []byte, err error) {
	value := m.Annotations.Get(PartitionKey)
	if value.Kind() == amqptype.Null {
		value = m.Annotations.Get(KafkaKey)
	}
	if kind := value.Kind(); kind != amqptype.Null && kind != amqptype.Binary && !value.IsText() {
		return nil, fmt.Errorf("%w: its partition key is not a string", ErrInvalid)
	}
	return value.Bytes(), nil
}
