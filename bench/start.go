package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"caudal/bench/load"
)

// mostRestarts keeps the run short, since Kafka takes seconds over each.
const mostRestarts = 3

// measureStart times restarts after a clean stop, with next to nothing stored and with much.
func measureStart(ctx context.Context, c *contest) ([]section, error) {
	single := load.Workload{Name: "single", Partitions: 1, ValueBytes: 100, Clients: 1, InFlight: 1}
	empty := section{Name: "start-empty", Description: "restart with one partition"}
	stored := section{Name: "start-stored", Description: fmt.Sprintf("restart with %.1f GB in %d partitions, and events in %d more",
		float64(c.backlog())/1e9, load.Backlog.Partitions, load.Spread.Partitions)}
	if err := c.measureRestarts(ctx, &empty, single); err != nil {
		return nil, err
	}
	err := c.measureRestarts(ctx, &stored, load.Backlog, load.Spread)
	return []section{empty, stored}, err
}

func (c *contest) measureRestarts(ctx context.Context, result *section, contents ...load.Workload) (err error) {
	var lanes []lane
	defer func() { err = errors.Join(err, closeLanes(ctx, lanes...)) }()
	var servers []*server
	probes := map[*server]map[string]int32{}
	for _, s := range c.servers {
		if s.start == nil {
			continue
		}
		servers, probes[s] = append(servers, s), map[string]int32{}
		for _, w := range contents {
			l, err := c.openLane(ctx, s, w, false)
			if err != nil {
				return err
			}
			lanes = append(lanes, l)
			if _, err := l.Run(ctx, load.Limit{Time: c.round, Bytes: int64(w.Partitions) * 100 * int64(w.ValueBytes)}); err != nil {
				return err
			}
			l.Disconnect()
			probes[s][l.topic] = w.Partitions - 1
		}
	}
	for number := range min(c.rounds, mostRestarts) {
		for _, s := range servers {
			took, err := s.restart(ctx, probes[s])
			if err != nil {
				return fmt.Errorf("restart %s: %w", s.name, err)
			}
			log.Printf("%s: round %d, %s: ready in %v", result.Name, number+1, s.name, took.Round(time.Millisecond))
			if err := pause(ctx, c.round); err != nil {
				return err
			}
			idle, err := s.usage()
			if err != nil {
				return err
			}
			result.add("ready, ms", aTwentyFifth, s.name, milliseconds(took))
			result.add("idle memory, MB", anEighth, s.name, float64(idle.resident)/1e6)
		}
	}
	return nil
}

// restart returns the time from the start of the new process until it has
// acknowledged an event in the given partition of each topic.
func (s *server) restart(ctx context.Context, partitions map[string]int32) (time.Duration, error) {
	if err := errors.Join(s.stop(), syncDisks(ctx)); err != nil {
		return 0, err
	}
	var began, ready time.Time
	// The probe does not wait for start to return, as Kafka may serve before it says so.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		began, err = s.start()
		return err
	})
	group.Go(func() (err error) {
		ready, err = probe(ctx, s.addresses[0], partitions)
		return err
	})
	err := group.Wait()
	return ready.Sub(began), err
}

func probe(ctx context.Context, address string, partitions map[string]int32) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	const retry = 10 * time.Millisecond
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.Dialer(dialUntilOpen),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.DisableIdempotentWrite(),
		kgo.MetadataMinAge(retry), kgo.RetryBackoffFn(func(int) time.Duration { return retry }), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return time.Time{}, err
	}
	defer client.Close()
	var records []*kgo.Record
	for topic, partition := range partitions {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition})
	}
	err = client.ProduceSync(ctx, records...).FirstErr()
	return time.Now(), err
}

// dialUntilOpen hides a closed port from the client, which would back off for longer than Caudal takes to start.
func dialUntilOpen(ctx context.Context, network, address string) (net.Conn, error) {
	for {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil || pause(ctx, 2*time.Millisecond) != nil {
			return conn, err
		}
	}
}
