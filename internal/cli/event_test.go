package cli

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

// roundTrip checks that a record's JSON is one harmless line that reads back the same.
func roundTrip(t interface{ Fatalf(string, ...any) }, r *kgo.Record) {
	var printed bytes.Buffer
	if err := printEvent(&printed, r); err != nil {
		t.Fatalf("print: %v", err)
	}
	text := bytes.TrimSuffix(printed.Bytes(), []byte("\n"))
	if bytes.ContainsFunc(text, unicode.IsControl) {
		t.Fatalf("a raw control character in %q", text)
	}
	got, err := parseEvent(text)
	if err != nil || !reflect.DeepEqual(got, r) {
		t.Fatalf("%s\nread as %+v (error %v)\nwant    %+v", text, got, err, r)
	}
}

func TestPrintedEventsReadBack(t *testing.T) {
	anyBytes := rapid.OneOf(
		rapid.SampledFrom([][]byte{nil, {}, []byte("null")}),
		rapid.SliceOfN(rapid.Byte(), 1, 8),
		rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		r := &kgo.Record{
			Key: anyBytes.Draw(t, "key"), Value: anyBytes.Draw(t, "value"), Partition: rapid.Int32Min(0).Draw(t, "partition"),
			Timestamp: time.UnixMilli(rapid.Int64Range(-1, 9e12).Draw(t, "time")).UTC(),
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(anyBytes.Draw(t, "name")), Value: anyBytes.Draw(t, "header")})
		}
		roundTrip(t, r)
	})
}

func FuzzParseEvent(f *testing.F) {
	f.Add(`{"key":1,"value":{"a":[]},"headers":{"b":null,"":"c"},"partition":2,"timestamp":"2026-03-01 12:00:00+01:00"}`)
	f.Add(`{"value_base64":"/w==","headers":[{"key_base64":"/w==","value":""}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseEvent([]byte(text)); err == nil {
			r.Partition, r.Timestamp = 0, time.UnixMilli(0).UTC()
			roundTrip(t, r)
		}
	})
}

func TestBadEventsNameTheirFault(t *testing.T) {
	for text, want := range map[string]string{
		`hello`:                                 "without --format jsonl",
		`[{"value":1}]`:                         "a JSON array is not an object",
		`{"key":"k"}`:                           `"value" is missing`,
		`{"value":1}{"value":2}`:                "more text after",
		`{"value":"a","value_base64":"YQ=="}`:   "both as text and as base64",
		`{"value_base64":"!"}`:                  "base64",
		"{\"value\":\"a\xf1o\"}":                "not UTF-8",
		`{"value":1,"partition":-1}`:            "negative",
		`{"value":1,"timestamp":1700000000}`:    `"timestamp" cannot be a JSON number`,
		`{"value":1,"timestamp":"01/02/2026"}`:  "not a time with its zone",
		`{"value":1,"headers":[{"value":"v"}]}`: `headers: "key" is missing`,
		`{"value":1,"headers":[{"name":"n"}]}`:  `unknown field "name"`,
	} {
		if _, err := parseEvent([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", text, err, want)
		}
	}
}

func TestOnlyATerminalGetsEscapes(t *testing.T) {
	r := &kgo.Record{Key: []byte("\x9b"), Value: []byte("año\x1b[2J\r\n\u009b\u202e")}
	for terminal, want := range map[bool]string{
		true:  `\x9b:año\x1b[2J\r\n\u009b\u202e` + "\n",
		false: string(r.Key) + ":" + string(r.Value) + "\n",
	} {
		var out strings.Builder
		if err := (&consumeSettings{keySeparator: ":"}).printer(false, terminal)(&out, r); err != nil || out.String() != want {
			t.Errorf("printed %q (error %v); want %q", &out, err, want)
		}
	}
}
