package archive

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"caudal/internal/record"
	"caudal/internal/service/schema/format"
)

// A schema past these limits gets one column of JSON.
const (
	maxLeaves = 500
	maxDepth  = 24
)

// maxValues bounds one event's values, nulls included: each empty record in a list takes one in every column below it.
const maxValues = 250_000

// Payload describes the bodies of a topic that has a schema.
type Payload struct {
	Shape *format.Shape
	// Decode gives what format.Datum's Value does, or nil for an event that has no schema or does not fit its own.
	Decode func(*record.Record) (any, error)
}

// column is the payload or a part of it. Each is optional.
type column struct {
	kind format.Kind
	name string
	node parquet.Node
	// Its leaf columns are [first, end). A map's keys are the first.
	first, end int
	// children are a record's fields, or the element of a list or a map.
	children []*column
}

func planPayload(shape *format.Shape) *column {
	if c := plan(shape, payloadColumn, 0); c != nil {
		return c
	}
	return plan(&format.Shape{Kind: format.AnyKind}, payloadColumn, 0)
}

// plan returns nil past the limits.
func plan(shape *format.Shape, first, depth int) *column {
	if first >= payloadColumn+maxLeaves || depth > maxDepth {
		return nil
	}
	c := &column{kind: shape.Kind, first: first, end: first}
	adopt := func(name string, shape *format.Shape) bool {
		child := plan(shape, c.end, depth+1)
		if child != nil {
			child.name, c.end, c.children = name, child.end, append(c.children, child)
		}
		return child != nil
	}
	switch {
	case c.kind == format.RecordKind && len(shape.Fields) > 0:
		group := newOrdered()
		for i, field := range shape.Fields {
			if group.Group[field.Name] != nil || !adopt(field.Name, field.Shape) {
				return nil
			}
			group.add(field.Name, c.children[i].node)
		}
		c.node = group
	case c.kind == format.ListKind:
		if !adopt("", shape.Elem) {
			return nil
		}
		c.node = parquet.List(c.children[0].node)
	case c.kind == format.MapKind:
		if c.end++; !adopt("", shape.Elem) {
			return nil
		}
		c.node = parquet.Map(parquet.String(), c.children[0].node)
	default:
		c.kind, c.node = leafOf(c.kind)
		c.end++
	}
	c.node = parquet.Optional(c.node)
	return c
}

func leafOf(kind format.Kind) (format.Kind, parquet.Node) {
	switch kind {
	case format.BoolKind:
		return kind, parquet.Leaf(parquet.BooleanType)
	case format.IntKind:
		return kind, parquet.Int(64)
	case format.FloatKind:
		return kind, parquet.Leaf(parquet.DoubleType)
	case format.StringKind:
		return kind, parquet.String()
	case format.BytesKind:
		return kind, parquet.Leaf(parquet.ByteArrayType)
	case format.TimeKind:
		return kind, parquet.Timestamp(parquet.Microsecond)
	}
	return format.AnyKind, parquet.JSON()
}

// addPayload leaves the payload null unless all of it fits.
func (w *parquetWriter) addPayload(r *record.Record) error {
	value, err := w.payload.Decode(r)
	w.room = maxValues
	top := level{room: &w.room}
	if err == nil && (!w.typed.shred(w.row, value, top) || w.room < 0) {
		for i := w.typed.first; i < w.typed.end; i++ {
			w.row[i] = w.row[i][:0]
		}
		w.typed.putNulls(w.row, top)
	}
	return err
}

// level is a value's place in Parquet's terms. depth counts the lists and maps above it.
type level struct {
	repetition, definition, depth int
	// room is how many more values the event may have.
	room *int
}

// item is the level of a list's or a map's item with that index.
func (l level) item(index int) level {
	l.definition, l.depth = l.definition+1, l.depth+1
	if index > 0 {
		l.repetition = l.depth
	}
	return l
}

func (c *column) putNulls(r row, at level) {
	*at.room -= c.end - c.first
	for i := c.first; i < c.end; i++ {
		r.put(i, parquet.Value{}, at.repetition, at.definition)
	}
}

// shred spreads a value over the leaf columns, and reports whether it fits them.
func (c *column) shred(r row, value any, at level) bool {
	if *at.room < 0 {
		return false
	}
	if value == nil {
		c.putNulls(r, at)
		return true
	}
	at.definition++
	switch c.kind {
	case format.RecordKind:
		fields, fits := value.(map[string]any)
		for _, child := range c.children {
			fits = fits && child.shred(r, fields[child.name], at)
		}
		return fits
	case format.ListKind:
		items, fits := value.([]any)
		if len(items) == 0 {
			c.putNulls(r, at)
		}
		for i, item := range items {
			fits = fits && c.children[0].shred(r, item, at.item(i))
		}
		return fits
	case format.MapKind:
		entries, fits := value.(map[string]any)
		if len(entries) == 0 {
			c.putNulls(r, at)
		}
		for i, key := range slices.Sorted(maps.Keys(entries)) {
			r.put(c.first, textValue(key), at.item(i).repetition, at.item(i).definition)
			fits = fits && utf8.ValidString(key) && c.children[0].shred(r, entries[key], at.item(i))
		}
		return fits
	}
	*at.room--
	leaf, fits := c.leaf(value)
	r.put(c.first, leaf, at.repetition, at.definition)
	return fits
}

func (c *column) leaf(value any) (_ parquet.Value, fits bool) {
	if c.kind == format.AnyKind {
		text, err := json.Marshal(value)
		return parquet.ByteArrayValue(text), err == nil
	}
	switch value := value.(type) {
	case bool:
		return parquet.BooleanValue(value), c.kind == format.BoolKind
	case int64:
		if c.kind == format.FloatKind {
			return parquet.DoubleValue(float64(value)), true
		}
		return parquet.Int64Value(value), c.kind == format.IntKind
	case float64:
		return parquet.DoubleValue(value), c.kind == format.FloatKind
	case string:
		return textValue(value), c.kind == format.BytesKind || c.kind == format.StringKind && utf8.ValidString(value)
	case []byte:
		return parquet.ByteArrayValue(value), c.kind == format.BytesKind || c.kind == format.StringKind && utf8.Valid(value)
	case time.Time:
		return parquet.Int64Value(value.UnixMicro()), c.kind == format.TimeKind && time.UnixMicro(value.UnixMicro()).Unix() == value.Unix()
	}
	return parquet.Value{}, false
}
