package format

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/event"
	"caudal/internal/record"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func parse(t failer, kind Type, text string, imports ...Import) *Schema {
	t.Helper()
	s, err := Parse(kind, text, imports)
	if err != nil {
		t.Fatalf("%.300s: %v", text, err)
	}
	return s
}

// expect wants no error if refusal is empty.
func expect(t *testing.T, what string, err error, refusal string) {
	t.Helper()
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		t.Errorf("%.300s\ngave %v\nwant %q", what, err, refusal)
	}
}

func avroRecordOf(fields string) string {
	return `{"type":"record","name":"R","fields":[` + fields + `]}`
}

func proto3(body string) string { return `syntax = "proto3"; package shop; ` + body }

func repeat(n int, separator string, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

func TestSchemasReachNoFileOrURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	dir := t.TempDir()
	t.Chdir(dir)
	for name, text := range map[string]string{"a.json": `{}`, "a.proto": `syntax = "proto3";`} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, location := range []string{"a.json", "file://" + filepath.Join(dir, "a.json"), server.URL + "/a.json"} {
		_, err := Parse(JSON, fmt.Sprintf(`{"$ref":%q}`, location), nil)
		expect(t, location, err, "nothing is fetched")
		_, err = Parse(JSON, fmt.Sprintf(`{"$schema":%q}`, location), nil)
		expect(t, location, err, "not one of JSON Schema's drafts")
	}
	for _, name := range []string{"a.proto", filepath.Join(dir, "a.proto")} {
		_, err := Parse(Protobuf, proto3(fmt.Sprintf("import %q;", name)), nil)
		expect(t, name, err, "nothing is fetched")
	}
}

// doubling defines records that each hold the one before twice.
func doubling(levels int, first, attributes string) string {
	return avroRecordOf(`{"name":"f0","type":{"type":"record","name":"D0","fields":[` + first + `]}},` + repeat(levels, ",", func(i int) string {
		return fmt.Sprintf(`{"name":"f%d","type":{"type":"record","name":"D%[1]d","fields":[{"name":"a","type":"D%d"%s},{"name":"b","type":"D%[2]d"%[3]s}]}}`, i+1, i, attributes)
	}))
}

func TestBadSchemasAreRefused(t *testing.T) {
	for _, c := range []struct {
		kind          Type
		text, refusal string
	}{
		{Avro, " ", "empty"},
		{Avro, "\"\xff\"", "not UTF-8"},
		{Avro, `"int"` + strings.Repeat(" ", MaxText), "the most is 1048576"},
		{Avro, avroRecordOf(`{"name":"a","type":"Other"}`), `field "a": the type "Other" is not defined`},
		{Avro, avroRecordOf(`{"name":"a","type":"int","default":"x"}`), "default"},
		{Avro, avroRecordOf(`{"name":"a"}`), "a type is missing"},
		{Avro, strings.Repeat(`{"type":"array","items":`, 300) + `"int"` + strings.Repeat("}", 300), "200 deep"},
		{Avro, `{"type":"fixed","size":1,"name":"F","namespace":"` + strings.Repeat("n", 600) + `"}`, "longer than 512"},
		{Avro, doubling(60, `{"name":"n","type":"int","default":0}`, `,"default":{}`), "its defaults"},
		{Avro, avroRecordOf(`{"name":"a","type":"R","default":{}}`), "its defaults hold themselves"},
		{JSON, `{"type":"record"}`, "/type"},
		{JSON, `{"maximum":1e999999}`, "its exponent 3"},
		{JSON, `{"pattern":"(?=a)"}`, "without lookaround"},
		{JSON, `{"pattern":"(` + strings.Repeat("a", 100) + `){1000}"}`, "instructions"},
		{JSON, `{"allOf":[` + repeat(100, ",", func(i int) string { return fmt.Sprintf(`{"pattern":"(abcde%d){1000}"}`, i) }) + `]}`, "all of them"},
		{JSON, `{"anyOf":[` + strings.Repeat("{},", maxSubschemas) + `{}]}`, "more than 10000 objects"},
		{JSON, `{"properties":{"` + strings.Repeat("a", 5000) + `":{}}}`, "more than 4096 bytes"},
		{JSON, `{"$dynamicRef":"#a"}`, "not supported"},
		{Protobuf, proto3("message A { B b = 1; }"), "line 1:"},
		{Protobuf, proto3(strings.Repeat("message A { /* } */ ", 40_000)), "64 deep"},
		{Protobuf, proto3("message " + strings.Repeat("A", 600) + " {}"), "longer than 512"},
		{Protobuf, "bm90IGEgZGVzY3JpcHRvcg==", "neither Protobuf source nor"},
	} {
		_, err := Parse(c.kind, c.text, nil)
		expect(t, c.text, err, c.refusal)
	}
	_, err := Parse(Protobuf, `import "a";`, []Import{{"a", `import "b";`}, {"b", `import "a";`}})
	expect(t, "a cycle of imports", err, "imports itself")
}

