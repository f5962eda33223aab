package registry_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
	batch "caudal/internal/record"
)

var required = map[string]string{"schema.value.required": "true"}

func framed(id byte, payload string) []byte { return append([]byte{0, 0, 0, 0, id}, payload...) }

// produce sends one batch to the topic t, and wants it taken or refused with that text, which kgo's producer would drop.
func (c client) produce(k *kgo.Client, partition int32, refusal string, records ...batch.Record) (offset int64) {
	c.t.Helper()
	var builder batch.Builder
	for _, r := range records {
		builder.Add(r)
	}
	metadata := c.node.Cluster()
	t := metadata.View().Topic(c.namespace, "t")
	request := kmsg.NewPtrProduceRequest()
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: t.Name, TopicID: t.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: builder.Batch()}},
	}}
	leader := k.Broker(int(metadata.Leader(t.Partitions[partition]).Node))
	answer := must(request.RequestWith(c.t.Context(), leader)).Topics[0].Partitions[0]
	if refusal == "" && answer.ErrorCode != 0 || refusal != "" && (answer.ErrorCode != kerr.InvalidRecord.Code || !strings.Contains(*answer.ErrorMessage, refusal)) {
		c.t.Fatalf("%q gave %s, want %q", records[len(records)-1].Value, must(json.Marshal(answer)), refusal)
	}
	return answer.BaseOffset
}

func value(data []byte) batch.Record { return batch.Record{Value: data} }

func checksFramedEvents(c client) {
	c.topic("t", 1, map[string]string{"schema.value.required": "true", "schema.key.required": "true", "schema.key.subject": "*"})
	k := c.kafka()
	c.produce(k, 0, "no schema has the id 1", value(framed(1, "\x02")))
	c.register("t-value", proposal(record("n:int")), 1)
	c.register("other", proposal(`"boolean"`), 2)
	c.produce(k, 0, "", value(framed(1, "\x02")), value(nil), batch.Record{Key: framed(2, "\x01")})
	c.produce(k, 0, `the value of event 2 of 2: schema mismatch: field "n": the data ends too early (schema 1)`, value(framed(1, "\x02")), value(framed(1, "")))
	c.produce(k, 0, `not a version of the subject "t-value"`, value(framed(2, "\x01")))
	c.produce(k, 0, "it names no schema", value([]byte(`{"n":1}`)))
	c.produce(k, 0, "the key of event 1", batch.Record{Key: framed(2, "\x07")})

	transactional := c.kafka(kgo.DefaultProduceTopic("t"), kgo.TransactionalID("x"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	if err := transactional.BeginTransaction(); err != nil {
		c.t.Fatal(err)
	}
	if err := transactional.ProduceSync(c.t.Context(), kgo.StringRecord(strings.Repeat("text", 100))).FirstErr(); !errors.Is(err, kerr.InvalidRecord) {
		c.t.Errorf("a compressed batch in a transaction gave %v", err)
	}
	c.want(200, "DELETE /registry/subjects/t-value", "")
	c.produce(k, 0, "not a version", value(framed(1, "\x02")))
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
	k := c.kafka()
	for partition := range int32(8) {
		if offset := c.produce(k, partition, "", value([]byte(`{"n":2}`))); offset != 0 {
			c.t.Fatalf("partition %d has %d events of a refused request", partition, offset)
		}
	}
	c.send(201, "t", events+`{"Body":"{}"}`)
	c.produce(k, 0, `field "n": got string, want integer`, batch.Record{Value: []byte(`{"n":"2"}`)})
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
	k, headers := c.kafka(), []batch.Header{{Key: "content-type", Value: []byte(contentType)}}
	c.produce(k, 0, "", batch.Record{Value: []byte{1}, Headers: headers})
	c.produce(k, 0, `field "ok"`, batch.Record{Value: []byte{2}, Headers: headers})
}
