package main

import (
	"context"
	"slices"

	"caudal/bench/load"
)

// A trial is one thing that --workloads can name.
type trial struct {
	name    string
	measure func(context.Context, *contest) ([]section, error)
}

var trials = []trial{
	race{workload: load.Each, smallEvents: true}.trial(),
	race{workload: load.Spread, smallEvents: true}.trial(),
	race{workload: load.Paced, smallEvents: true}.trial(),
	race{workload: load.Bulk}.trial(),
	race{workload: load.Backlog}.trial(),
	race{workload: load.Bulk, tls: true}.trial(),
	race{workload: load.Backlog, tls: true}.trial(),
	amqpTrial(load.Bulk, false),
	amqpTrial(load.Backlog, false),
	amqpTrial(load.Bulk, true),
	amqpTrial(load.Backlog, true),
	{"start", measureStart},
}

// Failover comes last, since it leaves a JVM cold.
var clusterTrials = []trial{
	race{workload: load.Each, smallEvents: true}.trial(),
	race{workload: load.Spread, smallEvents: true}.trial(),
	race{workload: load.Paced, smallEvents: true}.trial(),
	race{workload: load.Bulk}.trial(),
	{"scaling", measureScaling},
	{"idle", measureIdle},
	{"failover", measureFailover},
}

// What Caudal aims for, as ratios of its median to Kafka's.
var (
	noSlower     = &target{text: "≥ 1", met: func(ratio float64) bool { return ratio >= 1 }}
	noLater      = &target{text: "≤ 1", met: func(ratio float64) bool { return ratio <= 1 }}
	underHalf    = &target{text: "< 1/2", met: func(ratio float64) bool { return ratio < 1.0/2 }}
	anEighth     = &target{text: "≤ 1/8", met: func(ratio float64) bool { return ratio <= 1.0/8 }}
	aTwentyFifth = &target{text: "≤ 1/25", met: func(ratio float64) bool { return ratio <= 1.0/25 }}
)

// What it aims for whatever Kafka does.
var (
	aQuarterOrMore = &target{text: "median ≥ 1/4", own: func(s series) bool { return s.Median >= 1.0/4 }}
	underFive      = &target{text: "median < 5", own: func(s series) bool { return s.Median < 5 }}
	underTwo       = &target{text: "each < 2", own: func(s series) bool { return slices.Max(s.Rounds) < 2 }}
	neverAny       = &target{text: "each = 0", own: func(s series) bool { return slices.Max(s.Rounds) == 0 }}
)

// A target judges either the ratio, or Caudal's own rounds.
type target struct {
	text string
	met  func(ratio float64) bool
	own  func(series) bool
}
