// Package format is what Caudal knows of Avro, JSON Schema and Protobuf: whether
// a schema is sound, whether it can read another's data, and whether an event fits it.
//
// Schemas and events come from clients. Nothing here opens a file or a URL, and
// every walk has a bound, past which it refuses. A Schema is safe for concurrent use.
package format

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"caudal/internal/cluster"
)

// Type is a schema's language, in Confluent's spelling.
type Type string

// The types. A Custom schema is any text, which is stored and never read.
const (
	Avro     Type = "AVRO"
	JSON     Type = "JSON"
	Protobuf Type = "PROTOBUF"
	Custom   Type = "CUSTOM"
)

// Limits.
const (
	MaxText    = 1 << 20 // of a schema together with its imports
	MaxImports = 100     // direct or not
	maxDepth   = 200     // of a schema or an event
	maxName    = 512
)

// ErrInvalid refuses a schema.
var ErrInvalid = fmt.Errorf("%w: the schema is not valid", cluster.ErrInvalid)

// ParseType takes Confluent's and Azure's names, in any letter case.
func ParseType(name string) (Type, error) {
	switch t := Type(strings.ToUpper(name)); t {
	case Avro, JSON, Protobuf, Custom:
		return t, nil
	case "UNKNOWN":
		return Custom, nil
	}
	return "", fmt.Errorf("%w: its type is %.50q, not Avro, JSON, Protobuf or Custom", ErrInvalid, name)
}

// Azure is the type's name in Azure's resource manager.
func (t Type) Azure() string {
	return map[Type]string{Avro: "Avro", JSON: "Json", Protobuf: "ProtoBuf", Custom: "Unknown"}[t]
}

// Import is a schema that another refers to by Name.
type Import struct {
	Name string `json:"name"`
	Text string `json:"schema"`
}

// Schema is a parsed schema.
type Schema struct {
	Type Type
	// Size is the length of its text and its imports'.
	Size int
	language
}

type language interface {
	// Normal is the one text of all that differ from it only in layout and spelling.
	Normal() (string, error)
	// Shape is the type of what Datum.Value returns. Protobuf's is that of its first message.
	Shape() *Shape

	reads(writer language) error
	check(Datum) error
	// These two are given only what has passed check.
	value(Datum) (any, error)
	json(Datum) ([]byte, error)
	encode(text []byte, message []int) ([]byte, error)
}

// Parse reads a schema. Each import must come after its own imports.
func Parse(t Type, text string, imports []Import) (s *Schema, err error) {
	s = &Schema{Type: t, Size: len(text)}
	for _, imported := range imports {
		s.Size += len(imported.Text)
	}
	switch {
	case s.Size > MaxText:
		err = fmt.Errorf("with its references it has %d bytes, and the most is %d", s.Size, MaxText)
	case len(imports) > MaxImports:
		err = fmt.Errorf("it has more than %d references", MaxImports)
	case strings.TrimSpace(text) == "":
		err = errors.New("it is empty")
	case !utf8.ValidString(text):
		err = errors.New("it is not UTF-8")
	case t == Avro:
		s.language, err = parseAvro(text, imports)
	case t == JSON:
		s.language, err = parseJSONSchema(text, imports)
	case t == Protobuf:
		s.language, err = parseProtobuf(text, imports)
	default:
		s.language = custom(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %.1000s", ErrInvalid, err.Error())
	}
	return s, nil
}

// Identity is equal for two schemas of a type that are the same but for layout and spelling.
func (s *Schema) Identity() ([]byte, error) {
	if p, ok := s.language.(*protobufSchema); ok {
		return p.identity()
	}
	normal, err := s.Normal()
	return []byte(normal), err
}

// Reads reports the first reason why s cannot read all that writer can write.
func (s *Schema) Reads(writer *Schema) error {
	if s.Type != writer.Type {
		return fmt.Errorf("the reader is %s and the writer is %s", s.Type, writer.Type)
	}
	return s.reads(writer.language)
}

// Encode turns a JSON text into a payload. For Protobuf, message is what FindMessage returned.
func (s *Schema) Encode(text []byte, message []int) (Datum, error) {
	payload, err := s.encode(text, message)
	if err != nil {
		return Datum{}, err
	}
	d := Datum{Schema: s, Message: message, Payload: payload}
	return d.Checked()
}

// Datum is an event's key or value, without its frame, and the schema that wrote it.
type Datum struct {
	Schema *Schema
	// Message leads to a Protobuf message, by its index at each level. Empty means the first.
	Message []int
	Payload []byte

	document any // the payload, if it is JSON and Checked has parsed it
}

// Check reports where the payload departs from the schema. Value and JSON are for one that has passed.
func (d Datum) Check() error { return d.Schema.check(d) }

// Checked is Check that keeps what it has parsed, which all calls of the result's Value then share.
func (d Datum) Checked() (_ Datum, err error) {
	if s, ok := d.Schema.language.(*jsonSchema); ok {
		d.document, err = s.parseAndCheck(d.Payload)
		return d, err
	}
	return d, d.Check()
}

// Value is made of nil, bool, int64, float64, string, []byte, time.Time, []any and map[string]any.
// Its text and bytes may be the payload's own, and last only as long as that is unchanged.
func (d Datum) Value() (any, error) { return d.Schema.value(d) }

// JSON is one line that Encode takes back.
func (d Datum) JSON() ([]byte, error) { return d.Schema.json(d) }

type custom string

var errCustom = errors.New("a custom schema cannot be used to check, encode or decode")

func (c custom) Normal() (string, error)            { return string(c), nil }
func (custom) Shape() *Shape                        { return &Shape{} }
func (custom) reads(language) error                 { return nil }
func (custom) check(Datum) error                    { return errCustom }
func (custom) value(Datum) (any, error)             { return nil, errCustom }
func (custom) json(Datum) ([]byte, error)           { return nil, errCustom }
func (custom) encode([]byte, []int) ([]byte, error) { return nil, errCustom }
