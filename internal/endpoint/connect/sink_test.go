package connect_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/service/connect/plugin"
)

func readsCommittedEvents(c client) {
	k := c.tank("out", `"topics.regex":"ord.*"`)
	c.topic("orders", 1)
	c.topic("records", 1)
	c.produce("records", "0")
	producer := c.kafka(kgo.TransactionalID("till"), kgo.DefaultProduceTopic("orders"))
	for value, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(0, producer.BeginTransaction())
		must(0, producer.ProduceSync(c.t.Context(), kgo.StringRecord(fmt.Sprint(value))).FirstErr())
		must(0, producer.EndTransaction(c.t.Context(), commit))
	}
	c.await("out/offsets", `{"offsets":[{"partition":{"kafka_topic":"orders","kafka_partition":0},"offset":{"kafka_offset":4}}]}`)
	c.await("out/topics", `{"out":{"topics":["orders"]}}`)
	c.want(202, "PUT out/pause", "")
	c.want(202, "PUT out/topics/reset", "")
	c.want(200, "GET out/topics", "", `{"out":{"topics":[]}}`)
	c.produce("orders", "2", "3")
	c.await("/NS/groups/connect-out", `"lag":2`)
	c.equal(k, "[1]")
	c.want(202, "PUT out/resume", "")
	c.await("/NS/groups/connect-out", `"lag":0`)
	c.equal(k, "[1 2 3]")
	in := `{connector="out",namespace="` + c.namespace + `"`
	c.await("/metrics", `caudal_connector_tasks`+in+`,state="running"} 1`, `caudal_connector_records_total`+in+`} 3`,
		`caudal_outgoing_messages_total{namespace="`+c.namespace+`",topic="orders"} 6`)
}

func stopsAtABadRecord(c client) {
	c.topic("orders", 1)
	c.produce("orders", `"a"`, `"bad"`, `"b"`, `{`, `"c"`)
	k := c.tank("out", `"topics":"orders"`)
	for _, stop := range []struct {
		offset     int
		why, taken string
	}{{1, "(TASK_PUT): it is bad", "[a]"}, {3, "(VALUE_CONVERTER): the value cannot be converted: it is not JSON", "[a b]"}} {
		c.await("out/status", "FAILED", fmt.Sprintf("the record at offset %d in partition 0 of orders cannot be handled %s", stop.offset, stop.why))
		c.await("out/offsets", fmt.Sprintf(`"kafka_offset":%d`, stop.offset))
		c.equal(k, stop.taken)
		c.await("/NS/alerts", "CaudalConnectorFailing")
		c.want(204, "PUT out/stop", "")
		c.want(200, "PATCH out/offsets", fmt.Sprintf(`{"offsets":[{"partition":{"kafka_topic":"orders","kafka_partition":0},"offset":{"kafka_offset":%d}}]}`, stop.offset+1))
		c.want(202, "PUT out/resume", "")
	}
	c.awaitTank(k, "[a b c]")
	c.await("/metrics", `caudal_connector_task_failures_total{connector="out",namespace="`+c.namespace+`"} 2`)
}

func writesDeadLetters(c client) {
	c.topic("orders", 1)
	c.produce("orders", `"a"`, `{`, `"bad"`, `"b"`)
	k, tries := new(tank), 0
	c.sink("out", `"topics":"orders","errors.tolerance":"all","errors.deadletterqueue.topic.name":"dead"`,
		func(ctx context.Context, node int, env plugin.Env, records []plugin.Record, reject plugin.Reject) error {
			if tries++; tries == 1 { // What a try that fails has rejected does not count.
				return errors.Join(reject(0, errors.New("too soon")), plugin.Retry(errors.New("busy")))
			}
			return k.put(ctx, node, env, records, reject)
		})
	c.await("out/offsets", `"kafka_offset":4`)
	c.equal(k, "[a b]")
	var letters []string
	for _, r := range c.consume("dead", 2) {
		letters = append(letters, show(r, "own", "topic", "partition", "offset", "connector.name", "task.id", "stage", "class.name", "exception.message"))
	}
	c.equal(letters, []string{
		`{|1|orders|0|1|out|0|VALUE_CONVERTER|JsonConverter|the value cannot be converted: it is not JSON: unexpected EOF`,
		`"bad"|1|orders|0|2|out|0|TASK_PUT|Drain|it is bad`,
	})
}

