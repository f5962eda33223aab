package format

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// protobufComparison follows "Updating A Message Type" in Protobuf's language guide. Like
// Confluent's, it also keeps the package and the messages' names, by which readers find their classes.
type protobufComparison struct {
	effort
	done map[protoreflect.FullName]bool
}

func (s *protobufSchema) reads(writer language) error {
	r, w := s.file, writer.(*protobufSchema).file
	if r.Package() != w.Package() {
		return fmt.Errorf("the reader's package is %q and the writer's is %q", r.Package(), w.Package())
	}
	c := protobufComparison{done: map[protoreflect.FullName]bool{}}
	return c.readsAll(r.Messages(), w.Messages())
}

func (c *protobufComparison) readsAll(readers, writers protoreflect.MessageDescriptors) error {
	for i := range writers.Len() {
		w := writers.Get(i)
		r := readers.ByName(w.Name())
		if w.IsMapEntry() {
			continue
		} else if r == nil {
			return fmt.Errorf("the reader lacks the writer's message %s", w.FullName())
		}
		err := c.reads(r, w)
		if err == nil {
			err = c.readsAll(r.Messages(), w.Messages())
		}
		if err != nil {
			return at(string(w.Name()), err)
		}
	}
	return nil
}

func (c *protobufComparison) reads(r, w protoreflect.MessageDescriptor) error {
	defer c.leave()
	if err := c.enter(0); err != nil || c.done[w.FullName()] {
		return err
	}
	c.done[w.FullName()] = !w.IsMapEntry()
	for i := range w.Fields().Len() {
		written := w.Fields().Get(i)
		var err error
		switch read := r.Fields().ByNumber(written.Number()); {
		case read != nil:
			err = c.readsField(read, written)
		case written.Cardinality() == protoreflect.Required:
			err = errors.New("it is required, and the reader lacks it")
		case oneofOf(written) != nil && r.Oneofs().ByName(oneofOf(written).Name()) != nil:
			err = fmt.Errorf("the reader's oneof %s lacks it", oneofOf(written).Name())
		}
		if err != nil {
			return at(string(written.Name()), err)
		}
	}
	// first is, for each of the reader's oneofs, a field of the writer's that it takes.
	first := map[protoreflect.OneofDescriptor]protoreflect.FieldDescriptor{}
	for i := range r.Fields().Len() {
		read := r.Fields().Get(i)
		written := w.Fields().ByNumber(read.Number())
		if read.Cardinality() == protoreflect.Required && (written == nil || written.Cardinality() != protoreflect.Required) {
			return at(string(read.Name()), errors.New("the reader requires it, and the writer may leave it out"))
		}
		if oneof := oneofOf(read); oneof != nil && written != nil {
			if other := first[oneof]; other != nil && (oneofOf(written) == nil || oneofOf(written) != oneofOf(other)) {
				return at(string(read.Name()), fmt.Errorf("the writer may set both it and %s, and the reader's oneof %s keeps only one", other.Name(), oneof.Name()))
			}
			first[oneof] = written
		}
	}
	return nil
}

// oneofOf leaves out the oneof that "optional" makes.
func oneofOf(f protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof
	}
	return nil
}

// sameEncoding names, for a kind, the first of those that can read one another.
var sameEncoding = map[protoreflect.Kind]protoreflect.Kind{
	protoreflect.Int64Kind: protoreflect.Int32Kind, protoreflect.Uint32Kind: protoreflect.Int32Kind, protoreflect.Uint64Kind: protoreflect.Int32Kind,
	protoreflect.BoolKind: protoreflect.Int32Kind, protoreflect.EnumKind: protoreflect.Int32Kind,
	protoreflect.Sint64Kind: protoreflect.Sint32Kind, protoreflect.BytesKind: protoreflect.StringKind,
	protoreflect.Sfixed32Kind: protoreflect.Fixed32Kind, protoreflect.Sfixed64Kind: protoreflect.Fixed64Kind,
}

func (c *protobufComparison) readsField(r, w protoreflect.FieldDescriptor) error {
	encoding := func(f protoreflect.FieldDescriptor) protoreflect.Kind {
		if kind, ok := sameEncoding[f.Kind()]; ok {
			return kind
		}
		return f.Kind()
	}
	switch {
	case encoding(r) != encoding(w), r.Message() != nil && (!r.IsMap() || !w.IsMap()) && r.Message().FullName() != w.Message().FullName():
		return fmt.Errorf("the reader's %s cannot read the writer's %s", typeName(r), typeName(w))
	case r.Message() != nil:
		return c.reads(r.Message(), w.Message())
	case w.IsPacked() && !r.IsList():
		return errors.New("the writer repeats it, and the reader does not")
	}
	return nil
}

func typeName(f protoreflect.FieldDescriptor) string {
	if f.Message() != nil {
		return string(f.Message().FullName())
	}
	return f.Kind().String()
}
