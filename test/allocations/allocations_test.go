// Package allocations_test pins what the Kafka endpoint's hot paths allocate for each request.
//
// It counts in the built server, with a login, quotas and a real disk. So the client's
// allocations, and the flags that the test itself was compiled with, play no part.
package allocations_test

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"fmt"
	"io"
	"math"
	"net/http"
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/node"
	"caudal/test/harness"
)

const (
	topic      = "events"
	partitions = 8
	// What a reading of the counter costs varies by one or two, which must be little beside the requests in a sample.
	requests = 10
	samples  = 20
	attempts = 12
)

func TestAllocationsPerRequest(t *testing.T) {
	s := start(t)
	for p := range int32(partitions) {
		must(t, s.produce(p, 100)(t.Context()))
	}
	for _, c := range []struct {
		name    string
		want    int
		request func(context.Context) error
	}{
		{"a fetch of one partition", 12, s.fetch(1)},
		{"a fetch of eight partitions", 36, s.fetch(partitions)},
		{"a produce through the journal", 13, s.produce(0, 100)},
		{"a produce past the journal", 25, s.produce(1, 130<<10)},
	} {
		got := math.MaxInt
		for attempt := 0; attempt < attempts && got > c.want; attempt++ {
			got = s.perRequest(t, c.request)
		}
		// Another version of Go may save one or two. More than that is a pin to tighten, or a count that failed.
		if got > c.want || got < c.want-2 {
			t.Errorf("%s allocates %d times, not %d. If that is meant, change the number here.", c.name, got, c.want)
		}
	}
}

type server struct {
	*harness.Process
	client   *kgo.Client
	topicID  [16]byte
	counters string
}

func start(t *testing.T) (s server) {
	binary := ordinaryBinary(t)
	ports, err := harness.FreePorts(1)
	must(t, err)
	// Without samples, the page that has the counter is short, and costs the same each time.
	t.Setenv("GODEBUG", "memprofilerate=0")
	process, err := harness.Start(binary, t.TempDir(), "--debug-port="+ports[0])
	must(t, err)
	t.Cleanup(func() { must(t, process.Kill()) })
	s.Process, s.counters = process, "http://"+harness.Loopback(ports[0])+"/debug/pprof/heap?debug=1"
	s.client, err = kgo.NewClient(kgo.SeedBrokers(s.Listeners[node.Kafka]), kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: s.ConnectionString}.AsMechanism()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(t, err)
	t.Cleanup(s.client.Close)

	_, err = harness.Output(exec.Command(binary, "namespace", "update", "--name=default", "--capacity=100000", "--data-dir", s.DataDir))
	must(t, err)
	admin := kadm.NewClient(s.client)
	altered, err := admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user"}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1e11}, {Key: "consumer_byte_rate", Value: 1e11}},
	}})
	must(t, err)
	must(t, altered[0].Err)
	created, err := admin.CreateTopic(t.Context(), partitions, 1, nil, topic)
	must(t, err)
	s.topicID = created.ID
	return s
}

// ordinaryBinary is compiled as a release is, whatever GOFLAGS says. Other flags change what escapes.
func ordinaryBinary(t *testing.T) string {
	binary, err := harness.Build(t.TempDir())
	must(t, err)
	info, err := buildinfo.ReadFile(binary)
	must(t, err)
	if slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == "-gcflags" || s.Key == "-race" || s.Key == "-cover" }) {
		binary, err = harness.Build(t.TempDir(), "-gcflags=all=", "-race=false", "-cover=false")
		must(t, err)
	}
	return binary
}

// produce sends one idempotent batch of one event.
func (s server) produce(partition int32, size int) func(context.Context) error {
	value := make([]byte, size)
	return func(ctx context.Context) error {
		return s.client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: partition, Value: value}).FirstErr()
	}
}

// fetch reads the first so many partitions from their start.
func (s server) fetch(count int32) func(context.Context) error {
	wanted := kmsg.FetchRequestTopic{Topic: topic, TopicID: s.topicID}
	for partition := range count {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = partition, 1<<20
		wanted.Partitions = append(wanted.Partitions, p)
	}
	return func(ctx context.Context) error {
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{wanted}
		reply, err := request.RequestWith(ctx, s.client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != int(count) {
			return fmt.Errorf("the reply is %+v", reply)
		}
		for _, p := range reply.Topics[0].Partitions {
			if len(p.RecordBatches) == 0 {
				return fmt.Errorf("partition %d gave no events: %w", p.Partition, kerr.ErrorForCode(p.ErrorCode))
			}
		}
		return nil
	}
}

// perRequest takes the least of many short samples. What happens only now and then, such as
// a checkpoint, an empty pool or the sharing of units, can only add.
func (s server) perRequest(t *testing.T, request func(context.Context) error) int {
	reading, sample := math.MaxInt, math.MaxInt
	for range samples {
		first, before := s.allocations(t), s.allocations(t)
		for range requests {
			must(t, request(t.Context()))
		}
		reading, sample = min(reading, before-first), min(sample, s.allocations(t)-before)
	}
	t.Logf("%d requests allocate %d times", requests, sample-reading)
	return int(math.Round(float64(sample-reading) / requests))
}

func (s server) allocations(t *testing.T) (count int) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.counters, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	_, rest, _ := bytes.Cut(page, []byte("\n# Mallocs = "))
	_, err = fmt.Fscan(bytes.NewReader(rest), &count)
	must(t, err)
	return count
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
