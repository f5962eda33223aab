package bridge_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node/nodetest"
)

func TestOneNode(t *testing.T) {
	n := nodetest.Start(t, 1).Nodes[0]
	for name, test := range map[string]func(client){
		"formats": keepsEachFormat, "keys": placesKeysAsJavaDoes, "bad sends": refusesBadSends, "topics": describesTopics,
		"bad consumers": refusesBadConsumers, "seek": seeksAndCommits, "bounds": boundsAnswers, "invalid": namesInvalidRecords,
		"transactions": leavesOutAborted, "pattern": followsAPattern, "origins": refusesOtherOrigins,
		"two pollers": givesEachRecordToOnePoll, "sharing": sharesAGroupWithKafka, "long poll": wakesALongPoll,
		"large record": servesARecordThatNeedsAWholeAnswer, "large batch": servesABatchThatNeedsAWholeRead,
		"out of range": resetsBesideABusyPartition, "first position": commitsWhereItBegins,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(client{t, n, "json"}) })
	}
}

func keepsEachFormat(c client) {
	c.topic("formats", 1)
	c.want(200, "POST /topics/formats", `{"records":[{"key":"\u00e9<","value":{"n": 12345678901234567890},"timestamp":1700000000000,
		"headers":[{"key":"h","value":"dg=="}]}]}`, `{"offsets":[{"partition":0,"offset":0}]}`)
	c.in("text").want(200, "POST /topics/formats/partitions/0", `{"records":[{"key":"k","value":""},{"value":null}]}`, `"offset":2`)
	c.in("binary").want(204, "POST /topics/formats?async=true", `{"records":[{"key":"","value":"aGk="}]}`)
	for format, want := range map[string][]string{
		"text":   {`"key":"\"é<\"","value":"{\"n\":12345678901234567890}","timestamp":1700000000000,"headers":[{"key":"h","value":"dg=="}]`, `"key":"k","value":""`, `"key":null,"value":null`, `"key":"","value":"hi"`},
		"binary": {`"key":"aw==","value":""`, `"value":"aGk="`},
		"json":   {`{"topic":"formats","partition":0,"offset":0,"key":"é<","value":{"n":12345678901234567890}`},
	} {
		c := c.in(format)
		consumer := c.consumer("formats-"+format, "a", "")
		c.want(204, "POST "+consumer+"/subscription", `{"topics":["formats"]}`)
		c.want(200, "GET "+consumer+"/records?timeout=5000", "", want...)
	}
}

func placesKeysAsJavaDoes(c client) {
	c.topic("keys", 7)
	k := c.kafka() // Its default partitioner is Java's for records with a key.
	for i := range 20 {
		key := fmt.Sprint("key-", i)
		r := must(k.ProduceSync(c.t.Context(), &kgo.Record{Topic: "keys", Key: []byte(key)}).First())
		c.in("text").want(200, "POST /topics/keys", `{"records":[{"key":"`+key+`","value":"v"}]}`, fmt.Sprintf(`"partition":%d,"offset":%d`, r.Partition, r.Offset+1))
	}
}

