package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	patterns "caudal/internal/pattern"
)

// Limits on a JSON schema with its imports.
const (
	maxSubschemas   = 10_000 // the library's time grows with the square
	maxPointer      = 4096   // it keeps one for each
	maxPattern      = 10_000 // instructions
	maxPatternTotal = 500_000
)

// jsonBase is where a schema without "$id" seems to be, so that relative names resolve.
var jsonBase = &url.URL{Scheme: "registry", Host: "schemas", Path: "/$root"}

type jsonSchema struct {
	root       *jsonschema.Schema
	normal     string
	subschemas int
}

// jsonSource gathers a schema's documents.
type jsonSource struct {
	imports    map[string]any // by URL
	subschemas int
	patterns   map[string]*pattern
	patternSum int
	compiled   bool
}

func parseJSONSchema(text string, imports []Import) (*jsonSchema, error) {
	source := &jsonSource{imports: map[string]any{}, patterns: map[string]*pattern{}}
	document, err := source.read(text)
	if err != nil {
		return nil, err
	}
	bases := []*url.URL{jsonBase, idOf(document, jsonBase)}
	// Backwards, since a name is relative to the schema that uses it.
	for _, imported := range slices.Backward(imports) {
		if bases, err = source.add(imported, bases); err != nil {
			return nil, fmt.Errorf("in the reference %q: %s", imported.Name, err.Error())
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7) // as Confluent's serializers assume
	compiler.UseLoader(source)
	compiler.UseRegexpEngine(source.compilePattern)
	if err := compiler.AddResource(jsonBase.String(), document); err != nil {
		return nil, err
	}
	s := &jsonSchema{subschemas: source.subschemas}
	if s.root, err = compiler.Compile(jsonBase.String()); err != nil {
		return nil, errors.New(strings.NewReplacer(jsonBase.String(), "", "registry://schemas/", "").Replace(err.Error()))
	}
	source.imports, source.patterns, source.compiled = nil, nil, true
	s.normal, err = printDocument(document)
	return s, err
}

func (s *jsonSource) read(text string) (any, error) {
	document, err := parseDocument([]byte(text))
	if err != nil {
		return nil, err
	}
	return document, s.inspect(document, 0)
}

func (s *jsonSource) add(imported Import, bases []*url.URL) ([]*url.URL, error) {
	document, err := s.read(imported.Text)
	if err != nil {
		return nil, err
	}
	name, err := url.Parse(imported.Name)
	if err != nil {
		return nil, err
	}
	name.Fragment = ""
	for _, base := range bases {
		s.imports[base.ResolveReference(name).String()] = document
	}
	return append(bases, idOf(document, bases[1].ResolveReference(name))), nil
}

func idOf(document any, location *url.URL) *url.URL {
	object, _ := document.(map[string]any)
	for _, keyword := range []string{"$id", "id"} {
		if id, ok := object[keyword].(string); ok {
			if parsed, err := location.Parse(id); err == nil {
				return parsed
			}
		}
	}
	return location
}

// Load takes the place of the library's loader, which reads files.
func (s *jsonSource) Load(location string) (any, error) {
	document, ok := s.imports[location]
	if !ok {
		return nil, errors.New("it is not among the schema's references, and nothing is fetched")
	}
	return document, s.inspect(document, 0) // One that is loaded under several names counts each time.
}

var (
	metaSchema = regexp.MustCompile(`^https?://json-schema\.org/`)
	// The later drafts' own schemas use dynamic references.
	dynamicMetaSchema = regexp.MustCompile(`^https?://json-schema\.org/(draft/|schema)`)
)

// inspect refuses what would make the cost of compiling or checking unknowable.
func (s *jsonSource) inspect(v any, pointer int) error {
	switch v := v.(type) {
	case bool:
		s.subschemas++
	case []any:
		for _, item := range v {
			if err := s.inspect(item, pointer+1); err != nil {
				return err
			}
		}
	case map[string]any:
		s.subschemas++
		text := func(keyword string) string { t, _ := v[keyword].(string); return t }
		switch pointer += len(text("$id")) + len(text("id")); {
		case pointer > maxPointer:
			return fmt.Errorf("the names that lead to a subschema have more than %d bytes", maxPointer)
		case text("$dynamicRef") != "" || text("$recursiveRef") != "" || dynamicMetaSchema.MatchString(text("$ref")):
			return errors.New("$dynamicRef, $recursiveRef and a $ref to a meta-schema that has them are not supported")
		case text("$schema") != "" && !metaSchema.MatchString(text("$schema")):
			return fmt.Errorf("$schema is %.100q, which is not one of JSON Schema's drafts", text("$schema"))
		}
		for key, member := range v {
			if err := s.inspect(member, pointer+len(key)); err != nil {
				return err
			}
		}
	}
	if s.subschemas > maxSubschemas {
		return fmt.Errorf("it has more than %d objects", maxSubschemas)
	}
	return nil
}

// pattern matches in time that is its size times the text's.
type pattern struct {
	*regexp.Regexp
	size int
}

// ecmaEscape finds \uXXXX, which Go spells \x{XXXX}, and escaped backslashes, so as to pass over them.
var ecmaEscape = regexp.MustCompile(`\\\\|\\u[[:xdigit:]]{4}`)

func (s *jsonSource) compilePattern(text string) (jsonschema.Regexp, error) {
	if s.compiled {
		return nil, nil // The library asks about an event's "format": "regex", which is not worth a compilation.
	}
	if p := s.patterns[text]; p != nil {
		return p, nil
	}
	if len(text) > maxPattern {
		return nil, fmt.Errorf("a pattern may have %d bytes", maxPattern)
	}
	spelled := ecmaEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		return `\x{` + escape[2:] + `}`
	})
	tree, err := syntax.Parse(spelled, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w (patterns are RE2's, without lookaround or backreferences)", err)
	}
	p := &pattern{size: patterns.Size(tree)}
	if s.patternSum += p.size; p.size > maxPattern || s.patternSum > maxPatternTotal {
		return nil, fmt.Errorf("a pattern may come to %d instructions, and all of them to %d", maxPattern, maxPatternTotal)
	}
	if p.Regexp, err = regexp.Compile(spelled); err != nil {
		return nil, err
	}
	s.patterns[text] = p
	return p, nil
}

