package format

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"caudal/internal/event"
	"caudal/internal/record"
)

// Part is an event's key or its value.
type Part string

// The parts.
const (
	KeyPart   Part = "key"
	ValuePart Part = "value"
)

// Of is that part of a record.
func (p Part) Of(r *record.Record) []byte {
	if p == KeyPart {
		return r.Key
	}
	return r.Value
}

// UUID is Confluent's GUID of a schema, or Azure's id of a version.
type UUID [16]byte

// ParseUUID takes 32 hex digits, with or without dashes.
func ParseUUID(text string) (u UUID, err error) {
	digits, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || len(digits) != len(u) {
		return u, fmt.Errorf("%.50q is not a schema's id of 32 hex digits", text)
	}
	return UUID(digits), nil
}

// String is Azure's form.
func (u UUID) String() string { return hex.EncodeToString(u[:]) }

// Dashed is Confluent's form.
func (u UUID) Dashed() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// MarshalText implements encoding.TextMarshaler.
func (u UUID) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *UUID) UnmarshalText(text []byte) (err error) {
	*u, err = ParseUUID(string(text))
	return err
}

// Tag names a schema by one of its fields. The zero Tag names none.
type Tag struct {
	ID   int32
	UUID UUID
}

// ParseTag is the reverse of String.
func ParseTag(text string) (t Tag, err error) {
	if id, err := strconv.ParseInt(text, 10, 32); err == nil && len(text) < 2*len(t.UUID) {
		return Tag{ID: int32(id)}, nil
	}
	t.UUID, err = ParseUUID(text)
	return t, err
}

func (t Tag) String() string {
	if t.UUID == (UUID{}) {
		return strconv.Itoa(int(t.ID))
	}
	return t.UUID.String()
}

// Frame is a part of an event, and what the event says of its schema.
type Frame struct {
	Tag
	payload []byte
	// indexes follow a Confluent tag. For Protobuf they begin with the way to the message.
	indexes []byte
	inline  bool // The payload is what remains of indexes.
}

const (
	idMagic, guidMagic = 0, 1
	// ContentTypeHeader is where Azure's Kafka serializers put the content type.
	ContentTypeHeader = "content-type"
)

// ReadFrame finds a part's tag: in Confluent's header, in Azure's content type or header, or in Confluent's prefix.
func ReadFrame(r *record.Record, part Part) (f Frame, err error) {
	f.payload = part.Of(r)
	confluent := "__value_schema_id"
	if part == KeyPart {
		confluent = "__key_schema_id"
	}
	var header, azure []byte
	for _, h := range r.Headers {
		switch {
		case h.Key == confluent:
			header = h.Value
		case part == KeyPart:
		case h.Key == "schemaId":
			azure = h.Value
		case strings.EqualFold(h.Key, ContentTypeHeader):
			azure = azureID(h.Value, azure)
		case h.Key == event.ReservedHeader:
			azure = azureID(event.ContentType(r), azure)
		}
	}
	switch {
	case header != nil:
		f.Tag, f.indexes, err = readTag(header)
	case len(azure) == 2*len(f.UUID):
		f.UUID, err = ParseUUID(string(azure))
	case len(f.payload) > 0 && f.payload[0] <= guidMagic:
		f.Tag, f.indexes, err = readTag(f.payload)
		f.inline = true
	}
	return f, err
}

// azureID takes the id from a content type such as avro/binary+ID.
func azureID(contentType, otherwise []byte) []byte {
	if _, id, _ := bytes.Cut(contentType, []byte("+")); len(id) == 2*len(UUID{}) {
		return id
	}
	return otherwise
}

func readTag(data []byte) (t Tag, rest []byte, _ error) {
	switch {
	case len(data) > 4 && data[0] == idMagic:
		t.ID, rest = int32(binary.BigEndian.Uint32(data[1:])), data[5:]
	case len(data) > len(t.UUID) && data[0] == guidMagic:
		t.UUID, rest = UUID(data[1:]), data[1+len(t.UUID):]
	}
	if t == (Tag{}) {
		return t, nil, errors.New("its schema id is cut short or zero")
	}
	return t, rest, nil
}

// Datum joins the frame with the schema that its tag names. It is not checked yet.
func (f Frame) Datum(s *Schema) (Datum, error) {
	d, rest := Datum{Schema: s, Payload: f.payload}, f.indexes
	if s.Type == Protobuf && rest != nil {
		count, n := binary.Varint(rest)
		for ; n > 0 && count > 0 && count <= maxBrackets; count-- {
			var i int64
			rest = rest[n:]
			if i, n = binary.Varint(rest); i < 0 || i > maxDeclarations {
				break
			}
			d.Message = append(d.Message, int(i))
		}
		if n <= 0 || count != 0 {
			return d, errors.New("its Protobuf message indexes are malformed")
		}
		rest = rest[n:]
	}
	if f.inline {
		d.Payload = rest
	}
	return d, nil
}

// Framed is the payload behind Confluent's prefix.
func (d Datum) Framed(id int32) []byte {
	framed := binary.BigEndian.AppendUint32([]byte{idMagic}, uint32(id))
	if d.Schema.Type == Protobuf {
		path := d.Message
		if len(path) == 1 && path[0] == 0 {
			path = nil
		}
		framed = binary.AppendVarint(framed, int64(len(path)))
		for _, i := range path {
			framed = binary.AppendVarint(framed, int64(i))
		}
	}
	return append(framed, d.Payload...)
}

// ContentType is what Azure's encoders send beside a payload.
func (t Type) ContentType(id UUID) string {
	prefix := map[Type]string{Avro: "avro/binary", JSON: "application/json;serialization=Json", Protobuf: "application/x-protobuf"}
	return prefix[t] + "+" + id.String()
}
