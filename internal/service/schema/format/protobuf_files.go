package format

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"text/scanner"
	"unicode"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

const (
	// rootFile is the name that a schema has while it is not an import.
	rootFile        = "$schema.proto"
	maxBrackets     = 64
	maxDeclarations = 20_000
)

// protoFiles links a schema with the imports that it uses.
type protoFiles struct {
	texts        map[string]string // not yet begun, by name
	linked       protoregistry.Files
	declarations int
}

func parseProtobuf(text string, imports []Import) (*protobufSchema, error) {
	files := &protoFiles{texts: map[string]string{}}
	for _, imported := range imports {
		files.texts[imported.Name] = imported.Text
	}
	// Clients use their own copies of the well-known files, whatever is registered.
	for name, text := range knownProtoFiles {
		files.texts[name] = `syntax = "proto3"; ` + text
	}
	file, err := files.link(rootFile, text)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), rootFile+":", "line "))
	}
	return &protobufSchema{file, dynamicpb.NewTypes(&files.linked)}, nil
}

var standardFiles = protocompile.WithStandardImports(protocompile.CompositeResolver{})

func (p *protoFiles) load(name string) error {
	if _, err := p.linked.FindFileByPath(name); err == nil {
		return nil
	}
	if standard, err := standardFiles.FindFileByPath(name); err == nil {
		for i := range standard.Desc.Imports().Len() {
			if err := p.load(standard.Desc.Imports().Get(i).Path()); err != nil {
				return err
			}
		}
		return p.linked.RegisterFile(standard.Desc)
	}
	text, ok := p.texts[name]
	if !ok {
		return fmt.Errorf("the import %.100q is not among the schema's references, or imports itself; nothing is fetched", name)
	}
	delete(p.texts, name)
	_, err := p.link(name, text)
	return err
}

func (p *protoFiles) link(name, text string) (file protoreflect.FileDescriptor, err error) {
	if IsSerialized(text) {
		file, err = p.linkSerialized(name, text)
	} else {
		file, err = p.linkSource(name, text)
	}
	if err != nil {
		return nil, err
	}
	return file, p.linked.RegisterFile(file)
}

func (p *protoFiles) linkSerialized(name, text string) (protoreflect.FileDescriptor, error) {
	declared := new(descriptorpb.FileDescriptorProto)
	data, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		err = proto.UnmarshalOptions{RecursionLimit: maxBrackets}.Unmarshal(data, declared)
	}
	if err != nil {
		return nil, fmt.Errorf("it is neither Protobuf source nor a file descriptor in base64: %w", err)
	}
	declared.Name, declared.SourceCodeInfo = &name, nil
	if err := p.prepare(declared); err != nil {
		return nil, err
	}
	return protodesc.NewFile(declared, &p.linked)
}

func (p *protoFiles) linkSource(name, text string) (protoreflect.FileDescriptor, error) {
	if err := checkTokens(text); err != nil {
		return nil, err
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, true, handler)
	if err != nil {
		return nil, err
	}
	if err := p.prepare(parsed.FileDescriptorProto()); err != nil {
		return nil, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		if path == name {
			return protocompile.SearchResult{ParseResult: parsed}, nil
		}
		file, err := p.linked.FindFileByPath(path)
		return protocompile.SearchResult{Desc: file}, err
	})}
	compiled, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	// The runtime's own descriptors are smaller and faster to ask than the compiler's.
	return protodesc.NewFile(protodesc.ToFileDescriptorProto(compiled[0]), &p.linked)
}

// checkTokens comes before the parser, which recurses without a bound.
func checkTokens(text string) error {
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Error = func(*scanner.Scanner, string) {} // The parser says it better.
	s.Mode &^= scanner.ScanRawStrings
	s.IsIdentRune = func(r rune, _ int) bool { return r == '_' || r == '.' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	depth := 0
	for token := s.Scan(); token != scanner.EOF; token = s.Scan() {
		switch token {
		case '{', '[', '<', '(':
			if depth++; depth > maxBrackets {
				return fmt.Errorf("line %d: it nests more than %d deep", s.Line, maxBrackets)
			}
		case '}', ']', '>', ')':
			depth = max(depth-1, 0)
		case scanner.Ident:
			if len(s.TokenText()) > maxName {
				return fmt.Errorf("line %d: a name is longer than %d bytes", s.Line, maxName)
			}
		}
	}
	return nil
}

// prepare bounds a file before it is linked, which repeats each scope's name for all that it holds, and loads its imports.
func (p *protoFiles) prepare(file *descriptorpb.FileDescriptorProto) error {
	longest := p.count(len(file.GetPackage()), file.MessageType, file.EnumType)
	p.declarations += len(file.Extension)
	for _, service := range file.Service {
		longest, p.declarations = max(longest, len(service.GetName())), p.declarations+1+len(service.Method)
	}
	if longest > maxName || p.declarations > maxDeclarations {
		return fmt.Errorf("it may have %d declarations, in scopes whose full names have %d bytes", maxDeclarations, maxName)
	}
	for _, name := range file.Dependency {
		if err := p.load(name); err != nil {
			return err
		}
	}
	return nil
}

func (p *protoFiles) count(scope int, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) (longest int) {
	longest = scope
	for _, e := range enums {
		p.declarations += 1 + len(e.Value) + len(e.ReservedRange)
	}
	for _, m := range messages {
		p.declarations += 1 + len(m.Field) + len(m.Extension) + len(m.OneofDecl) + len(m.ReservedRange) + len(m.ExtensionRange)
		longest = max(longest, p.count(scope+1+len(m.GetName()), m.NestedType, m.EnumType))
	}
	return longest
}
