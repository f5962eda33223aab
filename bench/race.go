package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"caudal/bench/load"
)

const (
	// diskBudget bounds the events that both servers hold at one time. A round
	// that reaches its share ends early.
	diskBudget = 18e9
	// backlogPerSecond makes a drain last about as long as the other rounds.
	backlogPerSecond = 700e6
)

func (s settings) roundLimit() load.Limit {
	return load.Limit{Time: s.round, Bytes: diskBudget / int64(2*(s.rounds+1)*s.nodes)}
}

func (s settings) backlog() int64 {
	return int64(min(s.round.Seconds()*backlogPerSecond, diskBudget/4) / float64(s.nodes))
}

// A race runs one workload on every server in turn.
type race struct {
	workload load.Workload
	tls      bool
	// smallEvents workloads are counted in events, and need the longest warm-up.
	smallEvents bool
}

func (r race) name() string {
	if r.tls {
		return r.workload.Name + "-tls"
	}
	return r.workload.Name
}

func (r race) trial() trial { return trial{r.name(), r.measure} }

// A lane is a workload's topic and clients on one server.
type lane struct {
	*load.Generator
	server *server
	topic  string
}

func (c *contest) openLane(ctx context.Context, s *server, w load.Workload, useTLS bool) (lane, error) {
	// The name is new each time, since a Kafka that someone else runs may hold leftovers.
	topic := "bench-" + w.Name + "-" + rand.Text()[:8]
	generator, err := load.Open(ctx, s.endpoint(useTLS), topic, w, c.backlog())
	if err != nil {
		return lane{}, fmt.Errorf("%s: %w", s.name, err)
	}
	return lane{generator, s, topic}, nil
}

// closeLanes returns once the topics' files are gone, so that no later round pays for that.
func closeLanes(ctx context.Context, lanes ...lane) error {
	var err error
	for _, l := range lanes {
		closeErr := l.Close()
		if closeErr == nil && ctx.Err() == nil && l.server.awaitDeletion != nil {
			closeErr = l.server.awaitDeletion(ctx, l.topic)
		}
		err = errors.Join(err, closeErr)
	}
	return err
}

func (r race) measure(ctx context.Context, c *contest) (_ []section, err error) {
	var lanes []lane
	defer func() { err = errors.Join(err, closeLanes(ctx, lanes...)) }()
	for _, s := range c.servers {
		if s.name == kafkaName && c.warmUp > 0 {
			log.Printf("%s: warming %s", r.name(), s.name)
			if err := r.warm(ctx, c, s); err != nil {
				return nil, fmt.Errorf("warm %s: %w", s.name, err)
			}
		}
	}
	for _, s := range c.servers {
		l, err := c.openLane(ctx, s, r.workload, r.tls)
		if err != nil {
			return nil, err
		}
		lanes = append(lanes, l)
	}

	result := section{Name: r.name(), Description: r.workload.String()}
	// Round 0 connects the clients and opens the partitions' files, and does not count.
	for number := range c.rounds + 1 {
		for _, l := range lanes {
			sample, err := l.round(ctx, c.roundLimit())
			if err != nil {
				return nil, fmt.Errorf("%s, round %d: %w", l.server.name, number, err)
			}
			log.Printf("%s: round %d, %s: %d events in %v", r.name(), number, l.server.name, sample.Events, sample.Elapsed.Round(time.Millisecond))
			if number > 0 {
				r.record(&result, l.server, sample)
			}
		}
	}
	for _, l := range lanes {
		if l.server.profileURL != "" {
			if err := c.profile(ctx, l, r.name()); err != nil {
				return nil, fmt.Errorf("profile %s: %w", r.name(), err)
			}
		}
	}
	return []section{result}, nil
}

// warm lets the JVM compile what the workload uses, on a topic of its own.
func (r race) warm(ctx context.Context, c *contest, s *server) (err error) {
	l, err := c.openLane(ctx, s, r.workload, r.tls)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeLanes(ctx, l)) }()
	left := load.Limit{Time: c.warmUp * time.Duration(c.nodes), Bytes: diskBudget * 2 / 3 / int64(c.nodes)}
	if !r.smallEvents {
		left.Time /= 3
	}
	for left.Time > 0 && left.Bytes > 0 {
		result, err := l.Run(ctx, left)
		if err != nil {
			return err
		}
		left = load.Limit{Time: left.Time - result.Elapsed, Bytes: left.Bytes - result.Bytes}
	}
	return nil
}

// A sample is one round on one server.
type sample struct {
	load.Result
	// server has the CPU and disk writes of the round alone.
	server    usage
	clientCPU time.Duration
	// elections are counted on a cluster only.
	elections int64
}

func (l lane) round(ctx context.Context, limit load.Limit) (sample, error) {
	runtime.GC()
	if err := errors.Join(syncDisks(ctx), l.server.resetPeaks()); err != nil {
		return sample{}, err
	}
	epochsBefore, epochsErr := l.epochs(ctx)
	serverBefore, clientBefore, err := l.usages()
	if err = errors.Join(err, epochsErr); err != nil {
		return sample{}, err
	}
	result, err := l.Run(ctx, limit)
	if err != nil {
		return sample{}, err
	}
	// What a server does just after its last acknowledgement is part of the round's cost.
	if err := syncDisks(ctx); err != nil {
		return sample{}, err
	}
	server, client, err := l.usages()
	if err != nil {
		return sample{}, err
	}
	server.cpu -= serverBefore.cpu
	server.written -= serverBefore.written
	epochs, err := l.epochs(ctx)
	return sample{result, server, client.cpu - clientBefore.cpu, epochs - epochsBefore}, errors.Join(err, l.Verify(ctx))
}

func (l lane) epochs(ctx context.Context) (int64, error) {
	if len(l.server.pids) == 1 {
		return 0, nil
	}
	return l.Epochs(ctx)
}

func (l lane) usages() (server, client usage, err error) {
	server, serverErr := l.server.usage()
	client, clientErr := readUsage(os.Getpid())
	return server, client, errors.Join(serverErr, clientErr)
}

func (r race) record(to *section, from *server, s sample) {
	add := func(name string, goal *target, value float64) { to.add(name, goal, from.name, value) }
	events, bytes, seconds := float64(s.Events), float64(s.Bytes), s.Elapsed.Seconds()
	var eventsGoal, bytesGoal, delayGoal *target
	latency := "acknowledgement"
	switch {
	case r.workload.Kind == load.Pace:
		latency, delayGoal = "delay", noLater
	case r.smallEvents:
		eventsGoal = noSlower
	default:
		bytesGoal = noSlower
	}
	add("events/s", eventsGoal, events/seconds)
	add("MB/s", bytesGoal, bytes/1e6/seconds)
	if len(s.Latencies) > 0 {
		add(latency+" p50, ms", delayGoal, milliseconds(s.Percentile(50)))
		add(latency+" p99, ms", delayGoal, milliseconds(s.Percentile(99)))
		add(latency+" p99.9, ms", nil, milliseconds(s.Percentile(99.9)))
	}
	add("broker CPU, µs/event", nil, s.server.cpu.Seconds()*1e6/events)
	add("broker CPU, s/GB", nil, s.server.cpu.Seconds()*1e9/bytes)
	add("client CPU, µs/event", nil, s.clientCPU.Seconds()*1e6/events)
	add("disk writes, B/event", nil, float64(s.server.written)/events)
	add("peak memory, MB", underHalf, float64(s.server.peak)/1e6)
	if len(from.pids) > 1 {
		add("elections", neverAny, float64(s.elections))
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
