package format

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// coversKeywords compares what two schemas say themselves, apart from $ref, allOf, anyOf and oneOf.
func (c *jsonComparison) coversKeywords(r, w *jsonschema.Schema) error {
	if values := valuesOf(w); values != nil {
		return c.coversValues(r, w, values)
	}
	if valuesOf(r) != nil {
		return stricter("enum")
	}
	readable, written := typesOf(r), typesOf(w)
	for _, t := range written {
		if !slices.Contains(readable, t) && (t != "integer" || !slices.Contains(readable, "number")) {
			return fmt.Errorf("the writer allows %s, and the reader wants %s", t, strings.Join(readable, " or "))
		}
	}
	for _, t := range written {
		var err error
		switch t {
		case "string":
			err = coversString(r, w)
		case "number", "integer":
			err = coversNumber(r, w)
		case "array":
			err = c.coversArray(r, w)
		case "object":
			err = c.coversObject(r, w)
		}
		if err != nil {
			return err
		}
	}
	if r.Not != nil && (w.Not == nil || c.covers(w.Not, r.Not) != nil) {
		return stricter("not")
	}
	return cmp.Or(c.same("if", r.If, w.If), c.covers(r.Then, w.Then), c.covers(r.Else, w.Else))
}

func atLeast(keyword string, r, w *int) error {
	if r != nil && *r > 0 && (w == nil || *w < *r) {
		return stricter(keyword)
	}
	return nil
}

func atMost(keyword string, r, w *int) error {
	if r != nil && (w == nil || *w > *r) {
		return stricter(keyword)
	}
	return nil
}

func coversString(r, w *jsonschema.Schema) error {
	switch {
	case r.Pattern != nil && (w.Pattern == nil || r.Pattern.String() != w.Pattern.String()):
		return stricter("pattern")
	case r.Format != nil && (w.Format == nil || r.Format.Name != w.Format.Name):
		return stricter("format")
	}
	return cmp.Or(atLeast("minLength", r.MinLength, w.MinLength), atMost("maxLength", r.MaxLength, w.MaxLength))
}

func coversNumber(r, w *jsonschema.Schema) error {
	// inside is true if the writer's bound is further in, towards sign, or if equal will do.
	inside := func(bound, writers *big.Rat, sign int, orEqual bool) bool {
		return bound == nil || writers != nil && (writers.Cmp(bound) == sign || orEqual && writers.Cmp(bound) == 0)
	}
	switch {
	case !inside(r.Minimum, w.Minimum, 1, true) && !inside(r.Minimum, w.ExclusiveMinimum, 1, true):
		return stricter("minimum")
	case !inside(r.ExclusiveMinimum, w.Minimum, 1, false) && !inside(r.ExclusiveMinimum, w.ExclusiveMinimum, 1, true):
		return stricter("exclusiveMinimum")
	case !inside(r.Maximum, w.Maximum, -1, true) && !inside(r.Maximum, w.ExclusiveMaximum, -1, true):
		return stricter("maximum")
	case !inside(r.ExclusiveMaximum, w.Maximum, -1, false) && !inside(r.ExclusiveMaximum, w.ExclusiveMaximum, -1, true):
		return stricter("exclusiveMaximum")
	case r.MultipleOf != nil && (w.MultipleOf == nil || r.MultipleOf.Sign() == 0 || !new(big.Rat).Quo(w.MultipleOf, r.MultipleOf).IsInt()):
		return stricter("multipleOf")
	}
	return nil
}

func (c *jsonComparison) coversArray(r, w *jsonschema.Schema) error {
	if r.UniqueItems && !w.UniqueItems {
		return stricter("uniqueItems")
	}
	readerFirst, readerRest := itemsOf(r)
	writerFirst, writerRest := itemsOf(w)
	readerRest, writerRest = cmp.Or(readerRest, r.UnevaluatedItems), cmp.Or(writerRest, w.UnevaluatedItems)
	for i := range max(len(readerFirst), len(writerFirst)) {
		if err := c.covers(itemAt(readerFirst, readerRest, i), itemAt(writerFirst, writerRest, i)); err != nil {
			return at(index(i), err)
		}
	}
	if r.Contains != nil {
		one := new(1)
		err := cmp.Or(c.same("contains", r.Contains, w.Contains),
			atLeast("minContains", cmp.Or(r.MinContains, one), cmp.Or(w.MinContains, one)), atMost("maxContains", r.MaxContains, w.MaxContains))
		if err != nil {
			return err
		}
	}
	return cmp.Or(at("[]", c.covers(readerRest, writerRest)), atLeast("minItems", r.MinItems, w.MinItems), atMost("maxItems", r.MaxItems, w.MaxItems))
}

