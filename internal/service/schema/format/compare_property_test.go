package format

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/avro"
)

// twins makes two schemas from the same choices, but for a few.
type twins struct {
	shared, own *rand.Rand
	drift       float64
}

func newTwins(seed uint64, drift float64) *twins {
	return &twins{shared: rand.New(rand.NewPCG(seed, 0)), own: rand.New(rand.NewPCG(seed, 1)), drift: drift}
}

func (g *twins) pick(n int) int {
	choice := g.shared.IntN(1 << 20)
	if g.own.Float64() < g.drift {
		choice = g.own.IntN(1 << 20)
	}
	return choice % n
}

// part keeps a change in one part from shifting the choices of the next.
func (g *twins) part(build func()) {
	outer := g.shared
	g.shared = rand.New(rand.NewPCG(outer.Uint64(), 0))
	build()
	g.shared = outer
}

type object = map[string]any

// avroType returns a type, and values that between them take every branch and symbol.
func (g *twins) avroType(name string, depth int) (document any, values []any) {
	kinds := 8
	if depth > 0 {
		kinds = 14
	}
	switch kind := g.pick(kinds); kind {
	case 0, 1, 2, 3, 4, 5:
		return []string{"int", "long", "float", "double", "string", "bytes"}[kind], []any{[]any{1, 2, 1.5, 2.5, "s", []byte("b")}[kind]}
	case 6:
		size := 1 + g.pick(2)
		return object{"type": "fixed", "name": name + "F", "size": size}, []any{make([]byte, size)}
	case 7:
		values = []any{"A", "B", "C"}[:1+g.pick(3)]
		enum := object{"type": "enum", "name": name + "E", "symbols": values}
		if g.pick(3) == 0 {
			enum["default"] = "A"
		}
		return enum, values
	case 8:
		items, values := g.avroType(name, depth-1)
		return object{"type": "array", "items": items}, []any{values}
	case 9, 10:
		var branches []any
		if g.pick(3) > 0 {
			branches, values = []any{"null"}, []any{nil}
		}
		branch, own := g.avroType(name, 0)
		tag, isPrimitive := branch.(string)
		if !isPrimitive {
			tag = branch.(object)["name"].(string)
		}
		for _, v := range own {
			values = append(values, object{tag: v})
		}
		return append(branches, branch), values
	}
	return g.avroRecord(name, depth)
}

func (g *twins) avroRecord(name string, depth int) (document any, values []any) {
	fields, first, choices := []any{}, object{}, map[string][]any{}
	for i := range 3 {
		g.part(func() {
			field := object{"name": fmt.Sprint("f", i)}
			absent, renamed, defaulted := g.pick(4) == 0, g.pick(6), g.pick(2) == 0
			if renamed < 2 {
				field["name"] = fmt.Sprint("g", i)
			}
			if renamed == 0 {
				field["aliases"] = []string{fmt.Sprint("f", i)}
			}
			own := field["name"].(string)
			var values []any
			if field["type"], values = g.avroType(fmt.Sprint(name, i), depth-1); absent {
				return
			}
			// Unlike the specification, the library takes null for a nullable field's default if it has none.
			if _, isPrimitive := field["type"].(string); values[0] == nil || defaulted && isPrimitive && field["type"] != "bytes" {
				field["default"] = values[0]
			}
			fields, first[own], choices[own] = append(fields, field), values[0], values
		})
	}
	values = []any{first}
	for _, field := range slices.Sorted(maps.Keys(choices)) {
		for _, v := range choices[field][1:] {
			other := maps.Clone(first)
			other[field] = v
			values = append(values, other)
		}
	}
	return object{"type": "record", "name": name + "R", "fields": fields}, values
}

