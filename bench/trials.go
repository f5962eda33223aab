package main

import (
	"context"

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
	{"start", measureStart},
}

// What Caudal aims for, as ratios of its median to Kafka's.
var (
	noSlower     = &target{"≥ 1", func(ratio float64) bool { return ratio >= 1 }}
	noLater      = &target{"≤ 1", func(ratio float64) bool { return ratio <= 1 }}
	underHalf    = &target{"< 1/2", func(ratio float64) bool { return ratio < 1.0/2 }}
	anEighth     = &target{"≤ 1/8", func(ratio float64) bool { return ratio <= 1.0/8 }}
	aTwentyFifth = &target{"≤ 1/25", func(ratio float64) bool { return ratio <= 1.0/25 }}
)

type target struct {
	text string
	met  func(ratio float64) bool
}
