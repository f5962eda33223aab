package format

import (
	"fmt"
	"testing"
)

type comparisons []struct{ writer, reader, refusal string }

func (cases comparisons) run(t *testing.T, kind Type, wrap func(string) string) {
	t.Helper()
	for _, c := range cases {
		writer, reader := parse(t, kind, wrap(c.writer)), parse(t, kind, wrap(c.reader))
		expect(t, c.reader+" reading "+c.writer, reader.Reads(writer), c.refusal)
		expect(t, c.reader+" reading itself", reader.Reads(parse(t, kind, wrap(c.reader))), "")
	}
}

func TestAvroRefusalsNameTheirField(t *testing.T) {
	const decimal = `{"name":"a","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":%d}}`
	comparisons{
		{`{"name":"a","type":"int"}`, `{"name":"b","aliases":["a"],"type":["null","double"]}`, ""},
		{`{"name":"a","type":["null","R"]}`, `{"name":"a","type":["R","null"]},{"name":"b","type":"int","default":0}`, ""},
		{``, `{"name":"b","type":["null","int"]}`, `field "b": the writer lacks it`},
		{
			`{"name":"a","type":{"type":"array","items":{"type":"record","name":"L","fields":[{"name":"n","type":"long"}]}}}`,
			`{"name":"a","type":{"type":"array","items":{"type":"record","name":"L","fields":[{"name":"n","type":"int"}]}}}`,
			`field "a[].n": the reader's int cannot read the writer's long`,
		},
		{`{"name":"a","type":{"type":"enum","name":"E","symbols":["X","Y"]}}`, `{"name":"a","type":{"type":"enum","name":"E","symbols":["X"]}}`, `lacks the symbol "Y"`},
		{fmt.Sprintf(decimal, 2), fmt.Sprintf(decimal, 3), "decimal(9,3) is not the writer's decimal(9,2)"},
	}.run(t, Avro, avroRecordOf)
}

// Two cycles of records with the same short name have as many pairs as the product of their lengths.
func TestAvroComparisonIsBounded(t *testing.T) {
	cycle := func(length int) *Schema {
		return parse(t, Avro, `{"type":"record","name":"n0.R","fields":[`+repeat(length-1, ",", func(i int) string {
			return fmt.Sprintf(`{"name":"f%d_%d","default":null,"type":["null",{"type":"record","name":"n%d.R","fields":[{"name":"next","type":["null","n%d.R"]}]}]}`, length, i, i+1, i)
		})+fmt.Sprintf(`,{"name":"next","type":["null","n%d.R"]}]}`, length-1))
	}
	expect(t, "two cycles", cycle(101).Reads(cycle(100)), "too intricate")
}

func TestJSONRefusalsNameTheirField(t *testing.T) {
	const closed = `"type":"object","additionalProperties":false,`
	comparisons{
		{closed + `"properties":{}`, closed + `"properties":{"a":{"type":"string"}}`, ""},
		{`"properties":{"a":{"type":"string"}}`, `"properties":{}`, ""},
		{`"properties":{}`, `"properties":{"a":{"type":"string"}}`, `field "a": the writer allows it any value`},
		{closed + `"properties":{"a":{}}`, closed + `"properties":{}`, `field "a": the writer may have it`},
		{`"properties":{"a":{}}`, `"properties":{"a":{}},"required":["a"]`, `field "a": the reader requires it`},
		{`"properties":{"a":{"default":1}}`, `"properties":{"a":{"default":1}},"required":["a"]`, ""},
		{`"items":{"properties":{"n":{"type":"number"}}}`, `"items":{"properties":{"n":{"type":"integer"}}}`, `field "[].n": the writer allows number`},
		{`"type":"integer","minimum":1`, `"type":"number","exclusiveMinimum":0`, ""},
		{`"enum":["a","b"]`, `"enum":["a"]`, `the writer allows "b"`},
		{`"enum":["a"]`, `"type":"string","pattern":"^a"`, ""},
		{`"type":"string"`, `"oneOf":[{"type":"null"},{"type":"string"}]`, ""},
		{`"type":["string","null"]`, `"oneOf":[{"type":"null"},{"type":"string"}]`, ""},
		{`"oneOf":[{"type":"null"},{"type":"string"}]`, `"type":"string"`, "the writer allows null"},
		{
			`"$ref":"#/definitions/n","definitions":{"n":{"properties":{"next":{"$ref":"#/definitions/n"},"v":{"maxLength":5}}}}`,
			`"properties":{"next":{"$ref":"#"},"v":{"maxLength":4}}`, `v": the reader's "maxLength"`,
		},
		{`"dependencies":{"a":["b"]}`, `"dependencies":{"a":["b","c"]}`, `field "c": the reader requires it beside "a"`},
		{`"if":{"required":["a"]},"then":{"required":["b"]}`, `"if":{"required":["c"]},"then":{"required":["b"]}`, `"if"`},
	}.run(t, JSON, func(body string) string { return "{" + body + "}" })
}

func TestProtobufRefusalsNameTheirField(t *testing.T) {
	comparisons{
		{`message A { int32 a = 1; string b = 2; bool gone = 3; }`, `message A { int64 renamed = 1; repeated bytes b = 2; A added = 4; } message B {}`, ""},
		{`message A { map<string, int32> a = 1; }`, `message A { map<string, int64> b = 1; }`, ""},
		{`message A { int32 a = 1; }`, `message A { oneof o { int32 a = 1; int32 b = 2; } }`, ""},
		{`message A { message L { int32 n = 1; } }`, `message A { message L { string n = 1; } }`, `field "A.L.n": the reader's string cannot read the writer's int32`},
		{`message A { map<string, int32> a = 1; }`, `message A { map<string, float> a = 1; }`, `field "A.a.value"`},
		{`message A { A a = 1; } message B {}`, `message A { B a = 1; } message B {}`, "shop.B cannot read the writer's shop.A"},
		{`message A {} message B {}`, `message A {}`, "lacks the writer's message shop.B"},
		{`message A { repeated int32 a = 1; }`, `message A { int32 a = 1; }`, "the writer repeats it"},
		{`message A { int32 a = 1; int32 b = 2; }`, `message A { oneof o { int32 a = 1; int32 b = 2; } }`, `field "A.b": the writer may set both`},
		{`message A { oneof o { int32 a = 1; int32 b = 2; } }`, `message A { oneof o { int32 a = 1; } }`, `field "A.b": the reader's oneof o lacks it`},
	}.run(t, Protobuf, proto3)
	comparisons{
		{`message A { optional int32 a = 1; }`, `message A { required int32 a = 1; }`, `field "A.a": the reader requires it`},
		{`package a; message A {}`, `package b; message A {}`, `package is "b"`},
	}.run(t, Protobuf, func(text string) string { return text })
}
