package connect_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"caudal/internal/cluster"
	"caudal/internal/service/connect/plugin"
)

func event(topic string, key, value any) plugin.Record {
	return plugin.Record{Topic: topic, Key: plugin.Data{Value: key}, Value: plugin.Data{Value: value}}
}

func (c client) values(topic string, count int) (values []string) {
	c.t.Helper()
	for _, r := range c.consume(topic, count) {
		values = append(values, string(r.Value))
	}
	return values
}

func resumesFromItsPosition(c client) {
	broken := false
	c.source("in", `"topic.creation.default.partitions":3,"topic.creation.default.retention.ms":86400000`, func(ctx context.Context, _ int, _ plugin.Env, out plugin.Output) error {
		for n := nextOf(out); n < 3; n++ {
			if n == 1 && !broken { // These are more than a task holds back, so they reach the log.
				for range 3 {
					_ = out.Emit(ctx, event("orders", nil, strings.Repeat("lost", 150_000)))
				}
				broken = true
				return plugin.Retry(errors.New("the connection is lost"))
			}
			if err := errors.Join(out.Emit(ctx, event("orders", nil, n)), out.Commit(ctx, counted(n+1))); err != nil {
				return err
			}
		}
		return nil
	})
	c.await("in/offsets", `{"offsets":[{"partition":{"input":"counter"},"offset":{"next":3}}]}`)
	c.equal(c.values("orders", 3), "[0 1 2]")
	topic := c.node.Cluster().View().Topic(c.namespace, "orders")
	c.equal(fmt.Sprint(len(topic.Partitions), topic.Config.RetentionMs), "3 86400000")
	c.await("in/topics", `["orders"]`)

	c.want(204, "PUT in/stop", "")
	c.want(400, "PATCH in/offsets", `{"offsets":[{"partition":"counter","offset":{}}]}`, "must be a JSON object")
	c.want(400, "PATCH in/offsets", `{"offsets":[{"partition":{},"offset":{"a":"`+strings.Repeat("a", 4096)+`"}}]}`, "may have 4096")
	c.want(200, "PATCH in/offsets", `{"offsets":[{"partition":{ "input":"counter" },"offset":{"next":2}}]}`)
	c.want(202, "PUT in/resume", "")
	c.equal(c.values("orders", 4), "[0 1 2 2]")
	c.want(204, "PUT in/stop", "")
	c.want(200, "DELETE in/offsets", "")
	c.want(200, "GET in/offsets", "", `{"offsets":[]}`)

	c.source("strict", `"topic.creation.enable":false`, emitting(event("missing", nil, 1)))
	c.await("strict/status", "FAILED", "write to the topic missing: no such topic")
}

func buriesWhatATopicRefuses(c client) {
	const settings = `"topic.creation.default.cleanup.policy":"compact","topic.creation.default.max.message.bytes":1000`
	large := strings.Repeat("x", 1000)
	records := emitting(event("orders", "a", 1), event("orders", nil, 2), event("orders", "b", 3), event("orders", "c", large), event("no name", "d", 5), event("orders", "e", 6))
	c.source("strict", settings, records)
	c.await("strict/status", "FAILED", `a record for the topic \"orders\" cannot be handled (KAFKA_PRODUCE)`, "needs a key")
	c.want(200, "GET strict/offsets", "", `{"offsets":[]}`)

	c.source("picky", `"transform.key":"value.id"`, func(ctx context.Context, _ int, _ plugin.Env, out plugin.Output) error {
		return fmt.Errorf("line 7: %w", out.Emit(ctx, event("orders", nil, 1)))
	})
	c.await("picky/status", "FAILED", "line 7: a record for the topic")

	c.source("in", settings+`,"errors.tolerance":"all","errors.deadletterqueue.topic.name":"dead"`, func(ctx context.Context, node int, env plugin.Env, out plugin.Output) error {
		_ = out.Reject(ctx, plugin.Record{Topic: "orders", Value: plugin.Data{Bytes: []byte("torn")}}, errors.New("cut short"))
		return records(ctx, node, env, out)
	})
	c.equal(c.values("orders", 3), "[1 3 6]")
	letters := map[string]bool{}
	for _, r := range c.consume("dead", 4) {
		letters[show(r, "topic", "stage")] = true
	}
	c.equal(letters, map[string]bool{
		"torn|orders|TASK_POLL": true, "2|orders|KAFKA_PRODUCE": true, `"` + large + `"|orders|KAFKA_PRODUCE`: true, "5|no name|KAFKA_PRODUCE": true,
	})
}

