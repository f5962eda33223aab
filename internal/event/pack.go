package event

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"caudal/internal/event/amqptype"
	"caudal/internal/record"
)

// Limits on events.
const (
	// MaxKey is the length of the longest partition key. A batch's key is stored with each of its events.
	MaxKey = 4 << 10
	// MaxProperties is how many application properties an event may have.
	MaxProperties = record.MaxHeaders - 2
)

// ErrTooLarge marks a message, or the batch that it would become, that is past a limit.
var ErrTooLarge = errors.New("the message is too large")

// Packer turns messages into records. Its buffers are reused, so it serves one goroutine.
type Packer struct {
	// Azure gives the mapping of the topic setting interop=azure.
	Azure bool

	headers []record.Header
	text    []byte // of the headers
	joined  []byte // of several data sections
	extras  amqptype.Encoder
}

// Pack returns the record for a message, with no timestamp. It is borrowed from
// the message and from p until the next call. batchKey, unless nil, is the key
// of a message that names none.
func (p *Packer) Pack(m *Message, batchKey []byte) (r record.Record, err error) {
	if r.Key, err = m.Key(); err != nil {
		return r, err
	}
	if r.Key == nil {
		r.Key = batchKey
	}
	if len(r.Key) > MaxKey {
		return r, fmt.Errorf("%w: its partition key is longer than %d bytes", ErrInvalid, MaxKey)
	}
	p.headers, p.text, p.extras = p.headers[:0], p.text[:0], append(p.extras[:0], extrasVersion)
	p.keepUnlessEmpty(tagHeader, m.Header)
	// Most events have neither map, and walking one allocates.
	if len(m.Annotations.Items()) > 0 {
		p.keepAnnotations(m.Annotations)
	}
	p.keepUnlessEmpty(tagProperties, m.Properties)
	shadowed := false
	if len(m.Application.Items()) > 0 {
		if shadowed, err = p.packProperties(m.Application); err != nil {
			return r, err
		}
	}
	r.Value = p.packBody(m)
	p.keepUnlessEmpty(tagFooter, m.Footer)

	if p.Azure && r.Key != nil && utf8.Valid(r.Key) {
		start := len(p.text)
		p.text = amqptype.Encoder(p.text).StringBytes(r.Key)
		p.headers, r.Key = append(p.headers, record.Header{Key: PartitionKey, Value: p.text[start:]}), nil
	}
	if len(p.extras) > 1 || shadowed {
		p.headers = append(p.headers, record.Header{Key: ReservedHeader, Value: p.extras})
	}
	r.Headers = p.headers
	return r, nil
}

// keepUnlessEmpty drops a section that says nothing, as several SDKs send with every event.
func (p *Packer) keepUnlessEmpty(tag byte, section amqptype.Value) {
	for item, rest := amqptype.Next(section.Items()); item != nil; item, rest = amqptype.Next(rest) {
		if item.Kind() != amqptype.Null {
			p.extras = append(p.extras, tag).Value(section)
			return
		}
	}
}

// keepMap stores the entries that fill appends and counts, unless there are none.
func (p *Packer) keepMap(tag byte, fill func() (entries int)) {
	start := len(p.extras)
	var kept amqptype.Compound
	p.extras, kept = append(p.extras, tag).Map()
	if entries := fill(); entries > 0 {
		p.extras = p.extras.End(kept, 2*entries)
	} else {
		p.extras = p.extras[:start]
	}
}

func (p *Packer) keepAnnotations(annotations amqptype.Value) {
	p.keepMap(tagAnnotations, func() (entries int) {
		for key, value := range annotations.Entries() {
			if !isServers(key) {
				p.extras = p.extras.Value(key).Value(value)
				entries++
			}
		}
		return entries
	})
}

// packProperties reports whether a property has the reserved header's name. Only
// a real reserved header after it keeps it from being taken for one.
func (p *Packer) packProperties(properties amqptype.Value) (shadowed bool, err error) {
	p.keepMap(tagTypes, func() (entries int) {
		for key, value := range properties.Entries() {
			if !key.IsText() || len(p.headers) == MaxProperties {
				err = fmt.Errorf("%w: it may have %d application properties, each named by a string", ErrInvalid, MaxProperties)
				break
			}
			h := record.Header{Key: key.Text(), Value: p.headerValue(value)}
			p.headers, shadowed = append(p.headers, h), shadowed || h.Key == ReservedHeader
			switch {
			case p.Azure && h.Key != PartitionKey && value.Kind() == amqptype.String || !p.Azure && isPlain(value):
				continue
			case p.Azure:
				p.extras = p.extras.Value(key).Null() // It tells the property from the key, and from a Kafka client's bytes.
			case value.Kind() == amqptype.Binary:
				p.extras = p.extras.Value(key).Binary(nil)
			default:
				p.extras = p.extras.Value(key).Value(value)
			}
			entries++
		}
		return entries
	})
	return shadowed, err
}

func (p *Packer) headerValue(v amqptype.Value) []byte {
	switch {
	case p.Azure:
		return v
	case v.Kind() == amqptype.Null || v.Kind() == amqptype.Binary || v.IsText():
		return v.Bytes()
	}
	// Not nil even if the text is empty, since nil is null.
	start := len(p.text)
	p.text = AppendText(append(p.text, 0), v)
	return p.text[start+1:]
}

func (p *Packer) packBody(m *Message) []byte {
	first, rest := NextBody(m.Body)
	form, value := byte(bodyEncoded), m.Body
	switch {
	case m.BodyKind == SectionData && len(rest) == 0:
		return first.Bytes()
	case m.BodyKind == SectionData || m.BodyKind == 0:
		return p.joinData(m.Body)
	case m.BodyKind == SectionSequence:
	case first.Kind() == amqptype.String:
		form, value = bodyString, first.Bytes()
	case first.Kind() == amqptype.Binary:
		form, value = bodyBinary, first.Bytes()
	case first.Kind() == amqptype.Null:
		form, value = bodyNull, nil
	}
	p.extras = append(p.extras, tagBody).Ubyte(form)
	return value
}

func (p *Packer) joinData(body []byte) []byte {
	var lengths amqptype.Compound
	p.extras, lengths = append(p.extras, tagBody).List()
	p.joined = append(p.joined[:0], 0)
	count := 0
	for ; len(body) > 0; count++ {
		var data amqptype.Value
		data, body = NextBody(body)
		p.extras, p.joined = p.extras.Uint(uint32(len(data.Bytes()))), append(p.joined, data.Bytes()...)
	}
	if p.extras = p.extras.End(lengths, count); count == 0 {
		return nil
	}
	return p.joined[1:]
}