func marshal(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAvroVerdictsAgreeWithReading(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(1500) {
		written, values := newTwins(seed, 0).avroRecord("T", 3)
		read, _ := newTwins(seed, 0.12).avroRecord("T", 3)
		writerText, readerText := marshal(t, written), marshal(t, read)
		if writerText == readerText {
			continue
		}
		writer := parse(t, Avro, writerText)
		verdict := parse(t, Avro, readerText).Reads(writer)
		codec := avro.MustParse(writerText)
		resolved, reading := avro.Resolve(codec, avro.MustParse(readerText))
		for _, v := range values {
			payload, err := codec.Encode(v)
			if err == nil {
				err = Datum{Schema: writer, Payload: payload}.Check()
			}
			if err != nil {
				t.Fatalf("seed %d: %s cannot write %v: %v", seed, writerText, v, err)
			}
			if reading == nil {
				_, reading = resolved.Decode(payload, new(any))
			}
		}
		if verdicts[verdict == nil]++; (verdict == nil) != (reading == nil) {
			t.Fatalf("seed %d\nwriter %s\nreader %s\nthe verdict is %v, and reading gave %v", seed, writerText, readerText, verdict, reading)
		}
	}
	if verdicts[true] < 200 || verdicts[false] < 200 {
		t.Errorf("too few of one verdict: %v", verdicts)
	}
}

func (g *twins) jsonSchema(depth int) (schema object) {
	schema = object{}
	add := func(keyword string, odds int, value func() any) {
		g.part(func() {
			if g.pick(odds) == 0 {
				schema[keyword] = value()
			}
		})
	}
	oneOf := func(choices ...any) func() any { return func() any { return choices[g.pick(len(choices))] } }
	add("type", 2, oneOf("object", "object", "array", "string", "integer", "number", []string{"string", "null"}))
	add("enum", 10, oneOf([]any{1, "a"}, []any{1, 2, "a", nil}))
	for _, keyword := range []string{"minimum", "exclusiveMaximum", "multipleOf", "maxLength", "minItems", "maxProperties"} {
		add(keyword, 8, oneOf(1, 2))
	}
	add("required", 5, oneOf([]string{"a"}, []string{"a", "b"}))
	if depth > 0 {
		sub := func() (s any) { g.part(func() { s = g.jsonSchema(depth - 1) }); return s }
		add("properties", 2, func() any { return object{[]string{"a", "b"}[g.pick(2)]: sub()} })
		add("patternProperties", 8, func() any { return object{[]string{"a", "[ab]"}[g.pick(2)]: sub()} })
		add("additionalProperties", 3, func() any { return oneOf(false, sub())() })
		add("items", 4, func() any { return oneOf(sub(), []any{sub()})() })
		for _, keyword := range []string{"anyOf", "allOf"} {
			add(keyword, 6, func() any { return []any{sub(), sub()} })
		}
		for _, keyword := range []string{"not", "if", "then", "contains"} {
			add(keyword, 10, sub)
		}
	}
	return schema
}

func TestCompatibleJSONSchemasTakeTheWritersValues(t *testing.T) {
	values := []any{nil, true, 0, 1, 2, 1.5, "a", "abc", []any{}, object{}}
	for _, v := range slices.Clone(values) {
		values = append(values, []any{v}, []any{1, v}, object{"a": v}, object{"b": v}, object{"c": v}, object{"a": 1, "b": v})
	}
	verdicts := map[bool]int{}
	for seed := range uint64(600) {
		writerText, readerText := marshal(t, newTwins(seed, 0).jsonSchema(2)), marshal(t, newTwins(seed, 0.05).jsonSchema(2))
		writer, reader := parse(t, JSON, writerText), parse(t, JSON, readerText)
		if err := writer.Reads(parse(t, JSON, writerText)); err != nil {
			t.Fatalf("seed %d: %s cannot read itself: %v", seed, writerText, err)
		}
		compatible := reader.Reads(writer) == nil
		if writerText == readerText {
			continue
		}
		verdicts[compatible]++
		for i := 0; compatible && i < len(values); i++ {
			payload := []byte(marshal(t, values[i]))
			if (Datum{Schema: writer, Payload: payload}).Check() == nil && (Datum{Schema: reader, Payload: payload}).Check() != nil {
				t.Fatalf("seed %d\nwriter %s\nreader %s\nare compatible, yet the reader refuses %s", seed, writerText, readerText, payload)
			}
		}
	}
	if verdicts[true] < 50 || verdicts[false] < 50 {
		t.Errorf("too few of one verdict: %v", verdicts)
	}
}
