// Package pattern measures a client's regular expression before it is compiled.
//
// Compiling spells counted repeats out, so a few kilobytes can take over 100 MB.
package pattern

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

// MaxSize is far above what a pattern for names needs, and compiles in a few megabytes.
const MaxSize = 1 << 16

// Compile is regexp.Compile that refuses an expression above MaxSize.
func Compile(text string) (*regexp.Regexp, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if Size(tree) > MaxSize {
		return nil, fmt.Errorf("the expression comes to over %d instructions", MaxSize)
	}
	return regexp.Compile(text)
}

// Size is about the number of instructions that an expression compiles to.
func Size(tree *syntax.Regexp) int {
	size := 1 + len(tree.Rune)/16 // a class's ranges
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += Size(sub)
	}
	return size * max(tree.Min, tree.Max, 1)
}
