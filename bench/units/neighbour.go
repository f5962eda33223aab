package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	probeRate, probeBytes = 500, 1000 // the quiet namespace's events
	mostRise              = 2

	// The neighbour has 1 MB/s. Each protocol offers a third of 100 MB/s.
	floodBytes, floodConnections, floodEvery = 100_000, 45, 135 * time.Millisecond
	rounds                                   = 3
	// onsetTime is for the neighbour to connect and spend what it has saved up, or to leave.
	onsetTime = time.Second
)

// checkNeighbour takes turns with and without the flood, so that a noisy machine slows both alike.
func checkNeighbour(ctx context.Context, c cluster, duration time.Duration) error {
	quiet, err := c.create("quiet-one", 10)
	if err != nil {
		return err
	}
	noisy, err := c.create("noisy-one", 1)
	if err != nil {
		return err
	}
	producer, err := quiet.kafka(kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if err != nil {
		return err
	}
	defer producer.Close()
	if _, err := probe(ctx, producer, time.Second); err != nil {
		return err
	}
	var alone, onset, beside []time.Duration
	var f flood
	for range rounds {
		calm, err := probe(ctx, producer, duration/rounds/2)
		if err != nil {
			return err
		}
		flooding, stop := context.WithCancel(ctx)
		flooded := make(chan error, 1)
		go func() { flooded <- f.run(flooding, noisy) }()
		first, early := probe(ctx, producer, onsetTime)
		busy, err := probe(ctx, producer, duration/rounds/2)
		stop()
		if err := errors.Join(early, err, <-flooded, sleep(ctx, onsetTime)); err != nil {
			return err
		}
		alone, onset, beside = append(alone, calm...), append(onset, first...), append(beside, busy...)
	}
	seconds := (duration/2 + rounds*onsetTime).Seconds()
	fmt.Printf("The neighbour with 1 MB/s offered %.0f MB/s, of which %.0f MB/s came over the wire to be refused.\n",
		float64(f.offered.Load())/seconds/1e6, float64(f.refused.Load())/seconds/1e6)
	later := percentile(beside, 99)
	beside = append(beside, onset...)
	rise := float64(percentile(beside, 99)) / float64(percentile(alone, 99))
	fmt.Printf("Time to an acknowledgement in another namespace: p50 %v alone and %v beside it, p99 %v and %v, or %.2f times.\n",
		percentile(alone, 50), percentile(beside, 50), percentile(alone, 99), percentile(beside, 99), rise)
	fmt.Printf("Of that, the p99 was %v in each flood's first %v and %v later.\n", percentile(onset, 99), onsetTime, later)
	if rise >= mostRise {
		return fmt.Errorf("the neighbour raised the p99 by %.2f times", rise)
	}
	return nil
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[(len(times)-1)*p/100].Round(10 * time.Microsecond)
}

// probe never waits for the server, and times each event from when it was due.
func probe(ctx context.Context, producer *kgo.Client, duration time.Duration) (times []time.Duration, failure error) {
	var landed sync.WaitGroup
	began := time.Now()
	for due := began; due.Sub(began) < duration && ctx.Err() == nil; due = due.Add(time.Second / probeRate) {
		time.Sleep(time.Until(due))
		landed.Add(1)
		producer.Produce(ctx, &kgo.Record{Value: make([]byte, probeBytes)}, func(_ *kgo.Record, err error) {
			times, failure = append(times, time.Since(due)), errors.Join(failure, err) // The client calls these one at a time.
			landed.Done()
		})
	}
	landed.Wait()
	return times, errors.Join(failure, ctx.Err())
}

// flood counts bytes.
type flood struct{ offered, refused atomic.Int64 }

// run offers events until ctx ends. It drops those that a connection, or Kafka's client, has no room for.
func (f *flood) run(ctx context.Context, noisy tenant) error {
	producer, err := noisy.kafka(kgo.MaxBufferedBytes(32 << 20))
	if err != nil {
		return err
	}
	defer producer.Close()
	var stored atomic.Bool
	overKafka := func(context.Context, int) (sender, error) {
		return func(ctx context.Context, event []byte) (bool, error) {
			producer.TryProduce(ctx, &kgo.Record{Value: event}, func(_ *kgo.Record, err error) {
				if err == nil {
					stored.Store(true)
				}
			})
			return true, nil
		}, nil
	}
	event := make([]byte, floodBytes)
	var senders errgroup.Group
	for i := range floodConnections {
		for _, connect := range []func(context.Context, int) (sender, error){overKafka, noisy.overAMQP, noisy.overHTTP} {
			senders.Go(func() error {
				due := time.Now().Add(floodEvery * time.Duration(i) / floodConnections)
				_ = sleep(ctx, time.Until(due))
				send, err := connect(ctx, i)
				for ; err == nil; err = errors.Join(err, sleep(ctx, time.Until(due))) {
					var taken bool
					if taken, err = send(ctx, event); !taken && err == nil {
						f.refused.Add(floodBytes)
					}
					for ; !due.After(time.Now()); due = due.Add(floodEvery) {
						f.offered.Add(floodBytes)
					}
				}
				if ctx.Err() != nil {
					return nil
				}
				return err
			})
		}
	}
	if err = senders.Wait(); err == nil && !stored.Load() {
		err = errors.New("no event of the flood got through Kafka's port")
	}
	return err
}