func TestSmallEventsCannotCostMuch(t *testing.T) {
	exponential := `{"$ref":"#/definitions/d0","definitions":{` + repeat(60, ",", func(i int) string {
		return fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/definitions/d%d"},{"$ref":"#/definitions/d%[2]d"}]}`, i, i+1)
	}) + `,"d60":{}}}`
	nested := []byte{}
	for range 300 {
		nested = append([]byte{0x0a, byte(len(nested)) | 0x80, byte(len(nested) >> 7)}, nested...)
	}
	for _, c := range []struct {
		kind                   Type
		text, payload, refusal string
	}{
		{Avro, doubling(60, "", ""), "", "too many steps"},
		{Avro, `{"type":"array","items":"null"}`, "\xfe\xff\xff\xff\x0f\x00", "too many steps"},
		{Avro, avroRecordOf(`{"name":"next","type":["null","R"]}`), strings.Repeat("\x02", 5000), "200 deep"},
		{JSON, exponential, "1", "too many steps"},
		{JSON, `{"allOf":[{"$ref":"#"}]}`, "1", "too many steps"},
		{JSON, `{"items":{"allOf":[{"$ref":"#"},{"$ref":"#"}]}}`, strings.Repeat("[", 60) + strings.Repeat("]", 60), "too many steps"},
		{JSON, `{"$id":"https://example.com/","allOf":[{"$ref":"//json-schema.org/draft/2020-12/schema"}]}`, `{"not":{}}`, "too many steps"},
		{JSON, `{"minimum":0}`, "1e99999999", "its exponent 3"},
		{JSON, `{"pattern":"^(a+)+$"}`, `"` + strings.Repeat("a", 100) + `b"`, "does not match pattern"},
		{Protobuf, proto3("message A { A a = 1; }"), string(nested), "200 deep"},
	} {
		expect(t, c.text, Datum{Schema: parse(t, c.kind, c.text), Payload: []byte(c.payload)}.Check(), c.refusal)
	}
}

func TestMismatchesNameTheirField(t *testing.T) {
	avro := parse(t, Avro, avroRecordOf(`{"name":"ok","type":"boolean"},{"name":"lines","type":{"type":"array","items":`+
		`{"type":"record","name":"L","fields":[{"name":"sku","type":["null","string"]}]}}}`))
	json := parse(t, JSON, `{"required":["id"],"additionalProperties":false,"properties":{"id":{},"re":{"format":"regex"},"lines":{"items":{"$ref":"line.json"}}}}`,
		Import{"line.json", `{"properties":{"sku":{"type":"string","pattern":"^\\u0041"}}}`})
	protobuf := parse(t, Protobuf, `message A { required int32 id = 1; optional B b = 2; repeated fixed32 n = 3; } message B { optional string sku = 1; }`)
	for _, c := range []struct {
		schema           *Schema
		payload, refusal string
	}{
		{avro, "\x01\x02\x02\x02a\x00", ""},
		{avro, "\x01\x01\x06\x02\x02a\x00", ""},
		{avro, "\x01\x01\x08\x02\x02a\x00", "claims 4 bytes and has 3"},
		{avro, "\x07", `field "ok": 7 is not a boolean`},
		{avro, "\x01\x04\x00\x04", `field "lines[1].sku": 2 is not the index`},
		{avro, "\x01\x02\x02\x02\xff\x00", `field "lines[0].sku": the string is not UTF-8`},
		{avro, "\x01\x02\x02\x10a", "ends too early"},
		{avro, "\x01\x00\x00", "1 bytes follow"},
		{json, `{"id":1,"re":"a+","lines":[{"sku":"A"}]}`, ""},
		{json, `{}`, `field "id": it is required`},
		{json, `{"id":1,"di":2}`, `field "di": the schema has no such property`},
		{json, `{"id":1,"lines":[{},{"sku":5}]}`, `field "lines.1.sku": got number, want string`},
		{json, `{"id":1} 2`, "not JSON"},
		{protobuf, "\x08\x01\x12\x03\x0a\x01a\x1a\x041234", ""},
		{protobuf, "", `field "id": it is required`},
		{protobuf, "\x08\x01\x12\x02\x08\x01", `field "b.sku": wire type 0 does not hold a string`},
		{protobuf, "\x08\x01\x1a\x03123", `field "n": the data ends`},
		{protobuf, "\x08\x01\x48\x01", "no field with the number 9"},
	} {
		expect(t, fmt.Sprintf("%s %q", c.schema.Type, c.payload), Datum{Schema: c.schema, Payload: []byte(c.payload)}.Check(), c.refusal)
	}
}