func (s *jsonSchema) Normal() (string, error) { return s.normal, nil }

func (s *jsonSchema) value(d Datum) (any, error) {
	if d.document != nil {
		return plain(d.document), nil
	}
	v, err := parseDocument(d.Payload)
	return plain(v), err
}

func (s *jsonSchema) json(d Datum) ([]byte, error) { return s.encode(d.Payload, nil) }

func (s *jsonSchema) encode(text []byte, _ []int) ([]byte, error) { return compact(text) }

func compact(text []byte) ([]byte, error) {
	var line bytes.Buffer
	if err := json.Compact(&line, text); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return line.Bytes(), nil
}

func (s *jsonSchema) Shape() *Shape { return newShaper().json(s.root) }

var jsonKinds = map[string]Kind{"boolean": BoolKind, "integer": IntKind, "number": FloatKind, "string": StringKind}

func (s *shaper) json(j *jsonschema.Schema) *Shape {
	if j == nil {
		return &Shape{}
	}
	types := slices.DeleteFunc(typesOf(j), func(t string) bool { return t == "null" })
	choices := slices.DeleteFunc(slices.Concat(j.AnyOf, j.OneOf, j.AllOf), func(c *jsonschema.Schema) bool { return slices.Equal(typesOf(c), []string{"null"}) })
	first, rest := itemsOf(j)
	additional, _ := j.AdditionalProperties.(*jsonschema.Schema)
	switch {
	case len(j.Properties) > 0:
		return s.nest(j, len(j.Properties), func() *Shape {
			record := &Shape{Kind: RecordKind}
			for _, name := range slices.Sorted(maps.Keys(j.Properties)) {
				record.Fields = append(record.Fields, Field{name, s.json(j.Properties[name])})
			}
			return record
		})
	case j.Ref != nil:
		return s.nest(j, 1, func() *Shape { return s.json(j.Ref) })
	case j.Types == nil && len(choices) == 1:
		return s.nest(j, 1, func() *Shape { return s.json(choices[0]) })
	case len(types) != 1:
		return &Shape{}
	case types[0] == "array" && first == nil:
		return s.nest(j, 1, func() *Shape { return &Shape{Kind: ListKind, Elem: s.json(rest)} })
	case types[0] == "object" && additional != nil:
		return s.nest(j, 1, func() *Shape { return &Shape{Kind: MapKind, Elem: s.json(additional)} })
	}
	return &Shape{Kind: jsonKinds[types[0]]}
}
