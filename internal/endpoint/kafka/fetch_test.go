package kafka_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
	"caudal/internal/record"
)

func TestFetchAtEveryVersion(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	id := c.createTopic("orders", 3)
	c.produce("orders", batchOf("a"))
	c.produce("orders", batchOf("b", "c"))
	for version := int16(4); version <= 18; version++ {
		req := fetchRequest("orders", 2, 0, 1, 0)
		req.Version, req.IsolationLevel, req.Topics[0].TopicID = version, int8(version%2), id
		parts := c.fetch(req)
		wantValues(t, valuesIn(t, parts[0]), "b", "c")
		equal(t, "high watermark", parts[0].HighWatermark, 3)
		equal(t, "last stable offset", parts[0].LastStableOffset, 3)
		equal(t, "has the log's start", parts[0].LogStartOffset == 0, version >= 5)
		equal(t, "preferred replica", parts[0].PreferredReadReplica, -1)
		wantValues(t, valuesIn(t, parts[1]))
		wantCode(t, parts[2].ErrorCode, kerr.OffsetOutOfRange)
		wantCode(t, parts[3].ErrorCode, kerr.UnknownTopicOrPartition)
		for _, p := range parts {
			equal(t, "records are null", p.RecordBatches == nil, false)
		}
	}
	req := longPoll("orders", 0)
	req.Version, req.Topics[0].TopicID = 13, [16]byte{1}
	wantCode(t, c.fetch(req)[0].ErrorCode, kerr.UnknownTopicID)
}

func TestFetchSizeLimits(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 3)
	batch := batchOf("event")
	for range 3 {
		c.produce("orders", batch, batch, batch)
	}
	size := int32(len(batch))
	for _, limits := range []struct {
		request, partition int32
		want               [3]int
	}{
		{100 * size, 100 * size, [3]int{0, 3, 3}},
		{100 * size, 2*size + 1, [3]int{0, 2, 2}},
		{4*size + 1, 100 * size, [3]int{0, 3, 1}},
		{100 * size, 1, [3]int{0, 1, 0}},
		{0, 100 * size, [3]int{0, 1, 0}},
		{-1, -1, [3]int{0, 1, 0}},
	} {
		req := fetchRequest("orders", 3, 0, 0)
		req.MaxBytes = limits.request
		for i := range req.Topics[0].Partitions {
			req.Topics[0].Partitions[i].PartitionMaxBytes = limits.partition
		}
		var got [3]int
		for i, p := range c.fetch(req) {
			got[i] = len(valuesIn(t, p))
		}
		equal(t, fmt.Sprint("batches within ", limits), got, limits.want)
	}
}

// Spans of all sizes take the paths through sendfile, the gathering buffer and TLS.
func TestLargeRequestsAndReplies(t *testing.T) {
	t.Parallel()
	n := startNode(t, onDisk(t))
	for topic, c := range map[string]*conn{"plain": dial(t, n.addr), "secure": n.dialTLS()} {
		random := rand.NewChaCha8([32]byte{})
		var values []string
		var batches [][]byte
		for _, size := range []int{1, 900_000, 20_000, 33_000, 5, 250_000, 16_300, 1_000_000, 31_000, 31_000} {
			value := make([]byte, size)
			_, _ = random.Read(value)
			values, batches = append(values, string(value)), append(batches, batchOf(string(value)))
		}
		c.createTopic(topic, int32(len(batches)))
		c.produce(topic, batches...)
		c.produce(topic, batches...)
		parts := c.fetch(fetchRequest(topic, make([]int64, len(batches))...))
		for i, value := range values {
			wantValues(t, valuesIn(t, parts[i]), value, value)
		}
	}
}

func TestLongPollWaitsForMinBytes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	reader, writer := dial(t, n.addr), dial(t, n.addr)
	writer.createTopic("orders", 2)
	poll := longPoll("orders", 0, 0)
	poll.MinBytes = 1000
	reader.send(poll)
	large := strings.Repeat("x", 1000)
	writer.produce("orders", batchOf("small"))
	writer.produce("orders", batchOf("small"), batchOf(large))
	wantValues(t, valuesIn(t, fetched(reader.receive(poll))[1]), large)

	poll.MinBytes, poll.MaxWaitMillis = 1<<20, 5
	wantValues(t, valuesIn(t, reader.fetch(poll)[0]), "small", "small")
}

func TestLongPollDoesNotWaitForWhatCannotFit(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	value := strings.Repeat("x", 600)
	c.produce("orders", batchOf(value))
	c.produce("orders", batchOf(value))
	poll := longPoll("orders", 0)
	poll.MinBytes, poll.Topics[0].Partitions[0].PartitionMaxBytes = 1000, 1000
	wantValues(t, valuesIn(t, c.fetch(poll)[0]), value)
}

