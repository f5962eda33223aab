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

	"caudal/internal/load"
)

// mostRestarts keeps the run short, since Kafka takes seconds over each.
const mostRestarts = 3

// measureStart times restarts after a clean stop, with next to nothing stored and with much.
func measureStart(ctx context.Context, c *contest) ([]section, error) {
	single := load.Workload{Name: "single", Partitions: 1, ValueBytes: 100, Clients: 1, InFlight: 1}
	empty := c.againstKafka("start-empty", "restart with one partition")
	stored := c.againstKafka("start-stored", fmt.Sprintf("restart with %.1f GB in %d partitions, and events in %d more",
		float64(c.backlog())/1e9, load.Backlog.Partitions, load.Spread.Partitions))
	if err := c.fillAndRestart(ctx, &empty, single); err != nil {
		return nil, err
	}
	if err := c.fillAndRestart(ctx, &stored, load.Backlog, load.Spread); err != nil {
		return nil, err
	}
	return []section{empty, stored}, nil
}

func (c *contest) fillAndRestart(ctx context.Context, result *section, contents ...load.Workload) error {
	for _, e := range c.restartable() {
		for _, w := range contents {
			l, err := c.open(ctx, e.name, e.server, w, load.Target{})
			if err != nil {
				return err
			}
			if _, err := l.run(ctx, load.Limit{Time: c.round, Bytes: int64(w.Partitions) * 100 * int64(w.ValueBytes)}); err != nil {
				return err
			}
		}
	}
	err := c.timeRestarts(ctx, c.restartable(), func(name string, ready time.Duration, idle usage) {
		result.add(readyFigure, c.goalFor(name, atMost("1/25", 1.0/25)), name, milliseconds(ready))
		result.add(idleMemoryFigure, c.goalFor(name, atMost("1/8", 1.0/8)), name, megabytes(idle.resident))
	})
	return errors.Join(err, c.closeLanes(ctx))
}

const readyFigure, idleMemoryFigure = "ready, ms", "idle memory, MB"

// timeRestarts disconnects the open lanes, and probes their topics after each restart.
func (c *contest) timeRestarts(ctx context.Context, entrants []entrant, record func(name string, ready time.Duration, idle usage)) error {
	probes := map[*server]map[string]int32{}
	for _, e := range entrants {
		probes[e.server] = map[string]int32{}
	}
	for _, l := range c.lanes {
		l.Disconnect()
		ends, err := l.Ends(ctx)
		if err != nil {
			return err
		}
		probes[l.server][l.Topic] = int32(len(ends) - 1)
	}
	for number := range min(c.rounds, mostRestarts) {
		for _, e := range entrants {
			took, err := e.server.restart(ctx, probes[e.server])
			if err != nil {
				return fmt.Errorf("restart %s: %w", e.name, err)
			}
			log.Printf("restart %d, %s: ready in %v", number+1, e.name, took.Round(time.Millisecond))
			if err := pause(ctx, c.round); err != nil {
				return err
			}
			idle, err := e.server.usage()
			if err != nil {
				return err
			}
			record(e.name, took, idle)
		}
	}
	return nil
}

// restart returns the time from the start of the new process until it has
// acknowledged an event in the given partition of each topic.
func (s *server) restart(ctx context.Context, partitions map[string]int32) (time.Duration, error) {
	if err := errors.Join(syncDisks(ctx), s.stop(), syncDisks(ctx)); err != nil {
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
		ready, err = probe(ctx, s.endpoint(false), partitions)
		return err
	})
	err := group.Wait()
	return ready.Sub(began), err
}

func probe(ctx context.Context, endpoint []kgo.Opt, partitions map[string]int32) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	const retry = 10 * time.Millisecond
	client, err := kgo.NewClient(append(endpoint, kgo.Dialer(dialUntilOpen),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.DisableIdempotentWrite(),
		kgo.MetadataMinAge(retry), kgo.RetryBackoffFn(func(int) time.Duration { return retry }), kgo.UnknownTopicRetries(-1))...)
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
