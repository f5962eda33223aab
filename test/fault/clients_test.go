package fault

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	group    = "billing"
	patience = 90 * time.Second
)

var (
	seed           = flag.Uint64("seed", 1, "decides the faults")
	ease           = flag.Int("ease", 2, "stretch the clients' pauses by this factor, unless -campaign is set, so that more clusters can share the machine")
	campaignLength = flag.Duration("campaign", 0, "repeat a cluster's faults for this long, and run the long form of every test")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patient gives a context that turns a hang into a failure.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// await polls until check returns nil, and otherwise says what it last found.
func await(ctx context.Context, interval time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		if !rest(ctx, interval) {
			return fmt.Errorf("%w, while %w", context.Cause(ctx), err)
		}
	}
}

// rest waits, and reports whether ctx has lasted.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// newClient makes one that finds a restarted server at once.
func newClient(address string, options ...kgo.Opt) (*kgo.Client, error) {
	const retry = 10 * time.Millisecond
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(address), kgo.MetadataMinAge(retry), kgo.RetryBackoffFn(func(int) time.Duration { return retry }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		// Otherwise the client would hide a forgotten producer by starting afresh.
		kgo.StopProducerOnDataLossDetected(),
	}, options...)...)
}

func connect(t *testing.T, address string, options ...kgo.Opt) *kgo.Client {
	client, err := newClient(address, options...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func firstPartitionAt(topic string, offset int64) kadm.Offsets {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	return offsets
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

type lister func(context.Context, ...string) (kadm.ListedOffsets, error)

func listOffsets(ctx context.Context, list lister, topic string) (map[int32]int64, error) {
	listed, err := list(ctx, topic)
	offsets := map[int32]int64{}
	for partition, at := range listed[topic] {
		offsets[partition] = at.Offset
	}
	return offsets, errors.Join(err, listed.Error())
}

// bounds returns the first and the next offset of each partition.
func bounds(ctx context.Context, t *testing.T, client *kgo.Client, topic string) (starts, ends map[int32]int64) {
	admin := kadm.NewClient(client)
	listed := func(list lister) (offsets map[int32]int64) {
		// The client does not wait for a leader that is handing over.
		must(t, await(ctx, progressPoll, func() (err error) {
			offsets, err = listOffsets(ctx, list, topic)
			return err
		}))
		return offsets
	}
	return listed(admin.ListStartOffsets), listed(admin.ListEndOffsets)
}

// readTopic shows every stored event to visit, in order within each partition.
// It closes the client.
func readTopic(ctx context.Context, t *testing.T, client *kgo.Client, topic string, visit func(*kgo.Record)) {
	defer client.Close()
	starts, ends := bounds(ctx, t, client, topic)
	unread := map[int32]kgo.Offset{}
	for partition, start := range starts {
		if start < ends[partition] {
			unread[partition] = kgo.NewOffset().At(start)
		}
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: maps.Clone(unread)})
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			visit(r)
			if r.Offset+1 == ends[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
}
