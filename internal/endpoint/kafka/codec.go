package kafka

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/broker"
)

// Produce and the reply to Fetch bypass kmsg, which would allocate for every
// partition and copy every record. These types hide from them whether a version
// is flexible.

const noTags = 0

type decoder struct {
	kbin.Reader
	flexible bool
}

// arrayLen is 0 for null, and never more than the bytes that are left.
func (d *decoder) arrayLen() int {
	if d.flexible {
		return max(int(d.CompactArrayLen()), 0)
	}
	return max(int(d.ArrayLen()), 0)
}

// text borrows a string's bytes. Null is empty.
func (d *decoder) text() []byte {
	if d.flexible {
		return d.CompactNullableBytes()
	}
	return d.Span(max(int(d.Int16()), 0))
}

func (d *decoder) bytes() []byte {
	if d.flexible {
		return d.CompactNullableBytes()
	}
	return d.NullableBytes()
}

func (d *decoder) skipTags() {
	if !d.flexible {
		return
	}
	for n := d.Uvarint(); n > 0 && d.Ok(); n-- {
		d.Uvarint()
		d.Span(int(d.Uvarint()))
	}
}

type encoder struct {
	buf      []byte
	flexible bool
}

func (e *encoder) int16(v int16) { e.buf = kbin.AppendInt16(e.buf, v) }
func (e *encoder) int32(v int32) { e.buf = kbin.AppendInt32(e.buf, v) }
func (e *encoder) int64(v int64) { e.buf = kbin.AppendInt64(e.buf, v) }

// length starts an array or a run of bytes. Null is -1.
func (e *encoder) length(n int) {
	if e.flexible {
		e.buf = kbin.AppendUvarint(e.buf, uint32(n+1))
	} else {
		e.int32(int32(n))
	}
}

func (e *encoder) text(s *string) {
	if e.flexible {
		e.buf = kbin.AppendCompactNullableString(e.buf, s)
	} else {
		e.buf = kbin.AppendNullableString(e.buf, s)
	}
}

func (e *encoder) topic(ref broker.TopicRef, byID bool) {
	if byID {
		e.buf = kbin.AppendUuid(e.buf, ref.ID)
	} else {
		e.text(&ref.Name)
	}
}

// endStructWith ends a struct with these tagged fields, numbered from 0. It leaves out
// those that are nil, as all must be unless the version is flexible.
func (e *encoder) endStructWith(tagged ...[]byte) {
	count := len(e.buf)
	e.endStruct()
	for tag, value := range tagged {
		if value != nil {
			e.buf[count]++
			e.buf = append(kbin.AppendUvarint(append(e.buf, byte(tag)), uint32(len(value))), value...)
		}
	}
}

func (e *encoder) endStruct() {
	if e.flexible {
		e.buf = append(e.buf, noTags)
	}
}
