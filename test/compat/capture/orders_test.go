package capture

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

const orderSchema = `{"type":"record","name":"Order","fields":[
	{"name":"id","type":"long"},
	{"name":"note","type":["null","string"]},
	{"name":"paid","type":"boolean"},
	{"name":"placed","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[
		{"name":"price","type":"double"},{"name":"sizes","type":{"type":"array","items":"int"}}]}}},
	{"name":"counts","type":{"type":"map","values":"long"}}]}`

func (r *rig) registerOrders() {
	body, err := json.Marshal(map[string]string{"schema": orderSchema})
	require.NoError(r.t, err)
	response, err := http.Post("http://"+r.nodes[0].Listeners["http"]+"/registry/subjects/orders-value/versions", "application/json", bytes.NewReader(body))
	require.NoError(r.t, err)
	defer func() { _ = response.Body.Close() }()
	require.Equal(r.t, http.StatusOK, response.StatusCode)
}

// framed encodes values in Avro, behind Confluent's prefix for the first schema.
func framed(values ...any) []byte {
	data := []byte{0, 0, 0, 0, 1}
	for _, value := range values {
		switch value := value.(type) {
		case int:
			data = binary.AppendVarint(data, int64(value))
		case string:
			data = append(binary.AppendVarint(data, int64(len(value))), value...)
		case float64:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(value))
		case byte:
			data = append(data, value)
		}
	}
	return data
}

// sendOrders sends events that fit the schema. Those that every topic gets do not.
func (r *rig) sendOrders() {
	for _, order := range []struct {
		body    []byte
		payload string
	}{
		{
			framed(7, 1, "née", byte(1), 1500, 2, 2.5, 2, 38, 40, 0, 0.25, 0, 0, 2, "a", 1, "b", 2, 0),
			`{"id":7,"note":"née","paid":true,"placed":"1970-01-01T00:00:01.500000+00:00",
			  "lines":[{"price":2.5,"sizes":[38,40]},{"price":0.25,"sizes":[]}],"counts":[["a",1],["b",2]]}`,
		},
		{framed(8, 1, "cut short"), `null`},
		{framed(9, 0, byte(0), 0, 0, 0), `{"id":9,"note":null,"paid":false,"placed":"1970-01-01T00:00:00+00:00","lines":[],"counts":[]}`},
	} {
		record := &kgo.Record{Topic: "orders", Value: order.body}
		require.NoError(r.t, r.kafka.ProduceSync(r.t.Context(), record).FirstErr())
		e := eventOf(record)
		require.NoError(r.t, json.Unmarshal([]byte(order.payload), &e.Payload))
		r.sent["orders"] = append(r.sent["orders"], e)
	}
}
