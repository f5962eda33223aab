package group

import (
	"fmt"
	"regexp"
	"regexp/syntax"

	"caudal/internal/pattern"
)

// MaxPatternSize bounds both a pattern's bytes and the instructions that it
// compiles to, and so the time that it takes for each letter of a name.
const MaxPatternSize = 4096

// CompilePattern returns a test of whether an RE2 expression matches the whole of a name.
func CompilePattern(text string) (func(name string) bool, error) {
	tooLarge := fmt.Errorf("%w: it may have at most %d bytes, and compile to as many steps", ErrInvalidPattern, MaxPatternSize)
	if len(text) > MaxPatternSize {
		return nil, tooLarge
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidPattern, err)
	}
	if pattern.Size(parsed) > pattern.MaxSize {
		return nil, tooLarge
	}
	if program, err := syntax.Compile(parsed.Simplify()); err != nil || len(program.Inst) > MaxPatternSize {
		return nil, tooLarge
	}
	re, err := regexp.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidPattern, err)
	}
	// Putting anchors around the text would break a pattern that ends inside \Q.
	re.Longest()
	return func(name string) bool {
		span := re.FindStringIndex(name)
		return span != nil && span[1]-span[0] == len(name)
	}, nil
}
