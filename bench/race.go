package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"caudal/internal/load"
)

// The figures that the tables and the chart look up.
const (
	eventsFigure, bytesFigure = "events/s", "MB/s"
	delayFigure               = "delay p99, ms"
	cpuFigure, cpuPerGBFigure = "server CPU, µs/event", "server CPU, s/GB"
	writtenFigure             = "disk writes, MB/s"
	serverCoresFigure         = "server, cores"
	clientCoresFigure         = "generator, cores"
	idleCoresFigure           = "idle, cores"
	peakFigure                = "peak memory, MB"
)

// A race runs one workload on every server in turn. Each of its targets may be nil.
type race struct {
	workload                     load.Workload
	tls                          bool
	rate, cpu, p50, p99, written *target
}

func withTLS(name string, useTLS bool) string {
	if useTLS {
		return name + "-tls"
	}
	return name
}

func (r race) name() string { return withTLS(r.workload.Name, r.tls) }
func (r race) trial() trial { return trial{r.name(), "races", false, r.measure} }

// smallEvents workloads are counted in events, and need the longest warm-up.
func (r race) smallEvents() bool { return r.workload.Keyed }

func (r race) headline() string {
	switch {
	case r.workload.Kind == load.Pace:
		return delayFigure
	case r.smallEvents():
		return eventsFigure
	}
	return bytesFigure
}

func (r race) open(ctx context.Context, c *contest, e entrant) (*lane, error) {
	if e.server.nats != nil {
		return c.openNATS(ctx, e.server, r.workload, r.tls)
	}
	return c.open(ctx, e.name, e.server, r.workload, load.Target{Endpoint: e.server.endpoint(r.tls), Settings: e.settings})
}

func (r race) measure(ctx context.Context, c *contest) ([]section, error) {
	if err := r.warm(ctx, c); err != nil {
		return nil, fmt.Errorf("warm Kafka: %w", err)
	}
	for _, e := range c.entrants {
		// How the events were synced makes no difference to a reader.
		if e.name == flushingName && r.workload.Kind == load.Drain {
			continue
		}
		if _, err := r.open(ctx, c, e); err != nil {
			return nil, err
		}
	}
	if r.workload.Kind == load.Flood && !r.smallEvents() {
		if err := c.openDisk(); err != nil {
			return nil, err
		}
	}
	result := c.againstKafka(r.name(), r.workload.String())
	result.Headline = r.headline()
	if err := c.takeTurns(ctx, r.name(), c.lanes, c.roundLimit(), func(l *lane, s sample) { r.record(c, &result, l, s) }); err != nil {
		return nil, err
	}
	return []section{result}, nil
}

// warm lets the JVM compile what the workload uses, on a topic of its own.
func (r race) warm(ctx context.Context, c *contest) error {
	for _, e := range c.entrants {
		if e.name != kafkaName && e.name != flushingName || c.warmUp == 0 {
			continue
		}
		log.Printf("%s: warming Kafka", r.name())
		l, err := r.open(ctx, c, entrant{name: kafkaName, server: e.server})
		if err != nil {
			return err
		}
		left := load.Limit{Time: c.warmUp * time.Duration(c.nodes), Bytes: diskBudget / 2 / int64(c.nodes)}
		if !r.smallEvents() {
			left.Time /= 3
		}
		for left.Time > 0 && left.Bytes > 0 {
			result, err := l.run(ctx, left)
			if err != nil {
				return err
			}
			left = load.Limit{Time: left.Time - result.Elapsed, Bytes: left.Bytes - result.Bytes}
		}
		return c.closeLanes(ctx)
	}
	return nil
}

func (r race) record(c *contest, to *section, l *lane, s sample) {
	add := func(name string, goal *target, value float64) { to.add(name, c.goalFor(l.name, goal), l.name, value) }
	seconds := s.Elapsed.Seconds()
	if l.name == diskName {
		add(writtenFigure, nil, s.mbPerSecond())
		return
	}
	if r.smallEvents() {
		add(eventsFigure, r.rate, s.eventsPerSecond())
	} else {
		add(bytesFigure, r.rate, s.mbPerSecond())
	}
	if latency := "acknowledgement"; len(s.Latencies) > 0 {
		if r.workload.Kind == load.Pace {
			latency = "delay"
		}
		add(latency+" p50, ms", r.p50, milliseconds(s.Percentile(50)))
		add(latency+" p99, ms", r.p99, milliseconds(s.Percentile(99)))
		add(latency+" p99.9, ms", nil, milliseconds(s.Percentile(99.9)))
	}
	add(cpuFigure, r.cpu, s.cpuPerEvent())
	add("generator CPU, µs/event", nil, s.clientCPU.Seconds()*1e6/float64(s.Events))
	add(serverCoresFigure, nil, s.server.cpu.Seconds()/seconds)
	add(clientCoresFigure, nil, s.clientCPU.Seconds()/seconds)
	add(idleCoresFigure, nil, s.idle.Seconds()/seconds)
	if r.workload.Kind != load.Drain {
		add("bytes written per byte stored", r.written, float64(s.server.written)/float64(s.Bytes))
		add(writtenFigure, nil, megabytes(s.server.written)/seconds)
	}
	add(peakFigure, nil, megabytes(s.server.peak))
	if len(l.server.pids) > 1 {
		add("elections", neverAbove("0", 0), float64(s.elections))
	}
}

const memorySection = "memory"

// peakMemory sums up the races.
func (c *contest) peakMemory() section {
	result, goal := c.againstKafka(memorySection, "the highest in any of the workloads above"), atMost("1/4", 1.0/4)
	if c.nodes > 1 {
		goal = aHalf
	}
	for _, e := range c.entrants {
		if peak := c.peaks[e.name]; peak > 0 {
			result.add(peakFigure, c.goalFor(e.name, goal), e.name, megabytes(peak))
		}
	}
	return result
}

func (r race) rateOf(s sample) float64 {
	if r.smallEvents() {
		return s.eventsPerSecond()
	}
	return s.mbPerSecond()
}
