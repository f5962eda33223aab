package datum

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var defaults = Modes{Decimal: "precise", Time: "adaptive", Interval: "numeric", Binary: "bytes"}

func plainType(name string) Type { return Type{Name: name, Modifier: -1} }

func numeric(precision, scale int32) Type {
	return Type{Name: "numeric", Modifier: precision<<16 | scale&0x7ff + 4}
}

func parse(t require.TestingT, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value), string(text))
	return value
}

// roundTrip returns a value's JSON, and the text that the sink makes of that.
func roundTrip(t require.TestingT, kind Type, text string) (event, back string) {
	codec := defaults.Codec(kind)
	encoded, err := codec.Append(nil, text)
	require.NoError(t, err)
	back, err = defaults.Text(parse(t, encoded), &codec.Schema, kind)
	require.NoError(t, err)
	return string(encoded), back
}

func TestEdgesOfTypes(t *testing.T) {
	for _, c := range []struct {
		kind              Type
		text, event, back string
	}{
		{numeric(5, 2), "1.28", `"AIA="`, "1.28"},
		{numeric(5, 2), "-1.28", `"gA=="`, "-1.28"},
		{numeric(5, -2), "12300", `"ew=="`, "12300"},
		{plainType("money"), "-$1,234.56", `"/h3A"`, "-1234.56"},
		{plainType("float8"), "-Infinity", `"-Infinity"`, "-Infinity"},
		{plainType("date"), "0001-02-29 BC", "-719469", "0001-02-29 BC"},
		{plainType("date"), "-infinity", "-2147483648", "-infinity"},
		{plainType("time"), "24:00:00", "86400000000", "24:00:00.000000"},
		{plainType("timetz"), "00:10:00+05:30", `"18:40:00Z"`, "18:40:00Z"},
		{plainType("timestamp"), "infinity", "9223372036854775807", "infinity"},
		{Type{Name: "timestamp", Modifier: 0}, "-infinity", "-9223372036832400000", "-infinity"},
		{Type{Name: "timestamptz", Modifier: 0}, "12000-01-01 00:00:00+00", `"+12000-01-01T00:00:00Z"`, "12000-01-01 00:00:00+00"},
		{plainType("timestamptz"), "0044-03-15 12:00:00+00 BC", `"-0043-03-15T12:00:00.000000Z"`, "0044-03-15 12:00:00+00 BC"},
		{plainType("interval"), "-1 days +00:00:00.5", "-86399500000", "-23:59:59.500000"},
		{Type{Name: "bit", Modifier: 10}, "0000000101", `"BQ=="`, "0000000101"},
		{plainType("tsvector"), "'a':1", `"'a':1"`, "'a':1"},
	} {
		event, back := roundTrip(t, c.kind, c.text)
		require.Equal(t, []string{c.event, c.back}, []string{event, back}, c.text)
	}
}

func TestAValueWithoutAFormIsAnError(t *testing.T) {
	for name, text := range map[string]string{"numeric": "Infinity", "timestamp": "294276-12-31 00:00:00", "interval": "1000000 years"} {
		_, err := defaults.Codec(plainType(name)).Append(nil, text)
		require.Error(t, err, text)
	}
	schema := defaults.Codec(plainType("numeric")).Schema
	for _, event := range []string{`{"scale":2000000000,"value":"AQ=="}`, `{"value":"AQ=="}`, `{"scale":1,"value":"?"}`, `{"scale":1,"value":""}`} {
		_, err := defaults.Text(parse(t, []byte(event)), &schema, plainType("numeric"))
		require.Error(t, err, event)
	}
}

func TestValuesSurviveTheRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		same := func(kind Type, text, want string) {
			_, back := roundTrip(t, kind, text)
			require.Equal(t, want, back)
		}
		number := rapid.StringMatching(`(-?[1-9][0-9]{0,40}|0)(\.[0-9]{1,30})?|-0\.0{0,9}[1-9]`).Draw(t, "number")
		_, fraction, _ := strings.Cut(number, ".")
		same(plainType("numeric"), number, number)
		same(numeric(99, int32(len(fraction))), number, number)

		at := time.UnixMicro(rapid.Int64Range(-210866803200e6, 9e18).Draw(t, "micros")) // from 4714 BC
		same(plainType("date"), datedText(at, "-01-02"), datedText(at, "-01-02"))
		same(plainType("timestamp"), datedText(at, "-01-02 15:04:05.999999"), datedText(at, instantLayout))
		clock := at.UTC().Format("15:04:05.000000")
		same(plainType("time"), clock, clock)

		bits := rapid.StringMatching(`[01]{2,70}`).Draw(t, "bits")
		same(Type{Name: "bit", Modifier: int32(len(bits))}, bits, bits)
		blob := fmt.Sprintf(`\x%x`, rapid.SliceOf(rapid.Byte()).Draw(t, "blob"))
		same(plainType("bytea"), blob, blob)
		words := rapid.String().Draw(t, "words")
		same(plainType("text"), words, words)
		list := fmt.Sprintf(`{{"%s",NULL},{"NULL",""}}`, elementEscaper.Replace(words))
		same(Type{Element: &Type{Name: "text"}}, list, list)
	})
}

func TestThePlaceholderIsKnownInEveryForm(t *testing.T) {
	for _, name := range []string{"text", "bytea", "jsonb", "numeric", "int4", "uuid", "date", "bool"} {
		element := plainType(name)
		list := defaults.Codec(Type{Element: &element}).Schema
		require.True(t, IsUnavailable(parse(t, list.AppendUnavailable(nil))), name)
	}
	for _, value := range []string{`"text"`, `[]`, `[95]`, `[{"a":1}]`, `{"scale":0,"value":"AA=="}`, `"` + placeholderUUID + `"`} {
		require.False(t, IsUnavailable(parse(t, []byte(value))), value)
	}
}
