package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	locale "golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A step is about the work of applying one subschema to one value.
const (
	jsonStepsPerByte = 64
	jsonMostSteps    = 2_000_000
	bytesPerStep     = 256
)

func (s *jsonSchema) check(d Datum) error {
	_, err := s.parseAndCheck(d.Payload)
	return err
}

func (s *jsonSchema) parseAndCheck(payload []byte) (any, error) {
	v, err := parseDocument(payload)
	if err != nil {
		return nil, err
	}
	budget := jsonBudget(min(4*s.subschemas+jsonStepsPerByte*len(payload), jsonMostSteps))
	return v, budget.validate(s.root, v)
}

// jsonBudget is the steps that are left. The library cannot be stopped, and a
// small schema can cost it exponential time, so its work is counted beforehand.
type jsonBudget int

func (b *jsonBudget) validate(s *jsonschema.Schema, v any) error {
	if b.apply(s, v, 0); *b < 0 {
		return errTooCostly
	}
	err := s.Validate(v)
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	for len(failure.Causes) > 0 {
		failure = slices.MinFunc(failure.Causes, func(a, b *jsonschema.ValidationError) int {
			return cmp.Or(len(b.InstanceLocation)-len(a.InstanceLocation), slices.Compare(a.InstanceLocation, b.InstanceLocation))
		})
	}
	path := failure.InstanceLocation
	switch k := failure.ErrorKind.(type) {
	case *kind.Required:
		path, err = append(path, k.Missing[0]), errors.New("it is required")
	case *kind.AdditionalProperties:
		path, err = append(path, slices.Min(k.Properties)), errors.New("the schema has no such property")
	default:
		err = fmt.Errorf("%.300s", k.LocalizedString(message.NewPrinter(locale.English)))
	}
	for _, step := range slices.Backward(path) {
		err = at(step, err)
	}
	return err
}

// apply charges for every subschema that the library might apply to v.
func (b *jsonBudget) apply(s *jsonschema.Schema, v any, depth int) {
	// Where a dynamic reference leads is not known beforehand. Only a draft's own schema can have brought one.
	if depth > maxComparisonDepth || s != nil && (s.DynamicRef != nil || s.RecursiveRef != nil) {
		*b = -1
	}
	if s == nil || *b < 0 {
		return
	}
	if *b -= jsonBudget(1 + depth/16); s.Bool != nil || !mayBe(s, v) {
		return
	}
	if s.Enum != nil {
		*b -= jsonBudget(weight(s.Enum.Values) / 16)
	}
	if s.Const != nil {
		*b -= jsonBudget(weight(*s.Const) / 16)
	}
	depth++
	for _, group := range [...][]*jsonschema.Schema{{s.Ref, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf} {
		for _, sub := range group {
			b.apply(sub, v, depth)
		}
	}
	switch v := v.(type) {
	case string:
		b.match(s.Pattern, v)
	case []any:
		first, rest := itemsOf(s)
		if *b -= jsonBudget(len(v) / 16); s.UniqueItems {
			*b -= jsonBudget(weight(v))
		}
		for i := 0; i < len(v) && *b >= 0; i++ {
			b.apply(itemAt(first, rest, i), v[i], depth)
			b.apply(s.Contains, v[i], depth)
			b.apply(s.UnevaluatedItems, v[i], depth)
		}
	case map[string]any:
		b.applyToObject(s, v, depth)
	}
}

func (b *jsonBudget) applyToObject(s *jsonschema.Schema, v map[string]any, depth int) {
	*b -= jsonBudget((len(v) + len(s.Required)) / 8)
	for _, dependency := range s.Dependencies {
		names, _ := dependency.([]string)
		sub, _ := dependency.(*jsonschema.Schema)
		*b -= jsonBudget(1 + len(names)/8)
		b.apply(sub, v, depth)
	}
	for _, names := range s.DependentRequired {
		*b -= jsonBudget(1 + len(names)/8)
	}
	for _, sub := range s.DependentSchemas {
		b.apply(sub, v, depth)
	}
	additional, _ := s.AdditionalProperties.(*jsonschema.Schema)
	for name, member := range v {
		b.match(nil, name)
		own := s.Properties[name]
		for p, sub := range s.PatternProperties {
			if b.match(p, name); *b >= 0 && p.MatchString(name) {
				b.apply(sub, member, depth)
			}
		}
		if b.apply(cmp.Or(own, additional, s.UnevaluatedProperties), member, depth); s.PropertyNames != nil {
			b.apply(s.PropertyNames, name, depth)
		}
		if *b < 0 {
			return
		}
	}
}

func (b *jsonBudget) match(r jsonschema.Regexp, text string) {
	if p, ok := r.(*pattern); ok {
		*b -= jsonBudget(1 + len(text)*p.size/bytesPerStep)
	}
	*b -= jsonBudget(len(text) / bytesPerStep)
}

// mayBe is false if the library will stop at "type".
func mayBe(s *jsonschema.Schema, v any) bool {
	if s.Types == nil {
		return true
	}
	var own jsonschema.Types
	switch v.(type) {
	case map[string]any:
		own.Add("object")
	case []any:
		own.Add("array")
	case string:
		own.Add("string")
	default:
		return true
	}
	return *s.Types&own != 0
}

// weight is the steps that comparing v may take.
func weight(v any) int {
	total := 1
	switch v := v.(type) {
	case string:
		total += len(v) / bytesPerStep
	case json.Number:
		if strings.ContainsAny(string(v), "eE") {
			total += 16
		}
	case []any:
		for _, item := range v {
			total += weight(item)
		}
	case map[string]any:
		for key, member := range v {
			total += len(key)/bytesPerStep + weight(member)
		}
	}
	return total
}

// itemsOf gives the schemas of an array's first items and of the others, in any draft.
func itemsOf(s *jsonschema.Schema) (first []*jsonschema.Schema, rest *jsonschema.Schema) {
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		return nil, items
	case []*jsonschema.Schema:
		return items, asSchema(s.AdditionalItems)
	}
	return s.PrefixItems, s.Items2020
}

func itemAt(first []*jsonschema.Schema, rest *jsonschema.Schema, i int) *jsonschema.Schema {
	if i < len(first) {
		return first[i]
	}
	return rest
}

var anything, nothing = &jsonschema.Schema{Bool: new(true)}, &jsonschema.Schema{Bool: new(false)}

// asSchema takes a keyword that may be a boolean. It is nil for one that allows all.
func asSchema(keyword any) *jsonschema.Schema {
	if keyword == false {
		return nothing
	}
	s, _ := keyword.(*jsonschema.Schema)
	return s
}

func typesOf(s *jsonschema.Schema) []string {
	if s.Types == nil {
		return []string{"null", "boolean", "number", "string", "array", "object"}
	}
	return s.Types.ToStrings()
}
