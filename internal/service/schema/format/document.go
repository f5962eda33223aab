package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// parseDocument reads JSON that is not too deep, and whose numbers are cheap to compute with exactly.
func parseDocument(text []byte) (any, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not JSON: it is not UTF-8")
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:min(int(syntax.Offset), len(text))]
		return nil, fmt.Errorf("it is not JSON: line %d: %w", 1+bytes.Count(before, []byte("\n")), err)
	} else if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return document, checkDocument(document, 0)
}

func checkDocument(v any, depth int) error {
	const mostDigits, longestExponent = 400, 3
	if depth > maxDepth {
		return errTooDeep
	}
	switch v := v.(type) {
	case map[string]any:
		for key, member := range v {
			if err := checkDocument(member, depth+1); err != nil {
				return at(key, err)
			}
		}
	case []any:
		for i, item := range v {
			if err := checkDocument(item, depth+1); err != nil {
				return at(index(i), err)
			}
		}
	case json.Number:
		e := strings.IndexAny(string(v), "eE")
		if len(v) > mostDigits || e >= 0 && len(strings.TrimLeft(string(v[e+1:]), "+-0")) > longestExponent {
			return fmt.Errorf("a number may have %d digits, and its exponent %d", mostDigits, longestExponent)
		}
	}
	return nil
}

// printDocument sorts the keys, and adds no space.
func printDocument(v any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return strings.TrimSuffix(text.String(), "\n"), err
}
