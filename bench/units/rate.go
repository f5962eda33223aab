package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	wantedRate, tolerance = 2e6, 0.1
	eventBytes            = 10_000
	// warmUp outlasts what the nodes have saved up.
	warmUp = 5 * time.Second
)

// tally numbers the events, and remembers those that were acknowledged.
type tally struct {
	last atomic.Uint64

	mu         sync.Mutex
	taken      map[uint64]bool
	byProtocol map[string]int
}

func (t *tally) next() []byte {
	event := make([]byte, eventBytes)
	binary.BigEndian.PutUint64(event, t.last.Add(1))
	return event
}

func (t *tally) take(protocol string, event []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken[binary.BigEndian.Uint64(event)] = true
	t.byProtocol[protocol]++
}

// lap returns the counts since the last lap.
func (t *tally) lap() (counts map[string]int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts, t.byProtocol = t.byProtocol, map[string]int{}
	return counts
}

// checkRate has Kafka send to every leader, and AMQP and HTTP to every node, as fast as they may.
func checkRate(ctx context.Context, c cluster, duration time.Duration) error {
	shop, err := c.create("shop", 2)
	if err != nil {
		return err
	}
	producer, err := shop.kafka(kgo.MaxBufferedRecords(50))
	if err != nil {
		return err
	}
	defer producer.Close()
	sent := &tally{taken: map[uint64]bool{}, byProtocol: map[string]int{}}
	var over atomic.Bool
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var senders errgroup.Group
	senders.Go(func() error {
		for !over.Load() && ctx.Err() == nil {
			producer.Produce(ctx, &kgo.Record{Value: sent.next()}, func(r *kgo.Record, err error) {
				if sent.take("Kafka", r.Value); err != nil {
					fail(err)
				}
			})
		}
		return producer.Flush(ctx)
	})
	for node := range c.nodes {
		for protocol, connect := range map[string]func(context.Context, int) (sender, error){"AMQP": shop.overAMQP, "HTTP": shop.overHTTP} {
			senders.Go(func() error {
				send, err := connect(ctx, node)
				for err == nil && !over.Load() {
					var taken bool
					event := sent.next()
					if taken, err = send(ctx, event); taken {
						sent.take(protocol, event)
					}
				}
				return err
			})
		}
	}
	if err := sleep(ctx, warmUp); err != nil {
		return err
	}
	sent.lap()
	began := time.Now()
	if err := sleep(ctx, duration); err != nil {
		return err
	}
	counts, elapsed := sent.lap(), time.Since(began)
	over.Store(true)
	if err := senders.Wait(); err != nil {
		return err
	}
	megabytes := func(events int) float64 { return float64(events) * eventBytes / elapsed.Seconds() / 1e6 }
	rate := megabytes(counts["Kafka"] + counts["AMQP"] + counts["HTTP"])
	fmt.Printf("2 units held %.3f MB/s for %v: Kafka %.2f, AMQP %.2f, HTTP %.2f.\n",
		rate, duration, megabytes(counts["Kafka"]), megabytes(counts["AMQP"]), megabytes(counts["HTTP"]))
	if err := readBack(ctx, shop, sent.taken); err != nil {
		return err
	}
	if math.Abs(rate*1e6/wantedRate-1) > tolerance {
		return fmt.Errorf("%.3f MB/s is not within 10%% of 2", rate)
	}
	return nil
}

// readBack wants each acknowledged event once, and none that was refused.
func readBack(ctx context.Context, shop tenant, taken map[uint64]bool) error {
	if _, err := shop.caudal("namespace", "update", "--name", "shop", "--capacity", "40"); err != nil {
		return err
	}
	consumer, err := shop.kafka(kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer consumer.Close()
	ends, err := kadm.NewClient(consumer).ListEndOffsets(ctx, topic)
	if err != nil {
		return err
	}
	stored, acknowledged, strays := 0, len(taken), 0
	ends.Each(func(end kadm.ListedOffset) { stored += int(end.Offset) })
	for read := 0; read < stored; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			id := binary.BigEndian.Uint64(r.Value)
			if read++; !taken[id] {
				strays++
			}
			delete(taken, id)
		}
	}
	if len(taken)+strays > 0 {
		return fmt.Errorf("of %d acknowledged events %d are lost, and %d more are stored", acknowledged, len(taken), strays)
	}
	fmt.Printf("All %d acknowledged events were read back once, and no other.\n", acknowledged)
	return nil
}