func refusesBadSends(c client) {
	c.topic("bad", 2)
	for body, text := range map[string]string{
		`{"records":[{"value":1},{"key":1}]}`: "records[1] has no value", `{"records":[{"value":1,"colour":2}]}`: "colour",
		`{"record":[]}`: "record", `{"records":3}`: "array", `{"records":[`: "not JSON", `{"records":[{"value":1,"headers":[{"key":"a","value":"!"}]}]}`: "base64",
	} {
		c.want(400, "POST /topics/bad", body, `"error_code":400`, "validation_errors", text)
	}
	c.in("binary").want(422, "POST /topics/bad", `{"records":[{"value":[1]}]}`, "records[0].value is not base64")
	c.in("text").want(422, "POST /topics/bad", `{"records":[{"value":1}]}`, "not a string")
	c.in("avro").want(400, "POST /topics/bad", `{"records":[]}`, "Content-Type")
	c.want(404, "POST /topics/bad/partitions/2", numbers(0, 1))
	c.want(422, "POST /topics/bad/partitions/x", numbers(0, 1))
	c.want(413, "POST /topics/bad", numbers(0, 100_001))
	c.want(200, "GET /topics/bad/partitions/0/offsets", "", `"end_offset":0`)

	large := `"` + strings.Repeat("x", 600_000) + `"`
	c.want(200, "POST /topics/bad", `{"records":[{"value":1,"partition":9},{"partition":1,"value":`+large+`},{"partition":1,"value":`+large+
		`},{"partition":1,"value":[`+large+`,`+large+`]},{"partition":1,"value":1}]}`,
		`[{"error_code":404,`, `{"partition":1,"offset":0},{"partition":1,"offset":1},{"error_code":413,`, `{"partition":1,"offset":2}]`)
}

func describesTopics(c client) {
	c.topic("described", 2)
	c.want(409, "POST /admin/topics", `{"topic_name":"described"}`)
	c.want(200, "GET /", "", "bridge_version")
	c.want(200, "GET /topics", "", `"described"`)
	c.want(200, "GET /topics/described", "", `"name":"described"`, `"cleanup.policy":"delete"`, `"partition":1`)
	c.want(200, "GET /topics/described/partitions/1", "", `{"partition":1,"leader":1,"replicas":[{"broker":1,"leader":true,"in_sync":true}]}`)
	c.want(404, "GET /topics/missing/partitions", "", `"error_code":404`)
}

func refusesBadConsumers(c client) {
	c.topic("refusals", 1)
	for _, settings := range []string{`{"format":"avro"}`, `{"auto.offset.reset":"x"}`, `{"isolation.level":"x"}`, `{"name":"a/b"}`, `{"name":".."}`} {
		c.want(422, "POST /consumers/refusals", settings)
	}
	c.want(400, "POST /consumers/refusals", `{"max.poll.records":1}`, "validation_errors")
	r := c.request("POST", "/consumers/refusals", `{"name":"a b"}`)
	r.Header.Set("Forwarded", `proto=https;host="edge:443"`)
	r.Header.Set("X-Forwarded-Path", "/k/consumers/refusals")
	if _, answer := c.do(r); !strings.Contains(answer, `"https://edge:443/k/consumers/refusals/instances/a%20b"`) {
		c.t.Errorf("behind a proxy: %s", answer)
	}
	consumer := c.consumer("refusals", "a", "")
	c.want(409, "POST /consumers/refusals", `{"name":"a"}`)
	c.want(500, "GET "+consumer+"/records", "", "not subscribed")
	c.want(422, "POST "+consumer+"/subscription", `{}`)
	c.want(422, "POST "+consumer+"/subscription", `{"topic_pattern":"("}`)
	c.want(409, "POST "+consumer+"/subscription", `{"topics":["refusals"],"topic_pattern":"r.*"}`)
	c.want(204, "POST "+consumer+"/subscription", `{"topics":["refusals"]}`)
	c.want(409, "POST "+consumer+"/assignments", `{"partitions":[{"topic":"refusals","partition":0}]}`)
	c.in("text").want(406, "GET "+consumer+"/records", "")
	c.want(400, "GET "+consumer+"/records?timeout=-1", "")
	c.want(404, "POST "+consumer+"/positions", `{"offsets":[{"topic":"refusals","partition":0,"offset":0}]}`)
	c.want(204, "DELETE "+consumer, "")
	c.want(404, "DELETE "+consumer, "")
	c.consumer("refusals", "a", "")
}

func assigned(c client, topic, settings string) string {
	consumer := c.consumer(topic, "a", settings)
	c.want(204, "POST "+consumer+"/assignments", `{"partitions":[{"topic":"`+topic+`","partition":0}]}`)
	return consumer
}

