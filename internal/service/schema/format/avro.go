package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// avroSchema has the library's codec, and a graph of its own for the walks that must be bounded.
type avroSchema struct {
	codec  *avro.Schema
	root   *avroType
	normal string
}

func parseAvro(text string, imports []Import) (*avroSchema, error) {
	var cache avro.SchemaCache
	names := avroNames{}
	parse := func(text string) (*avroSchema, error) {
		document, err := parseDocument([]byte(text))
		if err != nil {
			return nil, err
		}
		s := new(avroSchema)
		if s.root, document, err = names.read(document, ""); err != nil {
			return nil, err
		}
		if err := names.checkDefaults(); err != nil {
			return nil, err
		}
		if s.codec, err = cache.Parse(text); err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "avro: "))
		}
		s.normal, err = printDocument(document)
		return s, err
	}
	// Two names may lead to one schema, which can define its types only once.
	done := map[string]bool{}
	for _, imported := range imports {
		if done[imported.Text] {
			continue
		}
		done[imported.Text] = true
		if _, err := parse(imported.Text); err != nil {
			return nil, fmt.Errorf("in the reference %q: %s", imported.Name, err.Error())
		}
	}
	return parse(text)
}

func (s *avroSchema) Normal() (string, error) { return s.normal, nil }

func (s *avroSchema) decode(d Datum) (v any, err error) {
	if avroSteps(d.Payload) > avroMostDecoded {
		if err := s.scan(d.Payload, avroMostDecoded); err != nil {
			return nil, err
		}
	}
	_, err = s.codec.Decode(d.Payload, &v, avro.AliasInput())
	return v, err
}

func (s *avroSchema) value(d Datum) (any, error) {
	v, err := s.decode(d)
	return plain(v), err
}

func (s *avroSchema) json(d Datum) ([]byte, error) {
	v, err := s.decode(d)
	if err != nil {
		return nil, err
	}
	return s.codec.EncodeJSON(v)
}

func (s *avroSchema) encode(text []byte, _ []int) ([]byte, error) {
	var v any
	// The tags keep the branch that the text has named.
	if err := s.codec.DecodeJSON(text, &v, avro.RejectUnknownKeys(), avro.TaggedUnions()); err != nil {
		return nil, err
	}
	return s.codec.AppendEncode([]byte{}, v)
}

func (s *avroSchema) Shape() *Shape { return newShaper().avro(s.root) }

var avroKinds = map[avroKind]Kind{
	avroBoolean: BoolKind, avroInt: IntKind, avroLong: IntKind, avroFloat: FloatKind, avroDouble: FloatKind,
	avroString: StringKind, avroEnum: StringKind, avroBytes: BytesKind, avroFixed: BytesKind, avroArray: ListKind, avroMap: MapKind,
}

func (s *shaper) avro(t *avroType) *Shape {
	kind := avroKinds[t.kind]
	switch {
	case t.kind == avroRecord:
		return s.nest(t, len(t.fields), func() *Shape {
			record := &Shape{Kind: RecordKind}
			for _, f := range t.fields {
				record.Fields = append(record.Fields, Field{f.name, s.avro(f.of)})
			}
			return record
		})
	case t.elem != nil:
		return s.nest(t, 1, func() *Shape { return &Shape{Kind: kind, Elem: s.avro(t.elem)} })
	case len(t.branches) == 1 || len(t.branches) == 2 && t.branches[1].kind == avroNull:
		return s.avro(t.branches[0])
	case len(t.branches) == 2 && t.branches[0].kind == avroNull:
		return s.avro(t.branches[1])
	case t.kind == avroInt && t.logical == "date", t.kind == avroLong && strings.Contains(t.logical, "timestamp-"):
		kind = TimeKind
	case kind == IntKind && strings.HasPrefix(t.logical, "time-"), kind == BytesKind && slices.Contains([]string{"decimal", "big-decimal", "uuid", "duration"}, t.logical):
		kind = StringKind
	}
	return &Shape{Kind: kind}
}
