package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/internal/load"
)

// A disturbance is other work that a server does during a round of paced.
type disturbance struct {
	name string
	// begin returns once it is under way, last when it is over or ctx has ended, and end when the server is calm again.
	begin, last, end func(context.Context) error
}

// measure has paced take turns with and without it. Only the events that are due while it lasts are timed.
func (d disturbance) measure(ctx context.Context, c *contest, result *section, s *server, t load.Target) error {
	result.Baseline = "undisturbed"
	calm, err := c.open(ctx, result.Baseline, s, load.Paced, t)
	if err != nil {
		return err
	}
	disturbed := *calm
	disturbed.name, disturbed.warm = d.name, true
	calm.run = func(ctx context.Context, limit load.Limit) (load.Result, error) {
		if err := c.awaitCalmDisk(ctx); err != nil {
			return load.Result{}, err
		}
		return calm.Run(ctx, limit)
	}
	disturbed.run = func(ctx context.Context, limit load.Limit) (load.Result, error) {
		if err := d.begin(ctx); err != nil {
			return load.Result{}, err
		}
		lasting, stop := context.WithCancel(ctx)
		var over atomic.Bool
		failed := make(chan error)
		go func() {
			err := d.last(lasting)
			if over.Store(true); lasting.Err() != nil && errors.Is(err, context.Canceled) {
				err = nil
			}
			failed <- err
		}()
		limit.Timed = func() bool { return !over.Load() }
		paced, err := calm.Run(ctx, limit)
		stop()
		if err = errors.Join(err, <-failed, d.end(ctx)); err == nil && 10*int64(len(paced.Latencies)) < paced.Events {
			err = fmt.Errorf("it was over after %d events, too few to judge by: make --round longer", len(paced.Latencies))
		}
		return paced, err
	}
	return c.takeTurns(ctx, result.Name, []*lane{calm, &disturbed}, c.roundLimit(), func(l *lane, s sample) {
		result.add("delay p50, ms", nil, l.name, milliseconds(s.Percentile(50)))
		result.add(delayFigure, atMostTwice, l.name, milliseconds(s.Percentile(99)))
		result.add("events timed", nil, l.name, float64(len(s.Latencies)))
	})
}

// measureCompaction fills a new topic for each round, and then turns its compaction on.
func measureCompaction(ctx context.Context, c *contest) ([]section, error) {
	const partitions, leastSegment = 16, 1 << 20
	size := max(c.backlog()/2, 4*partitions*leastSegment)
	w := load.Bulk
	w.Partitions, w.Keyed, w.Keys = partitions, true, int(size)/w.ValueBytes/2
	result := section{Name: "compaction", Description: fmt.Sprintf("paced, while %.0f MB with two events for each key are compacted", megabytes(size))}
	s, err := c.solo(ctx, 1)
	if err != nil {
		return nil, err
	}
	var old *load.Generator
	var full map[int32]int64
	shrunk := func(ctx context.Context, what string, want int) error {
		return await(ctx, what, func() (bool, error) {
			now, err := partitionSizes(ctx, old)
			count := 0
			for p, size := range now {
				if size < full[p] {
					count++
				}
			}
			return count >= want, err
		})
	}
	err = disturbance{
		name: "beside a compaction",
		begin: func(ctx context.Context) error {
			l, err := c.open(ctx, "the old topic", s, w, load.Target{Settings: map[string]*string{"segment.bytes": new(fmt.Sprint(size / partitions / 4))}})
			if err != nil {
				return err
			}
			old = l.Generator
			if _, err := old.Run(ctx, load.Limit{Time: time.Hour, Bytes: size}); err != nil {
				return err
			}
			if full, err = partitionSizes(ctx, old); err != nil {
				return err
			}
			if err := c.awaitCalmDisk(ctx); err != nil {
				return err
			}
			altered, err := old.Admin().AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, old.Topic)
			if err == nil {
				err = altered[0].Err
			}
			if err != nil {
				return err
			}
			return shrunk(ctx, "the compaction has begun", 1)
		},
		last: func(ctx context.Context) error { return shrunk(ctx, "every partition is reached", partitions) },
		end: func(ctx context.Context) error {
			old.Disconnect()
			if _, err := old.Admin().DeleteTopic(ctx, old.Topic); err != nil {
				return err
			}
			return pause(ctx, c.round/2)
		},
	}.measure(ctx, c, &result, s, load.Target{})
	return []section{result}, err
}

func partitionSizes(ctx context.Context, g *load.Generator) (map[int32]int64, error) {
	nodes, err := g.Admin().DescribeAllLogDirs(ctx, nil)
	sizes := map[int32]int64{}
	for _, dirs := range nodes {
		dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
			if p.Topic == g.Topic {
				sizes[p.Partition] = p.Size
			}
		})
	}
	return sizes, err
}

// catchUpPerSecond is a little more than two leaders send at the default --rebuild-rate.
const catchUpPerSecond = 200e6

// measureCatchUp kills the third node, writes what it misses, and starts it again. That node leads
// nothing, so that no election is mistaken for the cost of catching up.
func measureCatchUp(ctx context.Context, c *contest) ([]section, error) {
	const absent = 2
	size := int64(catchUpPerSecond * max(c.round.Seconds(), 1))
	result := section{Name: "catch-up", Description: fmt.Sprintf("paced on three nodes, while one of them fetches the %.0f MB that it missed", megabytes(size))}
	s, err := c.solo(ctx, 3)
	if err != nil {
		return nil, err
	}
	var ids [3]int32
	for i, n := range s.nodes {
		ids[i] = n.NodeID
	}
	placed := load.Target{Place: func(p int32) []int32 { return []int32{ids[p%2], ids[1-p%2], ids[absent]} }}
	old, err := c.open(ctx, "the old topic", s, load.Bulk, placed)
	if err != nil {
		return nil, err
	}
	// Its client connects while all nodes are up.
	if _, err := old.Run(ctx, load.Limit{Time: time.Minute, Bytes: 4 << 20}); err != nil {
		return nil, err
	}
	inSync := func(ctx context.Context) error {
		return await(ctx, "the node has caught up", func() (bool, error) { return old.InSync(ctx) })
	}
	err = disturbance{
		name: "beside a catch-up",
		begin: func(ctx context.Context) error {
			if err := s.kill(absent); err != nil {
				return err
			}
			if _, err := old.Run(ctx, load.Limit{Time: time.Hour, Bytes: size}); err != nil {
				return err
			}
			return c.awaitCalmDisk(ctx)
		},
		// A node catches up before it says that it is ready, so its start belongs to the round.
		last: func(ctx context.Context) error {
			if _, err := s.start(); err != nil {
				return err
			}
			return inSync(ctx)
		},
		end: inSync,
	}.measure(ctx, c, &result, s, placed)
	return []section{result}, err
}
