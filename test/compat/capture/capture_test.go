// Package capture reads captured files with fastavro, pyarrow and DuckDB, from a folder, Azurite and MinIO.
package capture

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const patience = time.Minute

var installed, azurite string

type event struct {
	Partition int32
	Offset    int64
	Ms        int64
	Key, Body []byte
	Headers   []header
	Payload   any
}

type header struct {
	Key   string
	Value []byte
}

func eventOf(r *kgo.Record) event {
	e := event{Partition: r.Partition, Offset: r.Offset, Ms: r.Timestamp.UnixMilli(), Key: r.Key, Body: r.Value, Headers: []header{}}
	for _, h := range r.Headers {
		e.Headers = append(e.Headers, header(h))
	}
	return e
}

// assertSame sorts by partition alone, so that it also checks each one's order.
func assertSame(t *testing.T, want, got []event, what string) {
	want, got = slices.Clone(want), slices.Clone(got)
	for _, events := range [][]event{want, got} {
		slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.Partition, b.Partition) })
	}
	for i := range min(len(want), len(got)) {
		if !reflect.DeepEqual(want[i], got[i]) {
			t.Errorf("%s: event %d is\n%.400s\nand not\n%.400s", what, i, fmt.Sprintf("%+v", got[i]), fmt.Sprintf("%+v", want[i]))
			return
		}
	}
	assert.Equal(t, len(want), len(got), what)
}

type rig struct {
	t      *testing.T
	binary string
	nodes  []*harness.Process
	kafka  *kgo.Client
	random *rand.ChaCha8
	sent   map[string][]event // by topic
}

// caudal goes through the first node, which is never down for long.
func (r *rig) caudal(args ...string) (string, error) {
	return harness.Output(exec.CommandContext(r.t.Context(), r.binary, append(args, "--json", "--data-dir", r.nodes[0].DataDir)...))
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.nodes[0].Listeners["kafka"]), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100*time.Millisecond))...)
	require.NoError(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) create(topic string, settings ...string) {
	args := []string{"topic", "create", topic, "--partitions=2"}
	for _, setting := range settings {
		args = append(args, "--config", setting)
	}
	_, err := r.caudal(args...)
	require.NoError(r.t, err)
}

func (r *rig) bytes(size int) []byte {
	data := make([]byte, size)
	_, _ = r.random.Read(data) // It never fails.
	return data
}

// send gives each topic awkward events, and so many of 900 KB.
func (r *rig) send(large int) {
	var records []*kgo.Record
	for _, topic := range slices.Sorted(maps.Keys(r.sent)) {
		some := []*kgo.Record{
			{Value: r.bytes(300), Key: []byte("clé"), Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("text")}, {Key: "b", Value: []byte{0xff}}, {Key: "c"}}},
			{Value: []byte{}, Key: []byte{0xfe, 0}},
			{Partition: 1, Key: []byte{}},
			{Partition: 1, Value: []byte(`{"n":1}`), Headers: []kgo.RecordHeader{{Key: "", Value: []byte{}}}},
		}
		for range large {
			some = append(some, &kgo.Record{Value: r.bytes(900_000)})
		}
		for _, record := range some {
			record.Topic = topic
		}
		records = append(records, some...)
	}
	require.NoError(r.t, r.kafka.ProduceSync(r.t.Context(), records...).FirstErr())
	for _, record := range records {
		r.sent[record.Topic] = append(r.sent[record.Topic], eventOf(record))
	}
}

type status struct {
	NextOffset int64 `json:"next_offset"`
	Backlog    int64 `json:"backlog_events"`
	Failing    bool
	LastError  string `json:"last_error"`
}

func drained(s status) bool { return s.NextOffset >= 0 && s.Backlog == 0 && !s.Failing }

func (r *rig) await(holds func(status) bool) {
	for topic := range r.sent {
		require.EventuallyWithT(r.t, func(t *assert.CollectT) {
			response, err := http.Get("http://" + r.nodes[0].Listeners["http"] + "/api/v1/namespaces/default/topics/" + topic + "/capture")
			require.NoError(t, err)
			defer func() { _ = response.Body.Close() }()
			var report struct{ Partitions []status }
			require.NoError(t, json.NewDecoder(response.Body).Decode(&report))
			require.True(t, len(report.Partitions) == 2 && holds(report.Partitions[0]) && holds(report.Partitions[1]), "%s: %+v", topic, report)
		}, patience, 50*time.Millisecond)
	}
}