func waitsOnAPairsPassiveSide(c client) {
	become := func(role cluster.PairRole) {
		cl := c.node.Cluster()
		must(cl.SetPair(c.t.Context(), cl.View().Namespace(c.namespace), &cluster.Pair{Alias: "shop.test", Role: role}))
	}
	var running atomic.Bool
	k := c.tank("out", `"topics.regex":"t.*"`)
	become(cluster.Primary)
	c.source("in", "", func(ctx context.Context, _ int, _ plugin.Env, out plugin.Output) error {
		running.Store(true)
		defer running.Store(false)
		n := nextOf(out)
		if err := errors.Join(out.Emit(ctx, event(fmt.Sprint("t", n), nil, n)), out.Commit(ctx, counted(n+1))); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
	c.await("out/offsets", `"kafka_offset":2`)
	become(cluster.Deposed)
	for _, name := range []string{"in", "out"} {
		c.await(name+"/tasks/0/status", "RUNNING", "only the primary")
	}
	c.equal(running.Load(), false)
	become(cluster.Primary)
	c.awaitTank(k, "[0 1]")
}

func converts(c client) {
	const enveloped, number = `"JsonConverter","value.converter.schemas.enable":true`, `{"n":12345678901234567890}`
	c.want(200, "POST /registry/subjects/t5-value/versions", `{"schemaType":"JSON","schema":"{\"type\":\"object\"}"}`, `"id":1`)
	c.want(200, "POST /registry/subjects/t6-value/versions", `{"schemaType":"PROTOBUF","schema":"syntax = \"proto3\"; message M { int32 n = 1; }"}`, `"id":2`)
	for i, row := range []struct {
		converter    string
		given        any
		stored, read string
	}{
		{`"ByteArrayConverter"`, "<a>", "<a>", "[]uint8 [60 97 62] "},
		{`"StringConverter"`, map[string]any{"a": "<"}, `{"a":"<"}`, `string {"a":"<"} `},
		{`"JsonConverter"`, json.RawMessage(number), number, "map[string]interface {} map[n:12345678901234567890] "},
		{enveloped, "a", `{"schema":{"type":"string","optional":false},"payload":"a"}`, `string a {"type":"string","optional":false}`},
		{enveloped, nil, "", "<nil> <nil> "},
		{`"JsonSchemaConverter"`, map[string]any{"n": 1}, "\x00\x00\x00\x00\x01" + `{"n":1}`, "map[string]interface {} map[n:1] "},
		{`"ProtobufConverter"`, map[string]any{"n": 1}, "\x00\x00\x00\x00\x02\x00\x08\x01", "map[string]interface {} map[n:1] "},
	} {
		topic := fmt.Sprint("t", i)
		c.source("to-"+topic, `"value.converter":`+row.converter, emitting(event(topic, "k", row.given)))
		c.await("to-"+topic+"/offsets", "next")
		k := c.tank("from-"+topic, `"topics":"`+topic+`","value.converter":`+row.converter)
		r := c.awaitFirst(k)
		c.equal(string(r.Value.Bytes), row.stored)
		c.equal(fmt.Sprintf("%T %v %s", r.Value.Value, r.Value.Value, r.Value.Schema), row.read)
		c.equal(r.Key.Value, "k")
	}
	c.tank("bare", `"topics":"t2","value.converter":`+enveloped)
	c.tank("framed", `"topics":"t6"`)
	c.source("unfit", `"value.converter":"JsonSchemaConverter"`, emitting(event("t5", nil, 1)))
	c.await("bare/status", "FAILED", "set value.converter.schemas.enable=false")
	c.await("framed/status", "FAILED", "begins with a schema's id")
	c.await("unfit/status", "FAILED", "VALUE_CONVERTER")
}

func (c client) awaitFirst(k *tank) plugin.Record {
	c.t.Helper()
	c.until(func() error {
		if len(k.all()) == 0 {
			return errors.New("the sink has nothing")
		}
		return nil
	})
	return k.all()[0]
}

func registersAvro(c client) {
	const row = `"type":"struct","optional":true,"name":"my-shop.public.orders.Value","fields":[
		{"field":"id","type":"int32"}, {"field":"the note","type":"string","optional":true}, {"field":"photo","type":"bytes"}, {"field":"weight","type":"double","optional":true},
		{"field":"price","type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"10"}},
		{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"}, {"field":"at","type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp"},
		{"field":"tags","type":"array","items":{"type":"string","optional":true}}, {"field":"more","type":"map","keys":{"type":"string"},"values":{"type":"boolean"}}]`
	change := event("orders", nil, json.RawMessage(
		`{"before":null,"after":{"id":7,"the note":null,"photo":"/wA=","weight":"Infinity","price":"z8c=","day":1,"at":9007199254740993,"tags":["a",null],"more":{"b":true}}}`))
	change.Value.Schema = json.RawMessage(`{"type":"struct","name":"my-shop.public.orders.Envelope","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `}]}`)
	c.source("in", `"value.converter":"io.confluent.connect.avro.AvroConverter"`, emitting(change))
	c.await("in/offsets", "next")
	c.await("/registry/subjects/orders-value/versions/1", "my_shop.public.orders.Envelope")
	c.awaitTank(c.tank("out", `"topics":"orders","value.converter":"AvroConverter"`),
		"[map[after:map[at:9007199254740993 day:1970-01-02 00:00:00 +0000 UTC id:7 more:map[b:true] photo:[255 0] price:-123.45 tags:[a <nil>] the_note:<nil> weight:+Inf] before:<nil>]]")
}