func seeksAndCommits(c client) {
	const partition = `{"partitions":[{"topic":"seek","partition":0}]}`
	at := func(offset int) string {
		return fmt.Sprintf(`{"offsets":[{"topic":"seek","partition":0,"offset":%d}]}`, offset)
	}
	c.topic("seek", 1)
	c.want(200, "POST /topics/seek", numbers(0, 3))
	consumer := assigned(c, "seek", `,"enable.auto.commit":false`)
	c.want(200, "GET "+consumer+"/subscription", "", `{"partitions":[{"seek":[0]}],"topics":["seek"]}`)
	c.wantValues(consumer, "", "0", "1", "2")
	c.wantValues(consumer, "timeout=0")
	c.wantCommitted("seek", "seek", 0)
	c.want(204, "POST "+consumer+"/offsets", "")
	c.wantCommitted("seek", "seek", 3)
	c.want(204, "POST "+consumer+"/positions", at(2))
	c.wantValues(consumer, "", "2")
	c.want(204, "POST "+consumer+"/positions", at(99))
	c.wantValues(consumer, "timeout=5000", "0", "1", "2")
	c.want(204, "POST "+consumer+"/positions/beginning", partition)
	c.want(204, "POST "+consumer+"/positions/end", partition)
	c.wantValues(consumer, "timeout=0")
	c.want(204, "POST "+consumer+"/offsets", at(1))
	c.want(204, "DELETE "+consumer+"/subscription", "")
	c.want(204, "POST "+consumer+"/subscription", `{"topics":["seek"]}`)
	c.wantValues(consumer, "timeout=5000", "1", "2")
}

func boundsAnswers(c client) {
	c.topic("bounds", 3)
	c.want(200, "POST /topics/bounds", numbers(0, 60))
	consumer := c.consumer("bounds", "a", "")
	c.want(204, "POST "+consumer+"/subscription", `{"topics":["bounds"]}`)
	c.want(422, "GET "+consumer+"/records?timeout=5000&max_bytes=20", "", `"offset":0`)
	partitions := map[string]bool{}
	for read, polls := 0, 0; read < 60; polls++ {
		answer := c.want(200, "GET "+consumer+"/records?timeout=5000&max_bytes=500", "", "value")
		if read += strings.Count(answer, "value"); len(answer) > 500 || read > 60 {
			c.t.Fatalf("%d records so far, and an answer of %d bytes", read, len(answer))
		}
		if partitions[answer[:35]] = true; polls == 2 && len(partitions) < 3 {
			c.t.Errorf("three polls have read only %v", partitions)
		}
	}
	c.want(204, "DELETE "+consumer, "")
	c.wantCommitted("bounds", "bounds", 60)
}

func namesInvalidRecords(c client) {
	c.topic("invalid", 1)
	c.in("text").want(200, "POST /topics/invalid", `{"records":[{"value":"1"},{"value":"{oops"},{"value":"3"}]}`)
	consumer := assigned(c, "invalid", "")
	c.wantValues(consumer, "", "1")
	for range 2 {
		c.want(406, "GET "+consumer+"/records", "", "value that is not valid json", `"topic":"invalid","partition":0,"offset":1`)
	}
	c.want(204, "POST "+consumer+"/positions", `{"offsets":[{"topic":"invalid","partition":0,"offset":2}]}`)
	c.wantValues(consumer, "", "3")
}

func leavesOutAborted(c client) {
	c.topic("aborted", 1)
	k, ctx := c.kafka(kgo.TransactionalID("aborted")), c.t.Context()
	for i, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(0, k.BeginTransaction())
		must(k.ProduceSync(ctx, &kgo.Record{Topic: "aborted", Value: fmt.Append(nil, i)}).First())
		must(0, k.EndTransaction(ctx, commit))
	}
	c.wantValues(assigned(c, "aborted", `,"isolation.level":"read_committed","enable.auto.commit":false`), "timeout=5000", "1")
	c.want(204, "DELETE /consumers/aborted/instances/a", "")
	c.wantValues(assigned(c, "aborted", ""), "", "0", "1")
}