func (c *jsonComparison) coversObject(r, w *jsonschema.Schema) error {
	c.steps += len(r.Required) + len(w.Required) + len(r.Properties) + len(w.Properties)
	promised := slices.Sorted(slices.Values(w.Required))
	for _, name := range r.Required {
		// As in Confluent's registry, a default stands in for a missing property.
		if _, found := slices.BinarySearch(promised, name); !found && (r.Properties[name] == nil || r.Properties[name].Default == nil) {
			return at(name, errors.New("the reader requires it, and the writer may leave it out"))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(r.Properties)), maps.Keys(w.Properties))))) {
		if err := c.coversProperty(r, w, name); err != nil {
			return at(name, err)
		}
	}
	return cmp.Or(c.coversOthers(r, w), c.coversDependencies(r, w), at("(names)", c.covers(r.PropertyNames, w.PropertyNames)),
		atLeast("minProperties", r.MinProperties, w.MinProperties), atMost("maxProperties", r.MaxProperties, w.MaxProperties))
}

// coversProperty needs each of the reader's schemas for a name to cover one of the writer's.
func (c *jsonComparison) coversProperty(r, w *jsonschema.Schema, name string) (err error) {
	written := c.schemasFor(w, name)
	for _, wanted := range c.schemasFor(r, name) {
		for _, offered := range written {
			if err = c.covers(wanted, offered); err == nil {
				break
			}
		}
		if err != nil && written[0] == nil {
			return errors.New(`the writer allows it any value, since it lacks "additionalProperties": false, and the reader does not`)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// schemasFor returns at least one.
func (c *jsonComparison) schemasFor(s *jsonschema.Schema, name string) (found []*jsonschema.Schema) {
	if own := s.Properties[name]; own != nil {
		found = append(found, own)
	}
	for p, sub := range s.PatternProperties {
		if c.steps += 1 + len(name)*p.(*pattern).size/bytesPerStep; c.steps <= maxComparisonSteps && p.MatchString(name) {
			found = append(found, sub)
		}
	}
	if found == nil {
		return []*jsonschema.Schema{others(s)}
	}
	return found
}

func others(s *jsonschema.Schema) *jsonschema.Schema {
	if s.AdditionalProperties == nil {
		return s.UnevaluatedProperties
	}
	return asSchema(s.AdditionalProperties)
}

// coversOthers is for the properties that neither schema names.
func (c *jsonComparison) coversOthers(r, w *jsonschema.Schema) error {
	byText := func(s *jsonschema.Schema) map[string]*jsonschema.Schema {
		patterns := map[string]*jsonschema.Schema{}
		for p, sub := range s.PatternProperties {
			patterns[p.String()] = sub
		}
		c.steps += len(patterns)
		return patterns
	}
	wanted, offered := byText(r), byText(w)
	for _, text := range slices.Sorted(maps.Keys(wanted)) {
		sources := []*jsonschema.Schema{offered[text]}
		if sources[0] == nil { // Any of the writer's patterns may overlap a new one.
			sources = append(slices.Collect(maps.Values(offered)), others(w))
		}
		for _, source := range sources {
			if err := c.covers(wanted[text], source); err != nil {
				return at(text, err)
			}
		}
	}
	for _, text := range slices.Sorted(maps.Keys(offered)) {
		if wanted[text] == nil {
			if err := c.covers(others(r), offered[text]); err != nil {
				return at(text, err)
			}
		}
	}
	return at("(additionalProperties)", c.covers(others(r), others(w)))
}

func (c *jsonComparison) coversDependencies(r, w *jsonschema.Schema) error {
	// of gives what a property's presence asks for, in any draft.
	of := func(s *jsonschema.Schema, name string) ([]string, *jsonschema.Schema) {
		names, _ := s.Dependencies[name].([]string)
		sub, _ := s.Dependencies[name].(*jsonschema.Schema)
		return slices.Concat(names, s.DependentRequired[name]), cmp.Or(sub, s.DependentSchemas[name])
	}
	names := slices.Concat(slices.Sorted(maps.Keys(r.Dependencies)), slices.Sorted(maps.Keys(r.DependentRequired)), slices.Sorted(maps.Keys(r.DependentSchemas)))
	for _, name := range names {
		wantedNames, wanted := of(r, name)
		offeredNames, offered := of(w, name)
		c.steps += len(wantedNames) * (len(offeredNames) + len(w.Required)) / 8
		if err := c.covers(wanted, offered); err != nil {
			return err
		}
		for _, other := range wantedNames {
			if !slices.Contains(offeredNames, other) && !slices.Contains(w.Required, other) {
				return at(other, fmt.Errorf("the reader requires it beside %.100q, and the writer does not", name))
			}
		}
	}
	return nil
}
