package format

import (
	"encoding/json"
	"math/big"
	"time"

	"github.com/twmb/avro"
)

// Kind is a type of decoded value.
type Kind uint8

// The kinds. AnyKind stands for unions, for recursion, and for what lies past the bounds of a Shape.
const (
	AnyKind    Kind = iota
	BoolKind        // bool
	IntKind         // int64
	FloatKind       // float64, or int64 for a whole number in JSON
	StringKind      // string
	BytesKind       // []byte
	TimeKind        // time.Time
	ListKind        // []any
	MapKind         // map[string]any
	RecordKind      // map[string]any
)

// Shape is a finite tree of types. Any value may be nil.
type Shape struct {
	Kind   Kind
	Fields []Field // of a record, which has at least one
	Elem   *Shape  // of a list or a map
}

// Field is a record's member.
type Field struct {
	Name  string
	Shape *Shape
}

// shaper unfolds a schema's graph into a tree.
type shaper struct {
	open   map[any]bool
	fields int
}

func newShaper() *shaper { return &shaper{open: map[any]bool{}} }

// nest builds the shape of a type that holds others.
func (s *shaper) nest(node any, fields int, build func() *Shape) *Shape {
	const deepest, mostFields = 16, 2000
	if fields == 0 || s.open[node] || len(s.open) == deepest || s.fields+fields > mostFields {
		return &Shape{}
	}
	s.open[node], s.fields = true, s.fields+fields
	defer delete(s.open, node)
	return build()
}

// plain brings what the libraries decode down to the types that Datum.Value promises. It changes v.
func plain(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, member := range v {
			v[key] = plain(member)
		}
	case []any:
		for i, item := range v {
			v[i] = plain(item)
		}
	case int32:
		return int64(v)
	case float32:
		return float64(v)
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if x, err := v.Float64(); err == nil {
			return x
		}
		return v.String()
	case *big.Rat:
		digits, _ := v.FloatPrec() // A decimal is always exact.
		return v.FloatString(digits)
	case time.Duration: // a time of day
		return time.Time{}.Add(v).Format("15:04:05.999999")
	case avro.Duration:
		return v.String()
	case [16]byte:
		return UUID(v).Dashed()
	}
	return v
}
