package format

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

type protobufSchema struct {
	file protoreflect.FileDescriptor
	// types are those of the file and its imports, for Any and extensions.
	types *dynamicpb.Types
}

// IsSerialized reports whether a Protobuf schema is a FileDescriptorProto in base64, as
// Confluent's Python and .NET clients send it. Any source that declares something has one of these signs.
func IsSerialized(text string) bool { return !strings.ContainsAny(text, ";{ ") }

// Serialized is a Protobuf schema's FileDescriptorProto in base64.
func (s *Schema) Serialized() (string, error) {
	p, ok := s.language.(*protobufSchema)
	if !ok {
		return "", fmt.Errorf("%w: only Protobuf has a serialized form", ErrInvalid)
	}
	data, err := proto.Marshal(protodesc.ToFileDescriptorProto(p.file))
	return base64.StdEncoding.EncodeToString(data), err
}

func (s *protobufSchema) Normal() (string, error) {
	return (&protoprint.Printer{Compact: true, ForceFullyQualifiedNames: true}).PrintProtoToString(s.file)
}

// identity leaves out the order of imports and fields. That of messages is on the wire.
func (s *protobufSchema) identity() ([]byte, error) {
	// Read back without types, custom options are the same bytes whichever form they came in.
	file, stable := new(descriptorpb.FileDescriptorProto), proto.MarshalOptions{Deterministic: true, AllowPartial: true}
	data, err := stable.Marshal(protodesc.ToFileDescriptorProto(s.file))
	if err == nil {
		err = proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(data, file)
	}
	if err != nil {
		return nil, err
	}
	if file.SourceCodeInfo = nil; file.PublicDependency == nil {
		slices.Sort(file.Dependency)
	}
	sortFields(file.MessageType)
	return stable.Marshal(file)
}

func sortFields(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		slices.SortFunc(m.Field, func(a, b *descriptorpb.FieldDescriptorProto) int { return cmp.Compare(a.GetNumber(), b.GetNumber()) })
		for _, f := range m.Field {
			if f.GetJsonName() == defaultJSONName(f.GetName()) {
				f.JsonName = nil // Only some compilers write it.
			}
		}
		sortFields(m.NestedType)
	}
}

func defaultJSONName(name string) string {
	words := strings.Split(name, "_")
	for i := 1; i < len(words); i++ {
		if words[i] != "" {
			words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
		}
	}
	return strings.Join(words, "")
}

// FindMessage returns the way to a Protobuf message, whose name may lack the package.
func (s *Schema) FindMessage(name string) (path []int, _ error) {
	p, ok := s.language.(*protobufSchema)
	if !ok {
		return nil, errors.New("only a Protobuf schema has messages")
	}
	messages := p.file.Messages()
	for part := range strings.SplitSeq(strings.TrimPrefix(name, string(p.file.Package())+"."), ".") {
		m := messages.ByName(protoreflect.Name(part))
		if m == nil {
			return nil, fmt.Errorf("the schema has no message %.100q", name)
		}
		path, messages = append(path, m.Index()), m.Messages()
	}
	return path, nil
}

var firstMessage = []int{0}

func (s *protobufSchema) message(path []int) (m protoreflect.MessageDescriptor, _ error) {
	if len(path) == 0 {
		path = firstMessage
	}
	messages := s.file.Messages()
	for _, i := range path {
		if i >= messages.Len() {
			return nil, fmt.Errorf("the schema has no message at the indexes %v", path)
		}
		m = messages.Get(i)
		messages = m.Messages()
	}
	return m, nil
}
