package schema

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"caudal/internal/service/schema/format"
)

const (
	// A parsed schema takes some tens of times the memory of its text.
	maxParsedText  = 8 << 20
	parsedOverhead = 512
	parsersAtOnce  = 2
)

// parser limits how many schemas are parsed or compared at once, and keeps those that were used last.
type parser struct {
	turns chan struct{}

	mu     sync.Mutex
	parsed *simplelru.LRU[*Schema, *format.Schema]
	text   int
}

func newParser() *parser {
	p := &parser{turns: make(chan struct{}, parsersAtOnce)}
	// It fails only for a size below 1.
	p.parsed, _ = simplelru.NewLRU(math.MaxInt, func(_ *Schema, gone *format.Schema) { p.text -= gone.Size + parsedOverhead })
	return p
}

func (p *parser) inTurn(ctx context.Context, work func() error) error {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *parser) parse(ctx context.Context, in *state, s *Schema) (parsed *format.Schema, _ error) {
	imports, err := in.imports(s)
	if err == nil {
		err = p.inTurn(ctx, func() (err error) {
			parsed, err = format.Parse(s.Type, s.Text, imports)
			return err
		})
	}
	return parsed, err
}

// stored is parse for one of the state's own schemas.
func (p *parser) stored(ctx context.Context, in *state, s *Schema) (*format.Schema, error) {
	p.mu.Lock()
	parsed, ok := p.parsed.Get(s)
	p.mu.Unlock()
	if ok {
		return parsed, nil
	}
	parsed, err := p.parse(ctx, in, s)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.parsed.Remove(s)
	p.parsed.Add(s, parsed)
	for p.text += parsed.Size + parsedOverhead; p.text > maxParsedText; {
		p.parsed.RemoveOldest()
	}
	return parsed, nil
}

// imports lists what a schema refers to, directly or not, each after its own. Of two with one name, the first counts.
func (s *state) imports(root *Schema) (imports []format.Import, _ error) {
	seen := map[string]bool{}
	var visit func(*Schema) error
	visit = func(schema *Schema) error {
		for _, ref := range schema.References {
			if seen[ref.Name] {
				continue
			}
			if seen[ref.Name] = true; len(seen) > format.MaxImports {
				return fmt.Errorf("%w: it has more than %d references, direct or not", format.ErrInvalid, format.MaxImports)
			}
			v, err := s.version(ref.Subject, ref.Version, true)
			if err == nil {
				err = visit(v.Schema)
			}
			if err != nil {
				return err
			}
			imports = append(imports, format.Import{Name: ref.Name, Text: v.Text})
		}
		return nil
	}
	err := visit(root)
	return imports, err
}
