package fault

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const group = "billing"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patient gives a context that turns a hang into a failure.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// connect makes a client that finds a restarted server at once.
func connect(t *testing.T, address string, options ...kgo.Opt) *kgo.Client {
	const retry = 10 * time.Millisecond
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(address), kgo.MetadataMinAge(retry), kgo.RetryBackoffFn(func(int) time.Duration { return retry }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		// Otherwise the client would hide a forgotten producer by starting afresh.
		kgo.StopProducerOnDataLossDetected(),
	}, options...)...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func firstPartitionAt(topic string, offset int64) kadm.Offsets {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	return offsets
}

func commit(ctx context.Context, client *kgo.Client, topic string, offset int64) error {
	return kadm.NewClient(client).CommitAllOffsets(ctx, group, firstPartitionAt(topic, offset))
}

// committed is the group's offset in the topic's first partition, or -1.
func committed(ctx context.Context, t *testing.T, client *kgo.Client, topic string) int64 {
	offsets, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	must(t, err)
	must(t, offsets.Error())
	if offset, ok := offsets.Lookup(topic, 0); ok {
		return offset.At
	}
	return -1
}

// bounds returns the first and the next offset of each partition.
func bounds(ctx context.Context, t *testing.T, client *kgo.Client, topic string) (starts, ends map[int32]kadm.ListedOffset) {
	admin := kadm.NewClient(client)
	listed := func(offsets kadm.ListedOffsets, err error) map[int32]kadm.ListedOffset {
		must(t, err)
		must(t, offsets.Error())
		return offsets[topic]
	}
	return listed(admin.ListStartOffsets(ctx, topic)), listed(admin.ListEndOffsets(ctx, topic))
}

// readTopic shows every stored event to visit, in order within each partition.
func readTopic(ctx context.Context, t *testing.T, address, topic string, visit func(*kgo.Record)) {
	client := connect(t, address)
	defer client.Close()
	starts, ends := bounds(ctx, t, client, topic)
	unread := map[int32]kgo.Offset{}
	for partition, start := range starts {
		if start.Offset < ends[partition].Offset {
			unread[partition] = kgo.NewOffset().At(start.Offset)
		}
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: maps.Clone(unread)})
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			visit(r)
			if r.Offset+1 == ends[r.Partition].Offset {
				delete(unread, r.Partition)
			}
		}
	}
}
