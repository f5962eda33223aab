package mirror

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const (
	kafkaPeer = "../../../scripts/kafka-peer"
	smallJVM  = "_JAVA_OPTIONS=-XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC -Xms256m -Xmx512m"
	lastValue = "last"
)

func peer(args ...string) (string, error) {
	cmd := exec.Command(kafkaPeer, args...)
	cmd.Env = append(os.Environ(), smallJVM)
	return harness.Output(cmd)
}

type kafka struct {
	t                  *testing.T
	dir, plain, secure string
	admin              *kadm.Client
}

func startKafka(t *testing.T) kafka {
	ports, err := harness.FreePorts(3)
	require.NoError(t, err)
	k := kafka{t: t, dir: t.TempDir(), plain: harness.Loopback(ports[0]), secure: harness.Loopback(ports[1])}
	_, err = peer("start", k.dir,
		fmt.Sprintf("listeners=PLAINTEXT://%s,SASL_SSL://%s,CONTROLLER://%s", k.plain, k.secure, harness.Loopback(ports[2])),
		"controller.quorum.voters=1@"+harness.Loopback(ports[2]), "log.retention.ms=2592000000",
		// These only make it act sooner.
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "controller.quorum.append.linger.ms=0",
		"log.cleaner.backoff.ms=100", "log.cleaner.dedupe.buffer.size=4000000")
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := peer("stop", k.dir)
		require.NoError(t, err)
	})
	k.admin = kadm.NewClient(connect(t, k.plain))
	return k
}

func (k kafka) create(topic string, settings map[string]*string) {
	_, err := k.admin.CreateTopic(k.t.Context(), 1, 1, settings, topic)
	require.NoError(k.t, err)
}

func send(t *testing.T, client *kgo.Client, topic string, keys ...string) {
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{
			Topic: topic, Key: []byte(key), Value: []byte(strings.Repeat(key+" ", 30)), Headers: []kgo.RecordHeader{{Key: "key", Value: []byte(key)}},
		})
	}
	require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

// read describes a topic's records up to the one with the last key.
func read(t *testing.T, address, topic string, options ...kgo.Opt) (lines []string) {
	reader := connect(t, address, append(options, kgo.ConsumeTopics(topic))...)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for ended := false; !ended; {
		fetches := reader.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if !ended {
				lines = append(lines, fmt.Sprintf("%d %q %q %v at %d by %d in codec %d", r.Offset, r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli(), r.ProducerID, r.Attrs.CompressionType()))
			}
			ended = ended || string(r.Key) == lastValue
		})
	}
	return lines
}

var committedOnly = kgo.FetchIsolationLevel(kgo.ReadCommitted())

// fillCompacted returns once Kafka's cleaner has thinned the events and emptied the last marker of a producer.
func (k kafka) fillCompacted(topic string) {
	k.create(topic, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("1"), "min.cleanable.dirty.ratio": new("0"), "delete.retention.ms": new("1")})
	rng, ctx := rand.New(rand.NewPCG(1, 2)), k.t.Context()
	plain, writer := connect(k.t, k.plain, kgo.ProducerBatchCompression(kgo.ZstdCompression())), connect(k.t, k.plain, kgo.TransactionalID(topic))
	for round := range 8 {
		require.NoError(k.t, writer.BeginTransaction())
		send(k.t, writer, topic, "k0", "k1")
		send(k.t, plain, topic, "k0", fmt.Sprint("kept", round), "k1", fmt.Sprint("k", rng.IntN(5)))
		require.NoError(k.t, writer.EndTransaction(ctx, round%2 == 0))
	}
	send(k.t, plain, topic, lastValue)
	await(k.t, func() error {
		send(k.t, plain, topic, "roll")
		lines := read(k.t, k.plain, topic, kgo.KeepControlRecords())
		if len(lines) > 8+5+1 {
			return fmt.Errorf("Kafka still has %d records", len(lines))
		}
		return nil
	})
}

