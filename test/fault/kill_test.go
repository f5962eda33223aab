package fault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const (
	topic      = "orders"
	partitions = 4
	kills      = 8
)

// producers share the partitions, so that small batches, which go through the
// journal, lie between large ones, which are synced in place.
var producers = []struct{ valueBytes, inFlight, perLife int }{
	{valueBytes: 50, inFlight: 1, perLife: 30},
	{valueBytes: 200, inFlight: 50, perLife: 500},
	{valueBytes: 8 << 10, inFlight: 20, perLife: 200},
	{valueBytes: 300 << 10, inFlight: 4, perLife: 10},
}

var noise = func() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func (id eventID) key() []byte { return fmt.Appendf(nil, "%d %d", id.producer, id.number) }

func (id eventID) value() []byte {
	return noise[id.number%(len(noise)/2):][:producers[id.producer].valueBytes]
}

// sight takes an event whose bytes have changed for one that nobody sent.
func sight(r *kgo.Record) sighting {
	var id eventID
	_, err := fmt.Sscan(string(r.Key), &id.producer, &id.number)
	if err != nil || id.producer < 0 || id.producer >= len(producers) || id.number < 0 || !bytes.Equal(r.Value, id.value()) {
		id = eventID{-1, -1}
	}
	return sighting{id, r.Partition, r.Offset}
}

// A campaign is the clients that stay up while the server is killed.
type campaign struct {
	fail context.CancelCauseFunc

	mu      sync.Mutex
	history history
	// owed is how much each activity has to do before the next kill.
	owed    map[string]int
	settled chan struct{}
}

const (
	reading    = "reading"
	committing = "committing"
)

func producing(producer int) string { return fmt.Sprint("producer ", producer) }

// did counts one step of an activity, with the promises that it was given.
func (c *campaign) did(activity string, promised ...sighting) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.promised = append(c.history.promised, promised...)
	if left, owes := c.owed[activity]; left > 1 {
		c.owed[activity]--
	} else if owes {
		if delete(c.owed, activity); len(c.owed) == 0 {
			close(c.settled)
		}
	}
}

// awaitProgress returns while every client is busy, each having got somewhere.
func (c *campaign) awaitProgress(ctx context.Context, rng *rand.Rand) error {
	c.mu.Lock()
	c.owed, c.settled = map[string]int{reading: 100, committing: 1 + rng.IntN(30)}, make(chan struct{})
	for i, p := range producers {
		c.owed[producing(i)] = p.perLife + rng.IntN(2*p.perLife)
	}
	c.mu.Unlock()
	select {
	case <-c.settled:
		return nil
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		return fmt.Errorf("%w, with %v to go", context.Cause(ctx), c.owed)
	}
}

// produce sends until ctx ends. What is then in flight goes on being retried.
func (c *campaign) produce(ctx context.Context, client *kgo.Client, producer int) {
	window := make(chan struct{}, producers[producer].inFlight)
	for id := (eventID{producer: producer}); ; id.number++ {
		select {
		case window <- struct{}{}:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		c.history.sent[producer]++
		c.mu.Unlock()
		event := &kgo.Record{Topic: topic, Partition: int32(id.number % partitions), Key: id.key(), Value: id.value()}
		client.Produce(context.Background(), event, func(r *kgo.Record, err error) {
			<-window
			if err != nil {
				c.fail(fmt.Errorf("produce %+v: %w", id, err))
				return
			}
			c.did(producing(producer), sighting{id, r.Partition, r.Offset})
		})
	}
}

// follow reads along, since what a reader has seen must last as well.
func (c *campaign) follow(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) {
			// Broken connections are expected, and the client mends them.
			if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
				c.fail(err)
			}
		})
		for r := range fetches.RecordsAll() {
			c.did(reading, sight(r))
		}
	}
}

// commitFrom commits rising offsets until ctx ends, and returns the last that was acknowledged.
func (c *campaign) commitFrom(ctx context.Context, client *kgo.Client, last int64) int64 {
	for ctx.Err() == nil {
		if commit(ctx, client, topic, last+1) == nil {
			last++
			c.did(committing)
		}
	}
	return last
}

func TestKilledServerKeepsWhatItAcknowledged(t *testing.T) {
	dir := t.TempDir()
	binary, err := harness.Build(dir)
	must(t, err)
	// Little memory and short segments bring checkpoints and new files into the run.
	server, err := harness.Start(binary, filepath.Join(dir, "data"), "--dev", "--memory=32MiB")
	must(t, err)
	t.Cleanup(func() {
		must(t, server.Kill())
		if t.Failed() {
			t.Log(server.Output())
		}
	})
	address := server.Listeners["kafka"]
	ctx, fail := context.WithCancelCause(patient(t))
	defer fail(nil)
	_, err = kadm.NewClient(connect(t, address)).CreateTopic(ctx, partitions, 1, map[string]*string{"segment.bytes": new("4194304")}, topic)
	must(t, err)

	c := &campaign{fail: fail, history: history{sent: map[int]int{}}}
	traffic, endTraffic := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer endTraffic()
	var senders []*kgo.Client
	for i := range producers {
		client := connect(t, address)
		senders = append(senders, client)
		running.Go(func() { c.produce(traffic, client, i) })
	}
	reader := connect(t, address, kgo.ConsumeTopics(topic))
	running.Go(func() { c.follow(traffic, reader) })

	rng := rand.New(rand.NewPCG(1, 1))
	offset := int64(-1)
	for range kills {
		// The committer ends with each life, or its next commit would hide a lost one.
		life, endLife := context.WithCancel(traffic)
		committer, lastCommit := connect(t, address), make(chan int64, 1)
		running.Go(func() { lastCommit <- c.commitFrom(life, committer, offset) })
		err := errors.Join(c.awaitProgress(ctx, rng), server.Kill())
		endLife()
		must(t, err)
		acknowledged := <-lastCommit
		committer.Close()

		must(t, server.Restart())
		if offset = committed(ctx, t, connect(t, address), topic); offset != acknowledged && offset != acknowledged+1 {
			t.Fatalf("the committed offset is %d, and %d was acknowledged", offset, acknowledged)
		}
	}
	endTraffic()
	running.Wait()
	for _, client := range senders {
		must(t, client.Flush(ctx))
	}
	must(t, context.Cause(ctx))
	must(t, server.Kill())
	must(t, server.Restart())

	var stored []sighting
	readTopic(ctx, t, address, topic, func(r *kgo.Record) { stored = append(stored, sight(r)) })
	must(t, c.history.check(stored))
	sent := 0
	for _, count := range c.history.sent {
		sent += count
	}
	if len(stored) != sent {
		t.Errorf("%d events are stored, and all %d were acknowledged in the end", len(stored), sent)
	}
	t.Logf("events by producer: %v", c.history.sent)
	must(t, server.Stop())
}