func start(t *testing.T) (*rig, []*lake) {
	var err error
	installed, err = harness.Output(exec.Command("./install"))
	require.NoError(t, err)
	azurite, err = harness.Output(exec.Command("../eventhubs/install"))
	require.NoError(t, err)
	azurite += "/node/node_modules/.bin/azurite-blob"
	dir := t.TempDir()
	r := &rig{t: t, random: rand.NewChaCha8([32]byte{}), sent: map[string][]event{}}
	r.binary, err = harness.Build(dir)
	require.NoError(t, err)

	secretFile := filepath.Join(dir, "storage-key")
	require.NoError(t, os.WriteFile(secretFile, []byte(secret+"\r\n"), 0o600))
	lakes, args := []*lake{folderLake(t), azureLake(t, secretFile), s3Lake(t, secretFile)}, []string{"--dev"}
	for _, l := range lakes {
		args = append(args, "--capture-destination="+l.Kind+"="+l.location)
	}
	r.nodes, err = harness.StartCluster(r.binary, dir, 3, func(int) []string { return args })
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, harness.KillAll(r.nodes...))
		for _, node := range r.nodes {
			if assert.NotContains(t, node.Output(), secret); t.Failed() {
				t.Log(harness.Tail(node.Output()))
			}
		}
	})
	r.kafka = r.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return r, lakes
}

func TestReadersGetExactlyWhatWasSent(t *testing.T) {
	r, lakes := start(t)
	capture := func(topic, destination, encoding string, more ...string) {
		r.sent[topic] = nil
		r.create(topic, append(more, "capture.enabled=true", "capture.interval.seconds=1", "capture.container=box",
			"capture.destination="+destination, "capture.encoding="+encoding)...)
	}
	r.registerOrders()
	for _, l := range lakes {
		// Retention would have each event at once.
		capture(l.Kind+"-avro", l.Kind, "Avro", "capture.skip.empty=true", "retention.ms=1")
		capture(l.Kind+"-parquet", l.Kind, "Parquet", "capture.skip.empty="+fmt.Sprint(l.Kind != "folder"))
		l.race.Store(true)
		l.mute.Store(true)
	}
	capture("folder-deflate", "folder", "AvroDeflate")
	capture("orders", "folder", "Parquet", "capture.skip.empty=true")
	r.sendOrders()
	r.send(0)
	r.await(drained)

	for _, l := range lakes {
		l.setAway(t, true)
	}
	r.send(7)
	r.await(func(s status) bool {
		return s.Failing && s.Backlog > 0 && strings.Contains(s.LastError, "to the destination")
	})
	require.NoError(t, r.nodes[1].Kill())
	r.send(0)
	for _, l := range lakes {
		l.setAway(t, false)
	}
	r.send(0)
	require.NoError(t, harness.KillAll(r.nodes...))
	require.NoError(t, harness.RestartAll(r.nodes...))
	r.send(0)
	r.await(drained)

	var checking sync.WaitGroup
	for _, l := range lakes {
		checking.Go(func() { t.Run(l.Kind, func(t *testing.T) { r.check(t, l) }) })
	}
	checking.Wait()
}

func (r *rig) check(t *testing.T, l *lake) {
	out, err := l.python(t, "read")
	require.NoError(t, err)
	var found map[string]map[string][]event
	require.NoError(t, json.Unmarshal([]byte(out), &found))
	avro, parquet := l.Kind+"-avro", l.Kind+"-parquet"
	assertSame(t, r.sent[avro], found["fastavro"][avro], "fastavro")
	assertSame(t, r.sent[parquet], found["pyarrow"][parquet], "pyarrow")
	assertSame(t, r.sent[parquet], found["duckdb"][parquet], "DuckDB")
	replayed := []string{parquet}
	if l.Kind == "folder" {
		assertSame(t, r.sent["folder-deflate"], found["fastavro"]["folder-deflate"], "fastavro with deflate")
		assertSame(t, r.sent["orders"], found["pyarrow"]["orders"], "pyarrow with a schema")
		assertSame(t, r.sent["orders"], found["duckdb"]["orders"], "DuckDB with a schema")
		replayed = []string{avro, "folder-deflate"}
	} else {
		assert.Len(t, found["foreign"][avro], 1, "the other program's file")
	}

	for _, topic := range replayed {
		_, err := r.caudal("topic", "create", topic+"-copy", "--partitions=2", "--replication-factor=1")
		require.NoError(t, err)
		_, err = r.caudal("capture", "replay", topic+"-copy", "--from", l.source(topic))
		require.NoError(t, err)
		var got []event
		for reader := r.client(kgo.ConsumeTopics(topic + "-copy")); len(got) < len(r.sent[topic]); {
			fetches := reader.PollFetches(t.Context())
			require.NoError(t, fetches.Err())
			fetches.EachRecord(func(record *kgo.Record) { got = append(got, eventOf(record)) })
		}
		assertSame(t, r.sent[topic], got, "the replay of "+topic)
	}
}
