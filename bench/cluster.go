package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"caudal/internal/load"
)

// idleSettling lets the last checkpoint pass, so that the nodes are truly idle.
const idleSettling = 10 * time.Second

// measureFailover kills each node in turn, while every partition is being written to.
func measureFailover(ctx context.Context, c *contest) ([]section, error) {
	w := load.Workload{Name: "failover", Partitions: 32, ValueBytes: 100, Clients: 1, InFlight: 1}
	result := c.againstKafka(w.Name, fmt.Sprintf("kill -9 of one node, with a writer on each of %d partitions", w.Partitions))
	for number := range min(c.rounds, mostRestarts) {
		for _, e := range c.restartable() {
			s := e.server
			// A new topic has leaders on every node, without a wait for Kafka to move them back.
			l, err := c.open(ctx, e.name, s, w, load.Target{})
			if err != nil {
				return nil, err
			}
			gap, err := l.LongestGap(ctx, func() error { return s.kill(number % c.nodes) })
			_, startErr := s.start()
			if err = errors.Join(err, startErr); err == nil {
				err = l.AwaitInSync(ctx)
			}
			if err := errors.Join(err, c.closeLanes(ctx)); err != nil {
				return nil, fmt.Errorf("%s, round %d: %w", e.name, number+1, err)
			}
			log.Printf("failover: round %d, %s: %v", number+1, e.name, gap.Round(time.Millisecond))
			result.add("longest pause, s", c.goalFor(e.name, neverAbove("2", 2)), e.name, gap.Seconds())
		}
	}
	return []section{result}, nil
}

// measureIdle leaves Kafka out, which takes too long over so many partitions on a small machine.
func measureIdle(ctx context.Context, c *contest) ([]section, error) {
	w := load.Workload{Name: "idle", Partitions: int32(c.sized(10_000)), ValueBytes: 100, Keyed: true, Clients: 1, InFlight: 10_000}
	result := section{Name: w.Name, Description: fmt.Sprintf("%d partitions with events and no clients; the busiest node", w.Partitions)}
	l, err := c.openSolo(ctx, caudalName, c.nodes, w)
	if err != nil {
		return nil, err
	}
	s := l.server
	if _, err := l.Run(ctx, load.Limit{Time: time.Minute, Bytes: 5 * int64(w.Partitions) * int64(w.ValueBytes)}); err != nil {
		return nil, err
	}
	l.Disconnect()
	if err := errors.Join(l.AwaitInSync(ctx), s.awaitQuietDisk(ctx)); err != nil {
		return nil, err
	}
	for range c.rounds {
		before, beforeErr := s.usages()
		began := time.Now()
		pauseErr := pause(ctx, c.round)
		after, afterErr := s.usages()
		if err := errors.Join(beforeErr, pauseErr, afterErr); err != nil {
			return nil, err
		}
		var most usage
		for i := range after {
			most.cpu, most.resident = max(most.cpu, after[i].cpu-before[i].cpu), max(most.resident, after[i].resident)
		}
		result.add("CPU, % of a core", ownAtMost("5", 5), l.name, 100*most.cpu.Seconds()/time.Since(began).Seconds())
		result.add("memory, MB", nil, l.name, megabytes(most.resident))
	}
	return []section{result}, nil
}

// awaitQuietDisk returns once the server has written nothing for a while, or after some minutes.
func (s *server) awaitQuietDisk(ctx context.Context) error {
	written := int64(-1)
	for range 20 {
		now, err := s.usage()
		if err != nil || now.written == written {
			return err
		}
		if written = now.written; pause(ctx, idleSettling) != nil {
			break
		}
	}
	return ctx.Err()
}
