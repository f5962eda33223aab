package main

import (
	"context"
	"slices"

	"caudal/internal/load"
)

// A trial is one thing that --workloads can name.
type trial struct {
	name, group string
	// alone means that it compares Caudal with itself, on nodes that it starts.
	alone   bool
	measure func(context.Context, *contest) ([]section, error)
}

var trials = []trial{
	race{workload: load.Each, rate: atLeast("1.5", 1.5), cpu: atMost("1/3", 1.0/3)}.trial(),
	race{workload: load.Spread, rate: atLeast("1.5", 1.5), cpu: atMost("1/3", 1.0/3)}.trial(),
	race{workload: load.Paced, p50: noLater, p99: aHalf, cpu: aHalf}.trial(),
	race{workload: load.Bulk, rate: atLeast("1.1", 1.1), cpu: aHalf, written: ownAtMost("1.2", 1.2)}.trial(),
	race{workload: load.Backlog, rate: noSlower}.trial(),
	race{workload: load.Bulk, tls: true, rate: atLeast("1.2", 1.2)}.trial(),
	race{workload: load.Backlog, tls: true, rate: atLeast("1.5", 1.5)}.trial(),
	{"start", "restarts", false, measureStart},

	protocolTrial("AMQP", overAMQP, load.Bulk, false),
	protocolTrial("AMQP", overAMQP, load.Backlog, false),
	protocolTrial("AMQP", overAMQP, load.Bulk, true),
	protocolTrial("AMQP", overAMQP, load.Backlog, true),
	protocolTrial("HTTP", overHTTP, load.Bulk, false),
	protocolTrial("HTTP", overHTTP, load.Bulk, true),

	{"partitions", "growth", true, measurePartitions},
	{"connections", "growth", true, measureConnections},
	{"groups", "growth", true, measureGroups},
	{"replay", "growth", true, measureReplay},
	{"compaction", "growth", true, measureCompaction},
	{"catch-up", "growth", true, measureCatchUp},
	{"overload", "growth", true, measureOverload},
	{"scaling", "growth", true, measureScaling},
	{"single-endpoint", "growth", true, measureSingleEndpoint},
	{"stored", "growth", true, measureStored},
}

// Failover comes last, since it leaves a JVM cold.
var clusterTrials = []trial{
	race{workload: load.Each, rate: noSlower}.trial(),
	race{workload: load.Spread, rate: noSlower}.trial(),
	race{workload: load.Paced, p50: noLater, p99: noLater}.trial(),
	race{workload: load.Bulk, rate: noSlower}.trial(),
	{"failover", "cluster", false, measureFailover},
	{"idle", "cluster", true, measureIdle},
}

// A target judges either the ratio to the section's baseline, or a series' own rounds.
type target struct {
	text  string
	ratio func(float64) bool
	own   func(*series) bool
}

var (
	noSlower    = atLeast("1", 1)
	noLater     = atMost("1", 1)
	aHalf       = atMost("1/2", 1.0/2)
	atMostTwice = atMost("2", 2)
	halfAsMuch  = atMost("1.5", 1.5)
)

func atLeast(text string, least float64) *target {
	return &target{text: "ratio ≥ " + text, ratio: func(ratio float64) bool { return ratio >= least }}
}

func atMost(text string, most float64) *target {
	return &target{text: "ratio ≤ " + text, ratio: func(ratio float64) bool { return ratio <= most }}
}

func ownAtMost(text string, most float64) *target {
	return &target{text: "median ≤ " + text, own: func(s *series) bool { return s.Median <= most }}
}

func neverAbove(text string, most float64) *target {
	return &target{text: "each ≤ " + text, own: func(s *series) bool { return slices.Max(s.Rounds) <= most }}
}