// Whatever passes the check must decode, since readers rely on it.
func TestCheckedBytesDecode(t *testing.T) {
	schemas := []*Schema{
		parse(t, Avro, avroRecordOf(`{"name":"a","type":["null","int","R",{"type":"map","values":"string"}]},{"name":"b","type":{"type":"array","items":"boolean"}}`)),
		parse(t, Protobuf, `message A { optional A a = 1; repeated sint32 b = 2; map<int32, string> c = 3; optional group G = 4 { optional bool d = 1; } }`),
	}
	bits := rapid.SampledFrom([]byte{0, 0, 0, 1, 2, 2, 3, 4, 6, 0x08, 0x0a, 0x10, 0x12, 0x1a, 0x23, 0x24, 0x80, 0xff})
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		for _, payload := range rapid.SliceOfN(rapid.SliceOfN(bits, 1, 6), 250, 250).Draw(t, "payloads") {
			for _, s := range schemas {
				if d := (Datum{Schema: s, Payload: payload}); d.Check() == nil {
					passed++
					if _, err := d.JSON(); err != nil {
						t.Fatalf("%s %x: %v", s.Type, payload, err)
					}
				}
			}
		}
	})
	if passed < 50 {
		t.Errorf("only %d payloads passed", passed)
	}
}

func describeShape(s *Shape) string {
	text := []string{"any", "bool", "int", "float", "string", "bytes", "time", "list", "map", ""}[s.Kind]
	if s.Elem != nil {
		return text + " of " + describeShape(s.Elem)
	} else if s.Kind == RecordKind {
		return "{" + repeat(len(s.Fields), ", ", func(i int) string { return s.Fields[i].Name + " " + describeShape(s.Fields[i].Shape) }) + "}"
	}
	return text
}