func TestApacheKafkaToCaudal(t *testing.T) {
	t.Parallel()
	k, ctx := startKafka(t), t.Context()
	k.create("shop.compressed", nil)
	k.create("shop.transactions", nil)
	k.create("private", nil)
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		send(t, connect(t, k.plain, kgo.ProducerBatchCompression(codec)), "shop.compressed", fmt.Sprint("a", i), fmt.Sprint("b", i), fmt.Sprint("c", i))
	}
	_, err := k.admin.DeleteRecords(ctx, kadm.Offsets{"shop.compressed": {0: {Topic: "shop.compressed", At: 1}}})
	require.NoError(t, err)
	plain := connect(t, k.plain)
	first, second := connect(t, k.plain, kgo.TransactionalID("first")), connect(t, k.plain, kgo.TransactionalID("second"))
	for round := range 4 {
		require.NoError(t, first.BeginTransaction())
		require.NoError(t, second.BeginTransaction())
		send(t, first, "shop.transactions", fmt.Sprint("first", round))
		send(t, second, "shop.transactions", fmt.Sprint("second", round))
		require.NoError(t, first.EndTransaction(ctx, round%2 == 0))
		require.NoError(t, second.EndTransaction(ctx, round < 2))
	}
	k.fillCompacted("shop.compacted")

	// A group reads a part of a topic, and stops.
	member := connect(t, k.plain, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("shop.compressed"), kgo.DisableAutoCommit())
	for n := 0; n < 7; n++ {
		require.NoError(t, member.CommitRecords(ctx, member.PollRecords(ctx, 1).Records()...))
	}
	member.Close()

	s := start(t, "--dev")
	password := filepath.Join(t.TempDir(), "password.txt")
	require.NoError(t, os.WriteFile(password, []byte("\uFEFFpeer\r\n"), 0o600))
	create := []string{"mirror", "create", "--name", "old", "--source", k.secure, "--topics", `shop\..*`, "--source-user", "peer", "--source-password-file", password}
	_, err = s.try(append(create, "--source-tls")...)
	require.ErrorContains(t, err, "certificate")
	require.Equal(t, `Created mirror "old" with 3 topics.`, s.caudal(append(create, "--source-ca-file", filepath.Join(k.dir, "ca.pem"))...))
	s.awaitCaughtUp("old")

	require.NoError(t, s.Kill())
	send(t, plain, "shop.compressed", lastValue)
	send(t, plain, "shop.transactions", lastValue)
	require.NoError(t, first.BeginTransaction())
	send(t, first, "shop.transactions", "open")
	require.NoError(t, s.Restart())
	s.awaitCaughtUp("old")
	t.Log(s.caudal("mirror", "describe", "old"), "\n", s.caudal("mirror", "list"))
	here := s.Listeners["kafka"]
	for _, topic := range []string{"shop.compressed", "shop.transactions", "shop.compacted"} {
		require.Equal(t, read(t, k.plain, topic, committedOnly), read(t, here, topic, committedOnly), topic)
	}
	require.Equal(t, read(t, k.plain, "shop.transactions", kgo.KeepControlRecords()), read(t, here, "shop.transactions", kgo.KeepControlRecords()))
	require.Contains(t, s.caudal("topic", "describe", "shop.compressed", "--json"), "2592000000", "the broker's default retention")

	require.Contains(t, s.caudal("mirror", "promote", "old"), "Aborted 1 open transaction.")
	require.Equal(t, read(t, k.plain, "shop.compressed")[7:], read(t, here, "shop.compressed", kgo.ConsumerGroup("billing")))
	send(t, connect(t, here), "shop.transactions", "local")
	out, err := peer("run", "tools.consumer.ConsoleConsumer", "--bootstrap-server", here, "--topic", "shop.transactions", "--partition", "0",
		"--offset", "earliest", "--isolation-level", "read_committed", "--max-messages", "6", "--timeout-ms", "60000")
	require.NoError(t, err)
	require.Equal(t, []string{"first0", "second0", "second1", "first2", lastValue, "local"}, slices.Compact(strings.Fields(out)), "what Java's consumer reads")
	require.Equal(t, `Deleted mirror "old" and 0 topics.`, s.caudal("mirror", "delete", "old"))
}
