package convert

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/internal/record"
	"caudal/internal/service/schema/format"
)

// Whatever is written as Avro can be read by the schema that was registered for it.
func FuzzConnectSchema(f *testing.F) {
	f.Add(`{"type":"struct","name":"a.1b","fields":[{"field":"n","type":"bytes","name":"`+decimalName+`","parameters":{"scale":"2"}},`+
		`{"field":"l","type":"array","optional":true,"items":{"type":"double"}},`+
		`{"field":"m","type":"map","keys":{"type":"string"},"values":{"type":"int16"}}]}`, `{"n":"/zA=","l":["NaN",1],"m":{"a":7}}`)
	f.Fuzz(func(t *testing.T, schema, payload string) {
		translated, err := translate(schema)
		if err != nil {
			return
		}
		encoded, err := translated.encode(nil, []byte(payload))
		if err != nil {
			return
		}
		var value any
		rest, err := translated.codec.Decode(encoded, &value)
		require.NoError(t, err)
		require.Empty(t, rest)
	})
}

func FuzzEnvelope(f *testing.F) {
	f.Add([]byte("\uFEFF"+`{"schema":{"type":"int64"},"payload":9007199254740993}`), true)
	f.Add([]byte(`{"a":[1.50,null,"<"]} `), false)
	f.Fuzz(func(t *testing.T, stored []byte, enveloped bool) {
		c := &Converter{Name: JSON, part: format.ValuePart, enveloped: enveloped}
		first, err := c.Decode(t.Context(), nil, &record.Record{Value: stored})
		if err != nil {
			require.ErrorIs(t, err, ErrData)
			return
		}
		written, err := c.Encode(t.Context(), nil, first)
		require.NoError(t, err)
		require.True(t, written == nil || json.Valid(written), "%q", written)
		second, err := c.Decode(t.Context(), nil, &record.Record{Value: written})
		require.NoError(t, err)
		require.Equal(t, first.Value, second.Value)
	})
}
