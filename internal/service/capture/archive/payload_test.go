package archive

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"caudal/internal/cluster"
	"caudal/internal/record"
	"caudal/internal/service/schema/format"
)

// payloads returns, as JSON, what the library's own reader makes of the payload of each value.
func payloads(t *testing.T, shape *format.Shape, values ...any) (texts []string) {
	o := Options{Encoding: cluster.Parquet, Payload: &Payload{shape, func(r *record.Record) (any, error) { return values[r.Offset], nil }}}
	var records []record.Record
	for i := range values {
		records = append(records, record.Record{Offset: record.Offset(i), Value: []byte("raw")})
	}
	file := encode(t, o, records...)
	if got, err := decode(o, file); err != nil || len(got) != len(values) || string(got[len(got)-1].Value) != "raw" {
		t.Fatalf("the bodies came back as %v, %v", got, err)
	}
	reader := parquet.NewReader(bytes.NewReader(file))
	for range values {
		row := map[string]any{}
		must(t, reader.Read(&row))
		text, err := json.Marshal(row["payload"])
		must(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

func TestPayloadIsWholeOrNull(t *testing.T) {
	type object = map[string]any
	shape := &format.Shape{Kind: format.RecordKind, Fields: []format.Field{
		{Name: "z", Shape: &format.Shape{Kind: format.ListKind, Elem: &format.Shape{Kind: format.ListKind, Elem: &format.Shape{Kind: format.IntKind}}}},
		{Name: "a", Shape: &format.Shape{Kind: format.FloatKind}},
		{Name: "s", Shape: &format.Shape{Kind: format.StringKind}},
	}}
	got := payloads(t, shape,
		object{"z": []any{[]any{int64(1), int64(2)}, []any{int64(3)}}, "a": int64(2), "s": "é", "newer": true},
		object{"z": []any{[]any{int64(1), "two"}}, "a": 0.5},
		object{"a": 0.5, "s": "\xff"},
		nil,
		object{"z": []any{}, "a": 0.5},
	)
	if want := `[{"a":2,"s":"é","z":[[1,2],[3]]} null null null {"a":0.5,"s":null,"z":[]}]`; fmt.Sprint(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEventWithTooManyValuesKeepsOnlyItsBody(t *testing.T) {
	item := &format.Shape{Kind: format.RecordKind}
	for i := range 400 {
		item.Fields = append(item.Fields, format.Field{Name: fmt.Sprint("f", i), Shape: &format.Shape{Kind: format.IntKind}})
	}
	// As JSON it has 2 KB.
	sparse := slices.Repeat([]any{map[string]any{}}, maxValues/len(item.Fields)+1)
	if got := payloads(t, &format.Shape{Kind: format.ListKind, Elem: item}, sparse, []any{}); fmt.Sprint(got) != "[null []]" {
		t.Errorf("got %.100s", got)
	}
}

func TestSchemaPastTheLimitsIsOneColumn(t *testing.T) {
	// It would have 2^40 leaves.
	shape := &format.Shape{Kind: format.IntKind}
	for range 40 {
		shape = &format.Shape{Kind: format.RecordKind, Fields: []format.Field{{Name: "a", Shape: shape}, {Name: "b", Shape: shape}}}
	}
	if c := planPayload(shape); c.kind != format.AnyKind || c.end != payloadColumn+1 {
		t.Errorf("the payload is %v with columns up to %d", c.kind, c.end)
	}
}
