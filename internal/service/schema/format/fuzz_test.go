package format

import (
	"encoding/json"
	"testing"

	"caudal/internal/record"
)

func FuzzFrame(f *testing.F) {
	f.Add([]byte{0, 0, 0, 0, 7, 2, 2, 0x08, 1}, "", []byte{})
	f.Add([]byte{0x08, 1}, "__value_schema_id", []byte{0, 0, 0, 0, 7, 0})
	f.Add([]byte{}, ContentTypeHeader, []byte("avro/binary+0123456789abcdef0123456789abcdef"))
	schema, err := Parse(Protobuf, `syntax = "proto3"; message A { message B { int32 n = 1; } } message C { int32 n = 1; }`, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, value []byte, header string, headerValue []byte) {
		_, _ = ParseTag(header)
		frame, err := ReadFrame(&record.Record{Value: value, Headers: []record.Header{{Key: header, Value: headerValue}}}, ValuePart)
		if err != nil {
			return
		}
		if d, err := frame.Datum(schema); err == nil {
			if decoded, err := d.JSON(); err == nil && !json.Valid(decoded) {
				t.Errorf("it decodes to %s", decoded)
			}
		}
	})
}
