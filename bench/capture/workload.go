package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"
)

type workload struct {
	title, topic string
	encodings    []string
	// share is its part of -mb.
	share float64
	// schema, unless nil, is a registration for Confluent's API.
	schema map[string]string
	event  func(r *rand.Rand) *kgo.Record
}

var workloads = []workload{
	{title: "1 KB, key", topic: "large", encodings: []string{"Avro", "AvroDeflate", "Parquet"}, share: 1, event: func(r *rand.Rand) *kgo.Record {
		return &kgo.Record{Key: words(r, 12), Value: words(r, 1000)}
	}},
	{title: "1 KB, key, 2 headers", topic: "headers", encodings: []string{"Avro", "Parquet"}, share: 0.5, event: func(r *rand.Rand) *kgo.Record {
		return &kgo.Record{Key: words(r, 12), Value: words(r, 1000), Headers: []kgo.RecordHeader{{Key: "source", Value: words(r, 8)}, {Key: "trace", Value: words(r, 32)}}}
	}},
	{title: "100 B", topic: "small", encodings: []string{"Avro", "Parquet"}, share: 0.2, event: func(r *rand.Rand) *kgo.Record {
		return &kgo.Record{Value: words(r, 100)}
	}},
	{
		title: "1 KB, Avro schema of 10 fields", topic: "typed-avro", encodings: []string{"Parquet"}, share: 0.2,
		schema: map[string]string{"schema": `{"type":"record","name":"R","fields":[` + fields(`{"name":"s%d","type":"string"},{"name":"n%[1]d","type":"long"}`) + `]}`},
		event: func(r *rand.Rand) *kgo.Record {
			value := []byte{0, 0, 0, 0, 1} // It is the first schema.
			for range fieldPairs {
				value = binary.AppendVarint(append(binary.AppendVarint(value, 195), words(r, 195)...), r.Int64N(1e6))
			}
			return &kgo.Record{Value: value}
		},
	},
	{
		title: "1 KB, JSON Schema of 10 fields", topic: "typed-json", encodings: []string{"Parquet"}, share: 0.2,
		schema: map[string]string{"schemaType": "JSON", "schema": `{"type":"object","properties":{` + fields(`"s%d":{"type":"string"},"n%[1]d":{"type":"integer"}`) + `}}`},
		event: func(r *rand.Rand) *kgo.Record {
			var value []byte
			for i := range fieldPairs {
				value = fmt.Appendf(value, `,"s%d":"%s","n%[1]d":%[3]d`, i, words(r, 180), r.Int64N(1e6))
			}
			value[0] = '{'
			return &kgo.Record{Value: append(value, '}')}
		},
	},
}

const fieldPairs = 5

func fields(pair string) string {
	var all []byte
	for i := range fieldPairs {
		all = fmt.Appendf(append(all, ','), pair, i)
	}
	return string(all[1:])
}

// text is random words of a small vocabulary, which compress about as prose does.
var text = func() (text []byte) {
	r := rand.New(rand.NewPCG(1, 1))
	for len(text) < 8<<20 {
		text = fmt.Appendf(text, "%x ", r.Uint64N(2000)*2654435761%(1<<28))
	}
	return text
}()

func words(r *rand.Rand, size int) []byte { return text[r.IntN(len(text)-size):][:size] }

// fill returns the bytes of the bodies that it has sent.
func (b bench) fill(ctx context.Context, w workload) (sent int, _ error) {
	if w.schema != nil {
		if _, err := request("http://"+b.Listeners["http"]+"/registry/subjects/"+w.topic+"-value/versions", w.schema); err != nil {
			return 0, err
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Listeners["kafka"]), kgo.DefaultProduceTopic(w.topic),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableClientMetrics())
	if err != nil {
		return 0, err
	}
	defer client.Close()
	promise := kgo.AbortingFirstErrPromise(client)
	for r := rand.New(rand.NewPCG(2, 2)); float64(sent) < w.share*float64(*megabytes)*1e6; {
		record := w.event(r)
		sent += len(record.Value)
		client.Produce(ctx, record, promise.Promise())
	}
	return sent, errors.Join(client.Flush(ctx), promise.Err())
}

// request posts body as JSON, or gets if that is nil.
func request(url string, body map[string]string) ([]byte, error) {
	send := func() (*http.Response, error) { return http.Get(url) }
	if body != nil {
		encoded, _ := json.Marshal(body) // Strings always encode.
		send = func() (*http.Response, error) { return http.Post(url, "application/json", bytes.NewReader(encoded)) }
	}
	response, err := send()
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s %s", url, response.Status, answer)
	}
	return answer, err
}
