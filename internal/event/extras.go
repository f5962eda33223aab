package event

import (
	"unicode/utf8"

	"caudal/internal/event/amqptype"
)

// ReservedHeader holds all of a message that the rest of its record cannot.
const ReservedHeader = "caudal.amqp"

// The reserved header is a version byte and then pairs of a tag byte and an AMQP value.
const extrasVersion = 1

// The tags, in the order in which they are stored.
const (
	tagHeader = iota + 1
	tagAnnotations
	tagProperties
	tagTypes
	tagBody
	tagFooter
)

// Under tagBody, a list gives the length of each data section, and a number one of these.
const (
	bodyString  = iota + 1 // the record's value is the text of a string
	bodyBinary             // it is the bytes of a binary
	bodyNull               // it is null, as the amqp-value was
	bodyEncoded            // it is the body's sections, encoded
)

// extras is the content of a reserved header, by tag.
type extras [tagFooter + 1]amqptype.Value

var extraKinds = [...]amqptype.Kind{
	tagHeader: amqptype.List, tagAnnotations: amqptype.Map, tagProperties: amqptype.List,
	tagTypes: amqptype.Map, tagFooter: amqptype.Map,
}

// parse reports whether header is well formed and describes a record with this value.
func (x *extras) parse(header, value []byte) bool {
	if len(header) == 0 || header[0] != extrasVersion {
		return false
	}
	for rest, last := header[1:], byte(0); len(rest) > 0; {
		tag := rest[0]
		if tag <= last || tag > tagFooter {
			return false
		}
		var err error
		if x[tag], rest, err = amqptype.Split(rest[1:]); err != nil || tag != tagBody && x[tag].Kind() != extraKinds[tag] {
			return false
		}
		last = tag
	}
	return x[tagBody] == nil || describesBody(x[tagBody], value)
}

func describesBody(form amqptype.Value, value []byte) bool {
	if form.Kind() == amqptype.List {
		left := uint64(len(value))
		for length, rest := amqptype.Next(form.Items()); length != nil; length, rest = amqptype.Next(rest) {
			if length.Kind() != amqptype.Unsigned || length.Uint() > left {
				return false
			}
			left -= length.Uint()
		}
		return left == 0
	}
	switch form.Uint() {
	case bodyString:
		return utf8.Valid(value)
	case bodyBinary:
		return true
	case bodyNull:
		return value == nil
	case bodyEncoded:
		m, err := Parse(value)
		return err == nil && len(m.Body) == len(value)
	}
	return false
}

// appendBody appends the body sections that a form, which describes value, stands for.
func appendBody(e amqptype.Encoder, form amqptype.Value, value []byte) amqptype.Encoder {
	switch {
	case form == nil:
		return e.Descriptor(SectionData).Binary(value)
	case form.Kind() == amqptype.List:
		for length, rest := amqptype.Next(form.Items()); length != nil; length, rest = amqptype.Next(rest) {
			e, value = e.Descriptor(SectionData).Binary(value[:length.Uint()]), value[length.Uint():]
		}
		return e
	case form.Uint() == bodyString:
		return e.Descriptor(SectionValue).StringBytes(value)
	case form.Uint() == bodyBinary:
		return e.Descriptor(SectionValue).Binary(value)
	case form.Uint() == bodyNull:
		return e.Descriptor(SectionValue).Null()
	}
	return append(e, value...)
}
