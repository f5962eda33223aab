package datum

import (
	"bytes"
	"encoding/json"
	"testing"
)

// Integers and floats are left out: their text goes on as PostgreSQL wrote it, unparsed.
func FuzzValues(f *testing.F) {
	for _, text := range []string{
		"-12.50", "NaN", `\x00ff`, "0044-03-15 12:00:00.5+01 BC", "1 year 2 mons -3 days 04:05:06", `"a"=>"b", "c"=>NULL`, "(1,2)", `{{1,NULL},{"a\"",2}}`, "$1,000.00",
	} {
		f.Add(text, true)
		f.Add(text, false)
	}
	names := []string{
		"bool", "numeric", "money", "varbit", "bytea", "date", "time", "timetz", "timestamp", "timestamptz", "interval", "hstore", "point", "text",
	}
	f.Fuzz(func(t *testing.T, text string, exact bool) {
		m := Modes{"double", "connect", "numeric", "hex"}
		if exact {
			m = Modes{"precise", "adaptive", "string", "bytes"}
		}
		var value any
		decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
		if decoder.UseNumber(); decoder.Decode(&value) != nil || value == nil {
			value = text
		}
		for _, name := range names {
			for _, column := range []Type{{Name: name, Modifier: -1}, {Element: &Type{Name: name, Modifier: -1}}} {
				codec := m.Codec(column)
				if written, err := codec.Append(nil, text); err == nil && !json.Valid(written) {
					t.Errorf("as %s it becomes %s", name, written)
				}
				_, _ = m.Text(value, &codec.Schema, column)
				_, _ = m.Text(value, nil, column)
			}
		}
	})
}