func TestValuesAndShapes(t *testing.T) {
	at := time.UnixMilli(1500).UTC()
	for _, c := range []struct {
		schema      *Schema
		text, shape string
		value       object
	}{
		{
			parse(t, Avro, avroRecordOf(`{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"m","type":["null","shop.M"]},`+
				`{"name":"next","type":["null","R"]},{"name":"tags","type":{"type":"map","values":"int"}}`),
				Import{"shop.M", `{"type":"record","name":"shop.M","fields":[{"name":"x","type":"float"}]}`}),
			`{"at":1500,"m":{"x":1.5},"next":null,"tags":{"a":1}}`, "{at time, m {x float}, next any, tags map of int}",
			object{"at": at, "m": object{"x": 1.5}, "next": nil, "tags": object{"a": int64(1)}},
		},
		{
			parse(t, JSON, `{"$id":"https://example.com/a/r.json","properties":{"id":{"type":["integer","null"]},"m":{"$ref":"m.json"},"next":{"$ref":"#"}}}`,
				Import{"m.json", `{"type":"array","items":{"type":"number"}}`}),
			`{"id":9007199254740993,"m":[1.5]}`, "{id int, m list of float, next any}", object{"id": int64(9007199254740993), "m": []any{1.5}},
		},
		{
			parse(t, Protobuf, proto3(`import "google/protobuf/timestamp.proto"; import "google/type/month.proto";
				message A { google.protobuf.Timestamp at = 1; repeated google.type.Month in_months = 2; map<int32, bytes> m = 3; A next = 4; uint32 n = 5; }`)),
			`{"at":"1970-01-01T00:00:01.500Z","in_months":["MAY"],"m":{"1":"YQ=="}}`, "{at time, in_months list of string, m map of bytes, next any, n int}",
			object{"at": at, "in_months": []any{"MAY"}, "m": object{"1": []byte("a")}, "next": nil, "n": int64(0)},
		},
	} {
		d, err := c.schema.Encode([]byte(c.text), nil)
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		if text, err := d.JSON(); err != nil || string(text) != c.text {
			t.Errorf("%s came back as %s, %v", c.text, text, err)
		}
		if value, err := d.Value(); err != nil || !reflect.DeepEqual(value, c.value) {
			t.Errorf("%s is %#v, %v", c.text, value, err)
		}
		if shape := describeShape(c.schema.Shape()); shape != c.shape {
			t.Errorf("the shape is %s, want %s", shape, c.shape)
		}
	}
}

func TestEveryFormOfASchemaHasOneIdentity(t *testing.T) {
	identity := func(s *Schema) []byte {
		id, err := s.Identity()
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	imports := ""
	for name := range knownProtoFiles {
		imports += fmt.Sprintf("import %q;", name)
	}
	for _, c := range []struct {
		kind              Type
		text, same, other string
	}{
		{
			Avro, `{"type":"record","name":"R","namespace":"a","fields":[{"name":"f","type":["R",{"type":"fixed","name":"F","namespace":"","size":1}]}]}`,
			`{"fields":[{"type":[{"type":"a.R"},{"size":1,"type":"fixed","name":"F","namespace":""}],"name":"f"}], "name":"a.R","type":"record"}`,
			`{"type":"record","name":"R","namespace":"a","fields":[{"name":"f","type":["R",{"type":"fixed","name":"F","size":1}]}]}`,
		},
		{JSON, `{"type":"string","title":"<"}`, "{\r\n\"title\":\"\\u003c\", \"type\":\"string\"}", `{"type":"string"}`},
		{
			Protobuf, proto3(imports + `message A { optional int32 a_b = 1 [(confluent.field_meta).tags = "x"]; map<string, A> c = 2; } message B {}`),
			proto3(imports + "// a note\r\n" + `message A { map<string, .shop.A> c = 2; optional int32 a_b = 1 [(confluent.field_meta) = {tags: ["x"]}]; } message B {}`),
			proto3(imports + `message B {} message A { optional int32 a_b = 1 [(confluent.field_meta).tags = "x"]; map<string, A> c = 2; }`),
		},
	} {
		s := parse(t, c.kind, c.text)
		normal, err := s.Normal()
		forms := []string{c.same, normal}
		if c.kind == Protobuf && err == nil {
			var serialized string
			serialized, err = s.Serialized()
			printed, _ := parse(t, c.kind, serialized).Normal()
			forms = append(forms, serialized, printed)
		}
		for _, form := range forms {
			if err != nil || !bytes.Equal(identity(parse(t, c.kind, form)), identity(s)) {
				t.Errorf("%s\nis not %s (%v)", form, c.text, err)
			}
		}
		if bytes.Equal(identity(parse(t, c.kind, c.other)), identity(s)) {
			t.Errorf("%s is taken for %s", c.other, c.text)
		}
	}
}

func TestFrames(t *testing.T) {
	id := UUID{1, 15: 2}
	protobuf := parse(t, Protobuf, proto3("message A {} message B { message C {} }"))
	header := func(key, value string) []record.Header { return []record.Header{{Key: key, Value: []byte(value)}} }
	for _, c := range []struct {
		value   string
		headers []record.Header
		want    string
	}{
		{"{}", nil, `0 [] "{}"`},
		{"\x00\x00\x00\x01\x02\x00x", nil, `258 [] "x"`},
		{string(Datum{Schema: protobuf, Message: []int{1, 0}, Payload: []byte("x")}.Framed(7)), nil, `7 [1 0] "x"`},
		{"\x00x", header("__value_schema_id", "\x01"+string(id[:])+"\x02\x02"), id.String() + ` [1] "\x00x"`},
		{"{}", header("__key_schema_id", "\x01"+string(id[:])), `0 [] "{}"`},
		{"\x00x", header("Content-Type", Avro.ContentType(id)), id.String() + ` [] "\x00x"`},
		{"\x00x", []record.Header{event.WithContentType(JSON.ContentType(id))}, id.String() + ` [] "\x00x"`},
		{"{}", header("schemaId", id.String()), id.String() + ` [] "{}"`},
		{"{}", header("content-type", "application/cloudevents+json"), `0 [] "{}"`},
		{"\x00\x00\x01", nil, "cut short"},
		{"\x00\x00\x00\x00\x01", nil, "malformed"},
		{"\x00\x00\x00\x00\x01\x04\x02", nil, "malformed"},
		{"\x00\x00\x00\x00\x01\x02\x01", nil, "malformed"},
	} {
		var d Datum
		frame, err := ReadFrame(&record.Record{Value: []byte(c.value), Headers: c.headers}, ValuePart)
		if err == nil {
			d, err = frame.Datum(protobuf)
		}
		got := fmt.Sprintf("%s %v %q", frame.Tag, d.Message, d.Payload)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %q: got %s, %v; want %s", c.value, c.headers, got, err, c.want)
		}
	}
}

