package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// jsonComparison proves that a reader accepts whatever a writer does. What it cannot
// prove, it refuses. Like Confluent's, it takes oneOf's choices not to overlap.
type jsonComparison struct {
	effort
	assumed map[jsonPair]bool
	// trail has the assumed pairs in order. A failure takes back those that rested on it.
	trail []jsonPair
}

type jsonPair struct{ reader, writer *jsonschema.Schema }

func (s *jsonSchema) reads(writer language) error {
	c := jsonComparison{assumed: map[jsonPair]bool{}}
	err := c.covers(s.root, writer.(*jsonSchema).root)
	if c.steps > maxComparisonSteps {
		return errTooComplex
	}
	return err
}

// covers takes nil for a schema that allows all.
func (c *jsonComparison) covers(r, w *jsonschema.Schema) (err error) {
	defer c.leave()
	r, w = cmp.Or(r, anything), cmp.Or(w, anything)
	pair := jsonPair{r, w}
	if err := c.enter(0); err != nil || c.assumed[pair] || r.Bool != nil && *r.Bool || w.Bool != nil && !*w.Bool {
		return err
	}
	if r.Bool != nil {
		return errors.New("the writer may have it, and the reader does not allow it")
	}
	mark := len(c.trail)
	c.assumed[pair], c.trail = true, append(c.trail, pair)
	if err = c.coversParts(r, w); err != nil {
		for _, taken := range c.trail[mark:] {
			delete(c.assumed, taken)
		}
		c.trail = c.trail[:mark]
	}
	return err
}

func (c *jsonComparison) coversParts(r, w *jsonschema.Schema) error {
	if err := c.through(w, func(w *jsonschema.Schema) error { return c.coversKeywords(r, w) }); err != nil {
		return err
	}
	for _, part := range conjuncts(r) {
		if err := c.covers(part, w); err != nil {
			return err
		}
	}
	for _, choices := range [][]*jsonschema.Schema{r.AnyOf, r.OneOf} {
		if len(choices) > 0 {
			if err := c.through(w, func(w *jsonschema.Schema) error { return c.someCovers(choices, w) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// someCovers reports, of the choices' faults, the first that names a field.
func (c *jsonComparison) someCovers(choices []*jsonschema.Schema, w *jsonschema.Schema) error {
	var named error
	for _, choice := range choices {
		err := c.covers(choice, w)
		if err == nil || c.steps > maxComparisonSteps {
			return err
		}
		if _, ok := errors.AsType[*fault](err); ok && named == nil {
			named = err
		}
	}
	if types := typesOf(w); len(types) > 1 && w.Types != nil { // Each type may have a choice of its own.
		for _, name := range types {
			single := *w
			single.Types = new(jsonschema.Types)
			single.Types.Add(name)
			if err := c.someCovers(choices, &single); err != nil {
				return err
			}
		}
		return nil
	}
	return cmp.Or(named, errors.New("none of the reader's choices takes all that the writer allows"))
}

// through proves something of w's values: by w itself, by a schema that they
// must also match, or by each of w's choices.
func (c *jsonComparison) through(w *jsonschema.Schema, prove func(*jsonschema.Schema) error) error {
	defer c.leave()
	if err := c.enter(0); err != nil || w.Bool != nil && !*w.Bool {
		return err
	}
	direct := prove(w)
	if direct == nil {
		return nil
	}
	var indirect error
	for _, part := range conjuncts(w) {
		if indirect = c.through(part, prove); indirect == nil {
			return nil
		}
	}
	for _, choices := range [][]*jsonschema.Schema{w.AnyOf, w.OneOf} {
		for i, choice := range choices {
			if indirect = c.through(choice, prove); indirect != nil {
				break
			} else if i == len(choices)-1 {
				return nil
			}
		}
	}
	if w.Types != nil || w.Properties != nil {
		return direct
	}
	return cmp.Or(indirect, direct)
}

func conjuncts(s *jsonschema.Schema) []*jsonschema.Schema {
	if s.Ref == nil {
		return s.AllOf
	}
	return append(slices.Clip(s.AllOf), s.Ref)
}

// coversValues is for a writer that lists all its values.
func (c *jsonComparison) coversValues(r, w *jsonschema.Schema, values []any) error {
	budget := jsonBudget(maxComparisonSteps - c.steps)
	defer func() { c.steps = maxComparisonSteps - int(budget) }()
	for _, v := range values {
		if err := budget.validate(r, v); err != nil && (budget.validate(w, v) == nil || budget < 0) {
			text, _ := printDocument(v) // It was read from JSON.
			return fmt.Errorf("the writer allows %.100s, and the reader does not", text)
		}
	}
	return nil
}

func valuesOf(s *jsonschema.Schema) []any {
	switch {
	case s.Const != nil:
		return []any{*s.Const}
	case s.Enum != nil:
		return s.Enum.Values
	}
	return nil
}

// same is for the keywords that have no simple order of strictness. The reader may drop one.
func (c *jsonComparison) same(keyword string, r, w *jsonschema.Schema) error {
	if r != nil && (w == nil || c.covers(r, w) != nil || c.covers(w, r) != nil) {
		return stricter(keyword)
	}
	return nil
}

func stricter(keyword string) error {
	return fmt.Errorf("the reader's %q may refuse what the writer allows", keyword)
}
