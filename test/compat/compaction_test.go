package compat

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/test/compat/protocol"
)

const deleteHorizonBatch = 0x40

var codecOptions = map[string]kgo.CompressionCodec{
	"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// balances is a compacted topic that transactions have written.
type balances struct {
	observer
	topic, codec string
	// expired says that its tombstones and spare markers go at once, and do not get a horizon and stay.
	expired bool
	left    []protocol.Event
}

func TestClientsReadWhatCompactionLeavesOfTransactions(t *testing.T) {
	needsCaudal(t)
	t.Parallel()
	var topics []*balances
	for _, codec := range allCodecs {
		topics = append(topics, writeBalances(t, codec, false), writeBalances(t, codec, true))
	}
	for _, b := range topics {
		await(t, b.checkCompacted)
		// What follows must be reached across the last compacted batch, and stay out of its segment.
		_, err := b.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, b.topic)
		require.NoError(t, err)
		b.left = append(b.left, b.write(b.topic, orders(90, 1))...)
	}
	forEach(t, clients, func(t *testing.T, c client) {
		var readable []string
		var want []protocol.Event
		for _, b := range topics {
			if slices.Contains(c.codecs, b.codec) {
				readable, want = append(readable, b.topic), append(want, b.left...)
			}
		}
		read := c.readAll(t, uniqueName(t), readable...)
		if c.name == "kafka-go" || c.name == "kafka-python-2.0" { // They take markers for events.
			read = slices.DeleteFunc(read, func(e protocol.Event) bool { return len(e.Key) == 4 && e.Key[0] == 0 })
		}
		requireSame(t, byOffset(want), read)
	})
}

func writeBalances(t *testing.T, codec string, expired bool) *balances {
	b := &balances{observer: observe(t), codec: codec, expired: expired}
	settings := []string{"cleanup.policy=compact", "segment.ms=200", "min.cleanable.dirty.ratio=0"}
	if expired {
		settings = append(settings, "delete.retention.ms=0")
	}
	b.topic = b.newTopic(1, settings...)
	tombstones := func(events []protocol.Event, count int) []protocol.Event {
		for i := range count {
			events[i].Value = nil
		}
		return events
	}
	newest := map[string]protocol.Event{}
	note := func(events []protocol.Event) {
		for _, e := range events {
			if newest[string(e.Key)] = e; expired && e.Value == nil {
				delete(newest, string(e.Key))
			}
		}
	}
	producer := connect(t, kgo.TransactionalID(b.topic), kgo.ProducerBatchCompression(codecOptions[codec]))
	for _, transaction := range []struct {
		events []protocol.Event
		end    kgo.TransactionEndTry
	}{
		{orders(10, 5), kgo.TryCommit}, // loses all of its events
		{orders(0, 30), kgo.TryCommit}, // loses some at its start, in its middle and at its end
		{orders(97, 40), kgo.TryAbort},
		{tombstones(slices.Concat(orders(97, 3), orders(110, 4), orders(125, 9)), 2), kgo.TryCommit},
	} {
		s := stored{records: protocol.Records(b.topic, transaction.events)}
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(t.Context(), s.records...).FirstErr())
		require.NoError(t, producer.EndTransaction(t.Context(), transaction.end))
		if transaction.end == kgo.TryCommit {
			note(s.events())
		}
	}
	await(t, func() error { // The last marker follows its commit, and must not be the last batch.
		described, err := b.DescribeTransactions(t.Context(), b.topic)
		if state := described[b.topic].State; err == nil && state != "CompleteCommit" {
			err = fmt.Errorf("the transaction is in the state %s", state)
		}
		return err
	})
	note(b.write(b.topic, tombstones(orders(5, 2), 2)))
	b.left = slices.Collect(maps.Values(newest))
	return b
}

// checkCompacted wants the whole topic in its first segment, with every form of batch that its settings lead to.
func (b *balances) checkCompacted() error {
	ctx := b.t.Context()
	details, err := b.ListTopics(ctx, b.topic)
	require.NoError(b.t, err)
	fetch := kmsg.NewPtrFetchRequest()
	from := kmsg.NewFetchRequestTopicPartition()
	from.PartitionMaxBytes = 1 << 20
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: b.topic, TopicID: details[b.topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	client := connect(b.t)
	defer client.Close()
	fetched, err := fetch.RequestWith(ctx, client)
	require.NoError(b.t, err)

	type forms struct {
		events                                 int
		end                                    int64
		thinned, emptied, timed, markerIsTimed bool
	}
	var got forms
	for data := fetched.Topics[0].Partitions[0].RecordBatches; len(data) > 0; {
		var batch kmsg.RecordBatch
		require.NoError(b.t, batch.ReadFrom(data))
		data, got.end = data[batchLengthEnd+batch.Length:], batch.FirstOffset+int64(batch.LastOffsetDelta)+1
		timed := batch.Attributes&deleteHorizonBatch != 0
		if batch.Attributes&controlBatch != 0 {
			got.markerIsTimed = got.markerIsTimed || timed
			continue
		}
		got.events += int(batch.NumRecords)
		got.timed, got.emptied = got.timed || timed, got.emptied || batch.NumRecords == 0
		got.thinned = got.thinned || batch.NumRecords <= batch.LastOffsetDelta && int(batch.Attributes&7) == 1+slices.Index(allCodecs, b.codec)
	}
	want := forms{len(b.left), fetched.Topics[0].Partitions[0].HighWatermark, true, b.expired, !b.expired, !b.expired}
	if got != want {
		return fmt.Errorf("%s has %+v, want %+v", b.topic, got, want)
	}
	return nil
}
