package format

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// check is stricter than the library, which keeps a field of an unknown number or of the wrong type as unknown bytes.
func (s *protobufSchema) check(d Datum) error {
	m, err := s.message(d.Message)
	if err != nil {
		return err
	}
	return checkMessage(m, d.Payload, 0)
}

func checkMessage(m protoreflect.MessageDescriptor, data []byte, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	fields, required := m.Fields(), m.RequiredNumbers()
	var present []protowire.Number // of the required
	for len(data) > 0 {
		number, wire, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return fmt.Errorf("the bytes are not a %s", m.FullName())
		}
		f, size := fields.ByNumber(number), protowire.ConsumeFieldValue(number, wire, data[tagSize:])
		switch {
		case f == nil && (size < 0 || !m.ExtensionRanges().Has(number)):
			return fmt.Errorf("%s has no field with the number %d", m.FullName(), number)
		case f == nil:
		case size < 0:
			return at(string(f.Name()), errCutShort)
		default:
			if err := checkField(f, wire, data[tagSize:tagSize+size], depth); err != nil {
				return at(string(f.Name()), err)
			}
			if f.Cardinality() == protoreflect.Required {
				present = append(present, number)
			}
		}
		data = data[tagSize+size:]
	}
	slices.Sort(present)
	for i := range required.Len() {
		if _, found := slices.BinarySearch(present, required.Get(i)); !found {
			return at(string(fields.ByNumber(required.Get(i)).Name()), errors.New("it is required"))
		}
	}
	return nil
}

// checkField takes a value whose length is known to be right.
func checkField(f protoreflect.FieldDescriptor, wire protowire.Type, value []byte, depth int) error {
	want := wireType(f.Kind())
	if wire == protowire.BytesType {
		value, _ = protowire.ConsumeBytes(value)
	}
	switch {
	case wire == protowire.BytesType && f.IsList() && want != protowire.BytesType && want != protowire.StartGroupType:
		for len(value) > 0 { // packed
			size := protowire.ConsumeFieldValue(f.Number(), want, value)
			if size < 0 {
				return errCutShort
			}
			value = value[size:]
		}
	case wire != want:
		return fmt.Errorf("wire type %d does not hold a %s", wire, f.Kind())
	case f.Kind() == protoreflect.StringKind && !utf8.Valid(value):
		return errNotUTF8
	case f.Kind() == protoreflect.GroupKind:
		value, _ = protowire.ConsumeGroup(f.Number(), value)
		return checkMessage(f.Message(), value, depth+1)
	case f.Kind() == protoreflect.MessageKind:
		return checkMessage(f.Message(), value, depth+1)
	}
	return nil
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}
