package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node"
)

var required = map[string]string{"schema.value.required": "true"}

func framed(id byte, payload string) []byte { return append([]byte{0, 0, 0, 0, id}, payload...) }

// produce wants the records, as one batch, to be taken or to be refused with that text.
func (c client) produce(k *kgo.Client, refusal string, records ...*kgo.Record) {
	c.t.Helper()
	err := k.ProduceSync(c.t.Context(), records...).FirstErr()
	if (err == nil) != (refusal == "") || err != nil && (!errors.Is(err, kerr.InvalidRecord) || !strings.Contains(err.Error(), refusal)) {
		c.t.Fatalf("%q gave %v, want %q", records[len(records)-1].Value, err, refusal)
	}
}

func checksFramedEvents(c client) {
	c.topic("t", 1, map[string]string{"schema.value.required": "true", "schema.key.required": "true", "schema.key.subject": "*"})
	k := c.kafka(kgo.DefaultProduceTopic("t"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	value := func(data []byte) *kgo.Record { return &kgo.Record{Value: data} }
	c.produce(k, "no schema has the id 1", value(framed(1, "\x02")))
	c.register("t-value", proposal(record("n:int")), 1)
	c.register("other", proposal(`"boolean"`), 2)
	c.produce(k, "", value(framed(1, "\x02")), value(nil), &kgo.Record{Key: framed(2, "\x01")})
	c.produce(k, `the value of event 2 of 2: schema mismatch: field "n": the data ends too early (schema 1)`, value(framed(1, "\x02")), value(framed(1, "")))
	c.produce(k, `not a version of the subject "t-value"`, value(framed(2, "\x01")))
	c.produce(k, "it names no schema", value([]byte(`{"n":1}`)))
	c.produce(k, "the key of event 1", &kgo.Record{Key: framed(2, "\x07")})

	transactional := c.kafka(kgo.DefaultProduceTopic("t"), kgo.TransactionalID("x"))
	if err := transactional.BeginTransaction(); err != nil {
		c.t.Fatal(err)
	}
	c.produce(transactional, "it names no schema", value([]byte("text")))
	c.want(200, "DELETE /registry/subjects/t-value", "")
	c.produce(k, "not a version", value(framed(1, "\x02")))
}

// send posts a batch as Event Hubs takes it.
func (c client) send(status int, topic, events string) {
	c.t.Helper()
	r := must(http.NewRequest(http.MethodPost, "http://"+c.node.Info().Listeners[node.HTTP]+"/"+topic+"/messages", strings.NewReader("["+events+"]")))
	r.Header.Set("Authorization", c.key.Token(time.Now().Add(time.Hour)))
	r.Header.Set("Content-Type", "application/vnd.microsoft.servicebus.json")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != status {
		c.t.Fatalf("%.200s gave %s, want %d", events, response.Status, status)
	}
}

func checksBareJSON(c client) {
	c.topic("t", 8, required)
	c.register("t-value", proposal(`{"properties":{"n":{"type":"integer"}}}`, `"schemaType":"JSON"`), 1)
	events := ""
	for i := range 40 {
		events += fmt.Sprintf(`{"Body":"{\"n\":1}","BrokerProperties":{"PartitionKey":"%d"}},`, i)
	}
	c.send(400, "t", events+`{"Body":"{\"n\":1.5}"}`)
	k := c.kafka(kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for partition := range int32(8) {
		r := &kgo.Record{Partition: partition, Value: []byte(`{"n":2}`)}
		if c.produce(k, "", r); r.Offset != 0 {
			c.t.Fatalf("partition %d has %d events of a refused request", partition, r.Offset)
		}
	}
	c.send(201, "t", events+`{"Body":"{}"}`)
	c.produce(k, `field "n": got string, want integer`, &kgo.Record{Value: []byte(`{"n":"2"}`)})
	bridge := c.sending("application/vnd.kafka.json.v2+json")
	bridge.want(200, "POST /bridge/topics/t", `{"records":[{"value":{"n":1}}]}`, `"offset"`)
	if _, answer, _ := bridge.do("POST /bridge/topics/t", `{"records":[{"value":{"n":[]}}]}`); !strings.Contains(answer, "got array, want integer") {
		c.t.Errorf("the bridge answered %s", answer)
	}
}

func checksContentTypes(c client) {
	c.topic("t", 1, map[string]string{"schema.value.required": "true", "schema.value.subject": "g:s"})
	c.group(200, "g", "{}")
	contentType := "avro/binary+" + c.sending(avroType).want(204, "PUT /$schemaGroups/g/schemas/s", record("ok:boolean")).Get("Schema-Id")
	c.send(201, "t", `{"Body":"\u0000","BrokerProperties":{"ContentType":"`+contentType+`"}}`)
	c.send(400, "t", `{"Body":"x","BrokerProperties":{"ContentType":"`+contentType+`"}}`)
	k, headers := c.kafka(kgo.DefaultProduceTopic("t")), []kgo.RecordHeader{{Key: "content-type", Value: []byte(contentType)}}
	c.produce(k, "", &kgo.Record{Value: []byte{1}, Headers: headers})
	c.produce(k, `field "ok"`, &kgo.Record{Value: []byte{2}, Headers: headers})
}
