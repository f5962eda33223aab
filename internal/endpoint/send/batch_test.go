package send

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"
)

// What a batch reader accepts is JSON, and has the bodies that encoding/json finds.
func FuzzBatchBodiesAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`[{"Body":"a\ud800\u00e9\n"},null,{"\u0042ODY":{"a": 1},"x":2},{"Body":"a","body":null}]`, `[{"Body":"x"}] `, `[{"Body":1},]`, `[{"Body":"x",}]`, `[{}][]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var got, want []string
		err := readBatch(nil, bytes.Clone(text), func(e *sent) error {
			if got = append(got, string(e.body)); e.IsBodyBase64 {
				return errRequest
			}
			return nil
		})
		if err != nil {
			if json.Valid(text) && utf8.Valid(text) && text[0] == '[' && len(got) > 0 && err == errNoBatch { //nolint:errorlint // not wrapped
				t.Fatal(err)
			}
			return
		}
		var events []struct{ Body json.RawMessage }
		if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &events); err != nil {
			t.Fatal(err)
		}
		for _, e := range events {
			var body string
			if json.Unmarshal(e.Body, &body) != nil {
				body = string(e.Body)
			}
			want = append(want, body)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