func FuzzParseAndCheck(f *testing.F) {
	f.Add(avroRecordOf(`{"name":"a","type":["null","R"]}`), []byte{2, 0})
	f.Add(`{"items":{"$ref":"#"},"pattern":"a"}`, []byte(`[["a"]]`))
	f.Add(proto3("message A { repeated A a = 1; }"), []byte{0x0a, 0})
	f.Fuzz(func(t *testing.T, text string, payload []byte) {
		for _, kind := range []Type{Avro, JSON, Protobuf} {
			s, err := Parse(kind, text, nil)
			if d := (Datum{Schema: s, Payload: payload}); err == nil && d.Check() == nil {
				if decoded, err := d.JSON(); err == nil && !json.Valid(decoded) {
					t.Errorf("%s decoded to %s", kind, decoded)
				}
			}
		}
	})
}

func TestSmallAvroEventsCannotDecodeToGigabytes(t *testing.T) {
	arrayOf := func(items string, count int, item ...byte) Datum {
		payload := append(binary.AppendVarint(nil, int64(count)), bytes.Repeat(item, count)...)
		return Datum{Schema: parse(t, Avro, `{"type":"array","items":`+items+`}`), Payload: append(payload, 0)}
	}
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":%[1]d,"scale":%[1]d}`
	expect(t, "usual decimals", arrayOf(fmt.Sprintf(decimal, 38), 1000, 2, 1).Check(), "")
	expect(t, "decimals of 60 KB", arrayOf(fmt.Sprintf(decimal, 60_000), 1000, 2, 1).Check(), errTooCostly.Error())
	beside := avroRecordOf(`{"name":"d","type":["null","bytes"],"logicalType":"decimal","precision":60000,"scale":60000}`)
	expect(t, "those with the scale beside the type", arrayOf(beside, 1000, 2, 2, 1).Check(), errTooCostly.Error())
	const bigDecimal = `{"type":"bytes","logicalType":"big-decimal"}`
	expect(t, "usual big decimals", arrayOf(bigDecimal, 1000, 6, 2, 1, 4).Check(), "")
	expect(t, "those with the scale in the event", arrayOf(bigDecimal, 1000, 10, 2, 1, 0x80, 0x80, 8).Check(), errTooCostly.Error())

	fields := `{"name":"b","type":"boolean"}`
	for i := range 13 {
		fields += fmt.Sprintf(`,{"name":"n%d","type":"null"}`, i)
	}
	sparse := arrayOf(avroRecordOf(fields), avroMostDecoded/14, 0)
	expect(t, "the check of records of nulls", sparse.Check(), "")
	_, err := sparse.Value()
	expect(t, "their value", err, errTooCostly.Error())
}