func followsAPattern(c client) {
	consumer := c.consumer("pattern", "a", "")
	c.want(204, "POST "+consumer+"/subscription", `{"topic_pattern":"pattern-.*"}`)
	c.wantValues(consumer, "timeout=0")
	c.want(200, "POST /topics/pattern-new", numbers(7, 1))
	c.wantValues(consumer, "timeout=10000", "7")
	c.want(200, "GET "+consumer+"/subscription", "", `"topics":["pattern-new"]`)
}

func refusesOtherOrigins(c client) {
	c.want(200, "POST /topics/origins", numbers(0, 1))
	consumer := assigned(c, "origins", "")
	for _, call := range [][2]string{{"GET", consumer + "/records"}, {"POST", "/topics/origins"}, {"DELETE", consumer}} {
		r := c.request(call[0], call[1], numbers(1, 1))
		r.Header.Set("Sec-Fetch-Site", "cross-site")
		if status, answer := c.do(r); status != 403 {
			c.t.Errorf("%s from another origin: %d %s", call, status, answer)
		}
	}
	c.wantValues(consumer, "", "0")
}

func wakesALongPoll(c client) {
	c.topic("long", 1)
	consumer := assigned(c, "long", "")
	var polling sync.WaitGroup
	polling.Go(func() { c.wantValues(consumer, "timeout=50000", "5") })
	c.want(200, "POST /topics/long", numbers(5, 1))
	polling.Wait()
}

func givesEachRecordToOnePoll(c client) {
	c.topic("twice", 1)
	c.want(200, "POST /topics/twice", numbers(0, 40))
	consumer := assigned(c, "twice", "")
	var got [2][]polled
	var polling sync.WaitGroup
	for i := range got {
		polling.Go(func() {
			for more := true; more; {
				records := c.poll(consumer, "timeout=0&max_bytes=300")
				got[i], more = append(got[i], records...), len(records) > 0
			}
		})
	}
	polling.Wait()
	if all := slices.Concat(got[:]...); len(all) != 40 {
		c.t.Errorf("two pollers got %d records of 40", len(all))
	}
}

func sharesAGroupWithKafka(c client) {
	c.topic("shared", 4)
	consumer := c.consumer("shared", "a", "")
	var mu sync.Mutex
	held := 0
	count := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			mu.Lock()
			defer mu.Unlock()
			held += sign * len(partitions["shared"])
		}
	}
	holds := func() int { mu.Lock(); defer mu.Unlock(); return held }
	k := c.kafka(kgo.ConsumerGroup("shared"), kgo.ConsumeTopics("shared"), kgo.HeartbeatInterval(100*time.Millisecond),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)))
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	for holds() != 4 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	c.want(204, "POST "+consumer+"/subscription", `{"topics":["shared"]}`)
	for ctx.Err() == nil && (holds() != 2 || !strings.Contains(c.want(200, "GET "+consumer+"/subscription", ""), `"shared":[`)) {
		c.wantValues(consumer, "")
	}
	c.want(200, "POST /topics/shared", numbers(0, 40))
	readers := map[string]string{}
	note := func(value []byte, reader string) {
		if readers[string(value)] += reader; len(readers[string(value)]) > 1 {
			c.t.Fatalf("%s was read twice", value)
		}
	}
	for len(readers) < 40 && ctx.Err() == nil {
		for _, r := range c.poll(consumer, "") {
			note(r.Value, "B")
		}
		k.PollFetches(nil).EachRecord(func(r *kgo.Record) { note(r.Value, "K") }) //nolint:staticcheck // nil means not to wait
	}
	if all := fmt.Sprint(readers); len(readers) != 40 || !strings.Contains(all, "B") || !strings.Contains(all, "K") {
		c.t.Errorf("the readers were %s", all)
	}
}