func retriesAndGivesUp(c client) {
	c.topic("orders", 1)
	c.produce("orders", "1")
	k, up := new(tank), new(atomic.Bool)
	flaky := func(ctx context.Context, node int, env plugin.Env, records []plugin.Record, reject plugin.Reject) error {
		if !up.Load() {
			return plugin.Retry(errors.New("the host is down"))
		}
		return k.put(ctx, node, env, records, reject)
	}
	c.sink("patient", `"topics":"orders","errors.retry.delay.max.ms":20`, flaky)
	c.sink("hasty", `"topics":"orders","errors.retry.timeout":50`, flaky)
	c.sink("faulty", `"topics":"orders"`, func(context.Context, int, plugin.Env, []plugin.Record, plugin.Reject) error { panic("oh") })
	c.await("patient/tasks/0/status", "RUNNING", `"trace":"the host is down"`)
	c.await("hasty/tasks/0/status", "FAILED", "errors.retry.timeout has passed: the host is down")
	c.await("faulty/tasks/0/status", "FAILED", "the connector has a fault: oh")
	up.Store(true)
	c.await("patient/tasks/0/status", `"RUNNING","worker_id":"`+c.node.Info().Listeners["http"]+`"}`)
	c.equal(k, "[1]")
	c.want(202, "POST hasty/restart?onlyFailed=true&includeTasks=true", "", "RESTARTING")
	c.awaitTank(k, "[1 1]")
}

func stopsAtAGap(c client) {
	c.topic("orders", 1)
	k := c.tank("out", `"topics":"orders"`)
	c.await("out/offsets", `"kafka_offset":0`)
	c.want(202, "PUT out/pause", "")
	c.produce("orders", "0", "1", "2")
	var before kadm.Offsets
	before.AddOffset("orders", 0, 2, -1)
	must(0, must(kadm.NewClient(c.kafka()).DeleteRecords(c.t.Context(), before)).Error())
	c.want(202, "PUT out/resume", "")
	c.await("out/status", "FAILED", "the next offset is 0, which is not in the log, whose first is 2")
	c.want(200, "PATCH out/config", `{"consumer.override.auto.offset.reset":"earliest"}`)
	c.awaitTank(k, "[2]")

	late := c.tank("late", `"topics":"orders,later","consumer.override.auto.offset.reset":"latest"`)
	c.await("late/offsets", `"kafka_offset":3`)
	c.produce("orders", "3")
	c.awaitTank(late, "[3]")
	c.topic("later", 1)
	c.produce("later", "4")
	c.awaitTank(late, "[3 4]")
}

func boundsABatchByItsDecodedSize(c client) {
	c.topic("orders", 1)
	c.produce("orders", slices.Repeat([]string{`"` + strings.Repeat("x", 1000) + `"`}, 6)...)
	sizes := make(chan int, 10)
	c.sink("out", `"topics":"orders","transform.value":"value.replace('x', value)"`, func(_ context.Context, _ int, _ plugin.Env, records []plugin.Record, _ plugin.Reject) error {
		sizes <- len(records)
		return nil
	})
	c.equal(<-sizes, 5) // of a million bytes each
}

func stopsAmidSlowRecords(c client) {
	began := make(chan bool, 10)
	c.source("in", `"transform.filter":"false"`, func(ctx context.Context, _ int, _ plugin.Env, out plugin.Output) (err error) {
		began <- true
		for ; err == nil && c.t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			err = out.Emit(ctx, event("orders", nil, 1))
		}
		return err
	})
	<-began
	c.want(204, "PUT in/stop", "")
	c.await("in/status", `"tasks":[]`)
}

func gathersBatches(c client) {
	c.topic("orders", 1)
	sizes := make(chan int, 10)
	c.sink("out", `"topics":"orders","batch.size":3,"batch.linger.ms":60000`, func(_ context.Context, _ int, _ plugin.Env, records []plugin.Record, _ plugin.Reject) error {
		sizes <- len(records)
		return nil
	})
	c.produce("orders", "0", "1")
	c.produce("orders", "2", "3")
	c.equal(<-sizes, 3)
	c.await("out/offsets", `"kafka_offset":3`)
	c.want(200, "PATCH out/config", `{"batch.linger.ms":10}`)
	c.equal(<-sizes, 1)
}
