// Package monitoring tests deploy/monitoring with a real Prometheus, which scrapes three nodes.
package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/test/harness"
)

const (
	shipped  = "../../../deploy/monitoring/"
	patience = time.Minute
)

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := harness.Output(exec.Command(program, args...))
	require.NoError(t, err)
	return out
}

func TestRules(t *testing.T) {
	run(t, "./install")
	t.Parallel()
	run(t, "promtool", "test", "rules", shipped+"alerts_test.yml")
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, shipped+"alerts.yml"), -1) {
		require.Contains(t, read(t, shipped+"alerts_test.yml"), "alertname: "+rule[1]+"\n")
	}
}

func TestPrometheus(t *testing.T) {
	run(t, "./install")
	t.Parallel()
	binary, err := harness.Build(t.TempDir())
	require.NoError(t, err)
	args := []string{"--dev", "--capture-destination", "default=" + t.TempDir()}
	nodes, err := harness.StartCluster(binary, t.TempDir(), 3, func(int) []string { return args })
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, harness.KillAll(nodes...)) })
	p := startPrometheus(t, nodes)
	caudal := func(args ...string) string { return run(t, binary, append(args, "--data-dir", nodes[0].DataDir)...) }
	fill(t, nodes[0])
	// Its topic does not exist, so it runs and sends nothing.
	created, err := http.Post("http://"+nodes[0].Listeners["http"]+"/connect/connectors", "application/json", strings.NewReader(
		`{"name":"hook","config":{"connector.class":"HttpSink","topics":"returns","url":"http://`+nodes[0].Listeners["http"]+`/health"}}`))
	require.NoError(t, err)
	require.NoError(t, created.Body.Close())
	require.Equal(t, http.StatusCreated, created.StatusCode)
	// The JVM starts while Prometheus makes its first scrapes.
	var described string
	describing := make(chan error, 1)
	go func() {
		tool := exec.CommandContext(t.Context(), "../../../scripts/kafka-peer", "run", "tools.consumer.group.ConsumerGroupCommand",
			"--bootstrap-server", nodes[1].Listeners["kafka"], "--describe", "--all-groups")
		tool.Env = append(os.Environ(), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
		var err error
		described, err = harness.Output(tool)
		describing <- err
	}()
	caudal("namespace", "update", "--name", "default", "--capacity", "40")
	p.await(t, `sum(up) == 3 and sum(kafka_brokers) == 3 and sum(kafka_topic_partitions) == 6 and sum(kafka_topic_partition_in_sync_replica) == 18`)
	p.await(t, `sum(caudal_incoming_messages_total) == 126000 and sum(kafka_topic_partition_current_offset) == 126000`)

	t.Run("the lag agrees with kafka-consumer-groups", func(t *testing.T) {
		require.NoError(t, <-describing)
		want, got := map[string]string{}, map[string]string{}
		for line := range strings.Lines(described) {
			if f := strings.Fields(line); len(f) > 5 && f[1] == "orders" {
				want[f[0]+"/"+f[2]] = f[5]
			}
		}
		for _, s := range p.await(t, "kafka_consumergroup_lag") {
			got[s.Metric["consumergroup"]+"/"+s.Metric["partition"]] = s.Value[1].(string)
		}
		require.Len(t, want, 9, described)
		require.Equal(t, want, got)
		p.await(t, `count(ALERTS) == 1 and count(ALERTS{alertname="CaudalConsumerLag",consumergroup="slow"}) == 1`)
		require.Contains(t, caudal("metrics"), "The group slow of default is 125,985 events behind.")
	})

	t.Run("every query has data", func(t *testing.T) {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		require.NoError(t, json.Unmarshal([]byte(read(t, shipped+"dashboard.json")), &dashboard))
		variables, queries := strings.NewReplacer("$job", "caudal", "$namespace", ".*", "$topic", ".*", "$__rate_interval", "1m"), 0
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				p.await(t, variables.Replace(target.Expr))
				queries++
			}
		}
		require.Greater(t, queries, 25)
		source, err := harness.Start(binary, t.TempDir(), "--dev")
		require.NoError(t, err)
		defer func() { require.NoError(t, source.Kill()) }()
		run(t, binary, "topic", "create", "far", "--data-dir", source.DataDir)
		caudal("mirror", "create", "far", "--source", source.Listeners["kafka"], "--topics", "far")
		defer caudal("mirror", "delete", "far", "--with-topics")
		names := metricName.FindAllString(read(t, shipped+"alerts.yml")+read(t, shipped+"dashboard.json"), -1)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			p.await(t, name)
		}
	})

	t.Run("every metric is well formed and documented", func(t *testing.T) {
		answer, err := http.Get("http://" + nodes[0].Listeners["http"] + "/metrics?scope=cluster")
		require.NoError(t, err)
		defer answer.Body.Close()
		lint := exec.Command("promtool", "check", "metrics")
		lint.Stdin = answer.Body
		complaints, _ := lint.CombinedOutput()
		for line := range strings.Lines(string(complaints)) {
			require.True(t, strings.HasPrefix(line, "kafka_consumergroup_") && strings.Contains(line, `"_sum" suffix`), line) // kafka_exporter's own names
		}
		docs := read(t, "../../../docs/monitoring.md")
		for _, s := range p.await(t, `count by (__name__) ({__name__=~"(caudal|kafka)_.*", __name__!~".*_seconds_(bucket|sum|count)"})`) {
			require.Contains(t, docs, "`"+s.Metric["__name__"]+"`")
		}
	})

	t.Run("a lost node", func(t *testing.T) {
		require.NoError(t, nodes[2].Kill())
		p.await(t, `sum(kafka_brokers) == 2 and count(kafka_topic_partition_leader > 0) == 6 and sum(kafka_consumergroup_lag_sum{consumergroup="slow"}) == 125985`)
		for _, name := range []string{"CaudalNodeDown", "CaudalScrapeFailing", "CaudalUnderReplicatedPartitions"} {
			p.await(t, fmt.Sprintf("ALERTS{alertname=%q}", name))
		}
	})
}

var metricName = regexp.MustCompile(`\b(caudal|kafka|process)_\w+`)

// fill writes 21,000 events to each of six partitions, which are captured, and commits for two groups.
func fill(t *testing.T, n *harness.Process) {
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Listeners["kafka"]), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic("orders"),
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: n.ConnectionString}.AsMechanism()))
	require.NoError(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(t.Context(), 6, 3, map[string]*string{"capture.enabled": new("true")}, "orders")
	require.NoError(t, err)
	var records []*kgo.Record
	var slow, fast kadm.Offsets
	for p := range int32(6) {
		for range 21_000 {
			records = append(records, &kgo.Record{Partition: p, Value: []byte("event")})
		}
		if slow.AddOffset("orders", p, int64(p), -1); p < 3 {
			fast.AddOffset("orders", p, 21_000-100*int64(p), -1)
		}
	}
	require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
	require.NoError(t, admin.CommitAllOffsets(t.Context(), "slow", slow))
	require.NoError(t, admin.CommitAllOffsets(t.Context(), "fast", fast))
}
