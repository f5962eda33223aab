package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// avroComparison follows "Schema Resolution" in Avro's specification. The
// library's own comparison has no bound, and recursive schemas can exhaust the stack.
type avroComparison struct {
	effort
	// assumed are the pairs that have passed or are under way. Any failure ends the comparison.
	assumed map[[2]*avroType]bool
}

var avroPromotions = map[avroKind][]avroKind{
	avroInt: {avroLong, avroFloat, avroDouble}, avroLong: {avroFloat, avroDouble}, avroFloat: {avroDouble},
	avroString: {avroBytes}, avroBytes: {avroString},
}

func (s *avroSchema) reads(writer language) error {
	c := avroComparison{assumed: map[[2]*avroType]bool{}}
	return c.reads(s.root, writer.(*avroSchema).root)
}

func (c *avroComparison) reads(r, w *avroType) error {
	defer c.leave()
	if err := c.enter(len(r.branches) + len(r.aliases)); err != nil || c.assumed[[2]*avroType{r, w}] {
		return err
	}
	switch {
	case w.kind == avroUnion:
		for _, branch := range w.branches {
			if err := c.reads(r, branch); err != nil {
				return err
			}
		}
		return nil
	case r.kind == avroUnion:
		if branch := c.branchFor(r, w); branch != nil {
			return c.reads(branch, w)
		}
		return fmt.Errorf("the reader's union has no branch for the writer's %s", w)
	case slices.Contains(avroPromotions[w.kind], r.kind):
		return nil
	case r.kind != w.kind || !r.answersTo(w.name):
		return fmt.Errorf("the reader's %s cannot read the writer's %s", r, w)
	case r.size != w.size:
		return fmt.Errorf("the reader's %s has %d bytes and the writer's has %d", r, r.size, w.size)
	case r.logical == "decimal" && w.logical == "decimal" && (r.precision != w.precision || r.scale != w.scale):
		return fmt.Errorf("the reader's decimal(%d,%d) is not the writer's decimal(%d,%d)", r.precision, r.scale, w.precision, w.scale)
	case r.elem != nil:
		return at("[]", c.reads(r.elem, w.elem))
	case r.kind < avroRecord:
		return nil
	}
	c.assumed[[2]*avroType{r, w}] = true
	c.steps += len(r.fields) + len(w.fields) + len(r.symbols) + len(w.symbols)
	if r.kind == avroEnum {
		return readsSymbols(r, w)
	}
	return c.readsFields(r, w)
}

// branchFor prefers the same type, then one that answers to its name, then a promotion.
func (c *avroComparison) branchFor(union, w *avroType) *avroType {
	for _, matches := range []func(*avroType) bool{
		func(b *avroType) bool { return b.kind == w.kind && b.name == w.name },
		func(b *avroType) bool { c.steps += len(b.aliases); return b.kind == w.kind && b.answersTo(w.name) },
		func(b *avroType) bool { return slices.Contains(avroPromotions[w.kind], b.kind) },
	} {
		if i := slices.IndexFunc(union.branches, matches); i >= 0 {
			return union.branches[i]
		}
	}
	return nil
}

func (t *avroType) answersTo(name string) bool {
	namespace, own := splitName(t.name)
	_, other := splitName(name)
	return own == other || slices.ContainsFunc(t.aliases, func(alias string) bool { return qualify(alias, namespace) == name })
}

func splitName(full string) (namespace, name string) {
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

func readsSymbols(r, w *avroType) error {
	known := make(map[string]bool, len(r.symbols))
	for _, symbol := range r.symbols {
		known[symbol] = true
	}
	for _, symbol := range w.symbols {
		if !known[symbol] && !r.hasDefault {
			return fmt.Errorf("the reader's %s lacks the symbol %.100q, and has no default", r, symbol)
		}
	}
	return nil
}

func (c *avroComparison) readsFields(r, w *avroType) error {
	written := make(map[string]*avroType, len(w.fields))
	for _, f := range w.fields {
		written[f.name] = f.of
	}
	for _, f := range r.fields {
		c.steps += len(f.aliases)
		source := written[f.name]
		for _, alias := range f.aliases {
			if other := written[alias]; other != nil && alias != f.name {
				if source != nil {
					return at(f.name, errors.New("by its name and aliases, it stands for two of the writer's fields"))
				}
				source = other
			}
		}
		if source == nil && !f.hasDefault {
			return at(f.name, errors.New("the writer lacks it, and the reader gives it no default"))
		}
		if source != nil {
			if err := c.reads(f.of, source); err != nil {
				return at(f.name, err)
			}
		}
	}
	return nil
}
