package format

import (
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

func (s *protobufSchema) decode(d Datum) (*dynamicpb.Message, error) {
	descriptor, err := s.message(d.Message)
	if err != nil {
		return nil, err
	}
	m := dynamicpb.NewMessage(descriptor)
	return m, proto.UnmarshalOptions{Resolver: s.types, RecursionLimit: 2 * maxDepth}.Unmarshal(d.Payload, m)
}

func (s *protobufSchema) json(d Datum) ([]byte, error) {
	m, err := s.decode(d)
	if err != nil {
		return nil, err
	}
	text, err := protojson.MarshalOptions{Resolver: s.types, UseProtoNames: true}.Marshal(m)
	if err != nil {
		return nil, err
	}
	return compact(text) // The library varies its spaces on purpose.
}

func (s *protobufSchema) encode(text []byte, path []int) ([]byte, error) {
	descriptor, err := s.message(path)
	if err != nil {
		return nil, err
	}
	m := dynamicpb.NewMessage(descriptor)
	if err := (protojson.UnmarshalOptions{Resolver: s.types, RecursionLimit: maxDepth}).Unmarshal(text, m); err != nil {
		return nil, err
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(m)
}

func (s *protobufSchema) value(d Datum) (any, error) {
	m, err := s.decode(d)
	if err != nil {
		return nil, err
	}
	// Each message brings the zero of every field that it leaves out.
	room := maxDeclarations + 64*len(d.Payload)
	if v := messageValue(m, &room); room >= 0 {
		return v, nil
	}
	return nil, errTooCostly
}

func isTimestamp(m protoreflect.MessageDescriptor) bool {
	return m.ParentFile().Path() == "google/protobuf/timestamp.proto"
}

func messageValue(m protoreflect.Message, room *int) any {
	fields := m.Descriptor().Fields()
	if *room -= fields.Len(); *room < 0 {
		return nil
	}
	if isTimestamp(m.Descriptor()) {
		return time.Unix(m.Get(fields.Get(0)).Int(), m.Get(fields.Get(1)).Int()).UTC()
	}
	record := make(map[string]any, fields.Len())
	for i := range fields.Len() {
		var value any
		switch f := fields.Get(i); {
		case f.IsMap():
			entries := map[string]any{}
			for key, v := range m.Get(f).Map().Range {
				entries[key.String()] = singleValue(f.MapValue(), v, room)
			}
			value = entries
		case f.IsList():
			list := m.Get(f).List()
			items := make([]any, list.Len())
			for j := range items {
				items[j] = singleValue(f, list.Get(j), room)
			}
			value = items
		case !f.HasPresence() || m.Has(f):
			value = singleValue(f, m.Get(f), room)
		}
		record[string(fields.Get(i).Name())] = value
	}
	return record
}

func singleValue(f protoreflect.FieldDescriptor, v protoreflect.Value, room *int) any {
	switch v := v.Interface().(type) {
	case protoreflect.Message:
		return messageValue(v, room)
	case protoreflect.EnumNumber:
		if named := f.Enum().Values().ByNumber(v); named != nil {
			return string(named.Name())
		}
		return strconv.Itoa(int(v))
	case uint32:
		return int64(v)
	case uint64:
		if v > math.MaxInt64 {
			return strconv.FormatUint(v, 10)
		}
		return int64(v)
	default:
		return plain(v)
	}
}

func (s *protobufSchema) Shape() *Shape {
	m, err := s.message(nil)
	if err != nil {
		return &Shape{}
	}
	return newShaper().message(m)
}

func (s *shaper) message(m protoreflect.MessageDescriptor) *Shape {
	if isTimestamp(m) {
		return &Shape{Kind: TimeKind}
	}
	return s.nest(m, m.Fields().Len(), func() *Shape {
		record := &Shape{Kind: RecordKind}
		for i := range m.Fields().Len() {
			var shape *Shape
			switch f := m.Fields().Get(i); {
			case f.IsMap():
				shape = &Shape{Kind: MapKind, Elem: s.single(f.MapValue())}
			case f.IsList():
				shape = &Shape{Kind: ListKind, Elem: s.single(f)}
			default:
				shape = s.single(f)
			}
			record.Fields = append(record.Fields, Field{string(m.Fields().Get(i).Name()), shape})
		}
		return record
	})
}

func (s *shaper) single(f protoreflect.FieldDescriptor) *Shape {
	switch f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return s.message(f.Message())
	case protoreflect.BoolKind:
		return &Shape{Kind: BoolKind}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return &Shape{Kind: FloatKind}
	case protoreflect.StringKind, protoreflect.EnumKind:
		return &Shape{Kind: StringKind}
	case protoreflect.BytesKind:
		return &Shape{Kind: BytesKind}
	}
	return &Shape{Kind: IntKind}
}
