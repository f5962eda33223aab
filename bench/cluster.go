package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"time"

	"caudal/bench/load"
)

// idleSettling lets the last checkpoint pass, so that the nodes are truly idle.
const idleSettling = 10 * time.Second

// measureScaling has the cluster take turns at bulk with one Caudal node.
func measureScaling(ctx context.Context, c *contest) (_ []section, err error) {
	single, err := c.startCaudal(filepath.Join(c.work, "caudal-single"), 1)
	if single != nil {
		defer func() { err = errors.Join(err, single.stop()) }()
	}
	if err != nil {
		return nil, err
	}
	var lanes []lane
	defer func() { err = errors.Join(err, closeLanes(ctx, lanes...)) }()
	for _, s := range []*server{c.servers[0], single} {
		l, err := c.openLane(ctx, s, load.Bulk, false)
		if err != nil {
			return nil, err
		}
		lanes = append(lanes, l)
	}
	result := section{Name: "scaling", Description: fmt.Sprintf("bulk on %d Caudal nodes and on one", c.nodes)}
	for number := range c.rounds + 1 {
		var rates, costs [2]float64
		for i, l := range lanes {
			sample, err := l.round(ctx, c.roundLimit())
			if err != nil {
				return nil, err
			}
			rates[i], costs[i] = float64(sample.Bytes)/1e6/sample.Elapsed.Seconds(), sample.server.cpu.Seconds()*1e9/float64(sample.Bytes)
		}
		if number > 0 {
			result.addOwn("cluster, MB/s", nil, rates[0])
			result.addOwn("one node, MB/s", nil, rates[1])
			result.addOwn("cluster over one node", aQuarterOrMore, rates[0]/rates[1])
			result.addOwn("cluster CPU, s/GB", nil, costs[0])
			result.addOwn("one node CPU, s/GB", nil, costs[1])
		}
	}
	return []section{result}, nil
}

// measureFailover kills each node in turn, while every partition is being written to.
func measureFailover(ctx context.Context, c *contest) ([]section, error) {
	w := load.Workload{Name: "failover", Partitions: 32, ValueBytes: 100, Clients: 1, InFlight: 1}
	result := section{Name: w.Name, Description: fmt.Sprintf("kill -9 of one node, with a writer on each of %d partitions", w.Partitions)}
	for number := range min(c.rounds, mostRestarts) {
		for _, s := range c.servers {
			if s.start == nil {
				continue
			}
			// A new topic has leaders on every node, without a wait for Kafka to move them back.
			l, err := c.openLane(ctx, s, w, false)
			if err != nil {
				return nil, err
			}
			gap, err := l.LongestGap(ctx, func() error { return s.kill(number % c.nodes) })
			_, startErr := s.start()
			if err = errors.Join(err, startErr); err == nil {
				err = l.AwaitInSync(ctx)
			}
			if err := errors.Join(err, closeLanes(ctx, l)); err != nil {
				return nil, fmt.Errorf("%s, round %d: %w", s.name, number+1, err)
			}
			log.Printf("failover: round %d, %s: %v", number+1, s.name, gap.Round(time.Millisecond))
			result.add("longest pause, s", underTwo, s.name, gap.Seconds())
		}
	}
	return []section{result}, nil
}

// measureIdle leaves Kafka out, which takes too long over so many partitions on a small machine.
func measureIdle(ctx context.Context, c *contest) (_ []section, err error) {
	w := load.Workload{Name: "idle", Partitions: 10_000, ValueBytes: 100, Keyed: true, Clients: 1, InFlight: 10_000}
	result := section{Name: w.Name, Description: fmt.Sprintf("%d partitions with events and no clients; the busiest node", w.Partitions)}
	s := c.servers[0]
	l, err := c.openLane(ctx, s, w, false)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, closeLanes(ctx, l)) }()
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
		result.addOwn("CPU, % of a core", underFive, 100*most.cpu.Seconds()/time.Since(began).Seconds())
		result.addOwn("memory, MB", nil, float64(most.resident)/1e6)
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
