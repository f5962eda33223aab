package metrics_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/service/monitor"
)

func sumsCountOnce(x *tenant) {
	client, sender := x.kafka(), must(x.amqp(2).NewSender(x.ctx, "orders", nil))
	for partition := range int32(3) {
		x.produce(client, partition, 10, 100, time.Time{})
		x.send(int(partition), 100)
	}
	x.check(sender.Send(x.ctx, amqp.NewMessage([]byte("one")), nil))
	x.send(0, 2<<20)
	want := map[string]float64{
		"kafka_brokers": 3, "kafka_broker_info": 3, "kafka_topic_partitions topic=orders": 3, "kafka_topic_partition_current_offset": 34,
		"kafka_topic_partition_oldest_offset": 0, "kafka_topic_partition_replicas": 9, "kafka_topic_partition_in_sync_replica": 9,
		"caudal_incoming_messages_total namespace=counted topic=orders": 34, "caudal_user_errors_total": 1, "caudal_server_errors_total": 0,
	}
	x.await(func() error { return x.scrape(x.key).match(want) })
	x.check(samples{}.add(x.get(2, x.key, "/metrics?scope=cluster")).match(want))
	own := x.scrape(x.key)
	size, _ := own.sum("caudal_topic_size_bytes")
	if in, _ := own.sum("caudal_incoming_bytes_total"); in < 3300 || in > size {
		x.Errorf("%v bytes came in, and %v are stored", in, size)
	}
	for key := range own {
		if !strings.Contains(key, " namespace=counted") && !strings.HasPrefix(key, "kafka_broker") {
			x.Errorf("a tenant sees %s", key)
		}
	}
	all := x.scrape(x.operator())
	x.check(all.match(map[string]float64{"caudal_incoming_messages_total namespace=counted": 34, "caudal_node_healthy": 3, "caudal_cluster_node_up": 3}))
	for _, name := range []string{"caudal_sync_duration_seconds", "caudal_kafka_request_duration_seconds request=Produce", "caudal_append_duration_seconds namespace=counted"} {
		if count, _ := all.sum(name); count < 3 {
			x.Errorf("%s has counted %v", name, count)
		}
	}

	rates := api[monitor.Rates](x, "/metrics?topic=Orders")
	if in := rates.Now.EventsIn; in < 34.0/60 || in > 34.0/55 || len(rates.Topics) != 1 || len(rates.Points) != 180 || rates.Connections < 2 {
		x.Errorf("the rates are %+v, %+v, with %d connections", rates.Now, rates.Topics, rates.Connections)
	}

	rule := must(x.nodes[0].Cluster().PutRule(x.ctx, cluster.RuleKey{Namespace: "counted", Name: "sender"}, cluster.Send))
	for key, status := range map[access.ConnectionString]int{
		{Host: "localhost", KeyName: rule.Name, Key: rule.Keys[cluster.PrimaryKey]}: http.StatusForbidden,
		{Host: "localhost", KeyName: x.key.KeyName, Key: "wrong"}:                   http.StatusUnauthorized,
	} {
		if a := x.request(0, key, http.MethodGet, "/metrics", nil); a.status != status {
			x.Errorf("%s got %d %s", key.KeyName, a.status, a.body)
		}
	}

	must(x.admin().DeleteTopic(x.ctx, "orders"))
	x.await(func() error {
		if _, found := x.scrape(x.key).sum("topic=orders"); found > 0 {
			return fmt.Errorf("%d series outlast their topic", found)
		}
		return nil
	})
}

func lagCoversEveryReader(x *tenant) {
	client, admin := x.kafka(), x.admin()
	for partition := range int32(3) {
		x.produce(client, partition, 4, 1, time.Now().Add(-2*time.Hour))
		x.produce(client, partition, 6, 1, time.Now().Add(-time.Hour))
	}
	for group, offsets := range map[string][]int64{"idle": {4, 10, 99}, "odd\xff\"\n": {0}} {
		var commit kadm.Offsets
		for partition, offset := range offsets {
			commit.AddOffset("orders", int32(partition), offset, -1)
		}
		x.check(admin.CommitAllOffsets(x.ctx, group, commit))
	}
	// Of two readers in a group, on two nodes, the slower counts.
	var receivers []*amqp.Receiver
	for at, events := range []uint32{7, 2} {
		r := must(x.amqp(at).NewReceiver(x.ctx, "orders/ConsumerGroups/$default/Partitions/1", &amqp.ReceiverOptions{Credit: -1}))
		x.check(r.IssueCredit(events))
		for range events {
			must(r.Receive(x.ctx, nil))
		}
		receivers = append(receivers, r)
	}
	want := map[string]float64{
		"kafka_consumergroup_lag consumergroup=idle": 6, "kafka_consumergroup_lag_sum consumergroup=idle": 6, "kafka_consumergroup_members": 0,
		"kafka_consumergroup_current_offset_sum consumergroup=idle": 113, "kafka_consumergroup_lag_sum": 16,
		"caudal_consumer_lag_seconds consumergroup=idle partition=2":        0,
		"caudal_consumer_lag_messages consumergroup=$Default protocol=amqp": 8, "caudal_outgoing_messages_total": 9,
	}
	x.await(func() error { return x.scrape(x.key).match(want) })
	for selector, age := range map[string]float64{"consumergroup=idle": 3600, "protocol=amqp": 7200} {
		if got, _ := x.scrape(x.key).sum("caudal_consumer_lag_seconds " + selector); got < age || got > age+patience.Seconds() {
			x.Errorf("%s is %v s behind, want %v", selector, got, age)
		}
	}

	x.check(receivers[1].Close(x.ctx))
	x.check(receivers[0].Close(x.ctx))
	x.check(x.scrape(x.key).match(map[string]float64{"caudal_consumer_lag_messages protocol=amqp": 3}))
	lags := api[monitor.Lags](x, "/metrics/lag").Groups
	if len(lags) != 3 || lags[0].Topic != "orders" || lags[0].Events != 3 || lags[1].Group != "idle" || lags[1].Events != 6 || len(lags[1].History) != 1 {
		x.Fatalf("the lags are %+v", lags)
	}
	if topics := lags[1].Topics; len(topics) != 1 || topics[0].Topic != "orders" || topics[0].Events != 6 {
		x.Errorf("the idle group's topics are %+v", topics)
	}
}