func TestLongPollEndsWithItsTopic(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	reader, admin := dial(t, n.addr), dial(t, n.addr)
	admin.createTopic("orders", 1)
	poll := longPoll("orders", 0)
	reader.send(poll)
	admin.roundTrip(&kmsg.DeleteTopicsRequest{Version: 3, TopicNames: []string{"orders"}, TimeoutMillis: 30_000})
	wantCode(t, fetched(reader.receive(poll))[0].ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestLeaderEpochs(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	c := dial(t, n.addr)
	c.createTopic("orders", 1)
	c.produce("orders", batchOf("a", "b"))
	_, old := c.logEnd("orders")
	n.restart()
	c = dial(t, n.addr)
	c.produce("orders", batchOf("c"))
	_, current := c.logEnd("orders")
	equal(t, "the epoch rose", current > old, true)

	endOf := func(version int16, current, epoch int32) kmsg.OffsetForLeaderEpochResponseTopicPartition {
		return c.roundTrip(&kmsg.OffsetForLeaderEpochRequest{Version: version, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: "orders", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
		}}}).(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
	}
	for version := range int16(5) {
		for epoch, end := range map[int32]int64{old: 2, current: 3, current + 1: -1} {
			equal(t, fmt.Sprint("end of epoch ", epoch), endOf(version, current, epoch).EndOffset, end)
		}
	}
	equal(t, "epoch", endOf(4, -1, old).LeaderEpoch, old)

	for claimed, want := range map[int32]*kerr.Error{old: kerr.FencedLeaderEpoch, current: nil, current + 1: kerr.UnknownLeaderEpoch} {
		fetch, list := fetchRequest("orders", 0), listOffsetsRequest("orders", -1)
		fetch.Topics[0].Partitions[0].CurrentLeaderEpoch = claimed
		list.Topics[0].Partitions[0].CurrentLeaderEpoch = claimed
		wantCode(t, c.fetch(fetch)[0].ErrorCode, want)
		wantCode(t, listed(c.roundTrip(list)).ErrorCode, want)
		wantCode(t, endOf(4, claimed, old).ErrorCode, want)
	}

	after := func(offset int64, lastEpoch int32) kmsg.FetchResponseTopicPartition {
		poll := longPoll("orders", offset)
		poll.Topics[0].Partitions[0].LastFetchedEpoch = lastEpoch
		return c.fetch(poll)[0]
	}
	wantValues(t, valuesIn(t, after(2, old)), "c")
	wantCode(t, after(2, current+1).ErrorCode, kerr.OffsetOutOfRange)
	diverged := after(3, old)
	wantValues(t, valuesIn(t, diverged))
	equal(t, "diverging epoch", diverged.DivergingEpoch.Epoch, old)
	equal(t, "its end", diverged.DivergingEpoch.EndOffset, 2)
}

func TestListOffsets(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1, "retention.ms", "-1")
	equal(t, "newest record of an empty log", listed(c.roundTrip(listOffsetsRequest("orders", -3))).Offset, -1)
	c.produce("orders", batchAt(record.Gzip, 100, 300, 200))
	c.produce("orders", batchAt(record.Zstd, 400, 900, 500))
	for _, want := range []struct {
		ask, offset, timestamp int64
		since                  int16
	}{
		{0, 0, 100, 1}, {150, 1, 300, 1}, {400, 3, 400, 1}, {450, 4, 900, 1}, {901, -1, -1, 1},
		{-1, 6, -1, 1}, {-2, 0, -1, 1}, {-3, 4, 900, 7}, {-4, 0, -1, 8}, {-5, -1, -1, 9}, {-6, -1, -1, 11}, {-7, -1, -1, 12},
	} {
		req := listOffsetsRequest("orders", want.ask)
		for req.Version = 1; req.Version <= 11; req.Version++ {
			got := listed(c.roundTrip(req))
			if req.Version < want.since {
				wantCode(t, got.ErrorCode, kerr.UnsupportedVersion)
				continue
			}
			wantCode(t, got.ErrorCode, nil)
			equal(t, fmt.Sprint("position at ", want.ask), [2]int64{got.Offset, got.Timestamp}, [2]int64{want.offset, want.timestamp})
			equal(t, "has an epoch", got.LeaderEpoch >= 0, req.Version >= 4 && want.offset >= 0)
		}
	}
	twice := listOffsetsRequest("orders", -1)
	twice.Topics = append(twice.Topics, twice.Topics...)
	wantCode(t, listed(c.roundTrip(twice)).ErrorCode, kerr.InvalidRequest)
	wantCode(t, listed(c.roundTrip(listOffsetsRequest("other", -1))).ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestDamageIsAnErrorThatIsLoggedOnce(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	n := startNode(t, onDisk(t), func(c *node.Config) { c.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
	c := dial(t, n.addr)
	c.createTopic("orders", 1)
	c.produce("orders", batchOf("precious"))
	n.stop()
	must(t, filepath.WalkDir(n.config.DataDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".seg" {
			return err
		}
		data, err := os.ReadFile(path)
		must(t, err)
		return os.WriteFile(path, bytes.ReplaceAll(data, []byte("precious"), []byte("spurious")), 0o600)
	}))
	n.start()
	c = dial(t, n.addr)
	req := fetchRequest("orders", 0)
	wantCode(t, c.fetch(req)[0].ErrorCode, kerr.KafkaStorageError)
	req.Version = 5
	wantCode(t, c.fetch(req)[0].ErrorCode, kerr.NotLeaderForPartition)
	n.stop()
	equal(t, "lines about it", strings.Count(log.String(), `"cannot read a partition" namespace=default topic=orders`), 1)
}
