package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

type settings struct {
	trials     []trial
	nodes      int
	rounds     int
	round      time.Duration
	warmUp     time.Duration
	dir        string
	caudalOnly bool
	serveArgs  []string
	kafkaDir   string
	kafkaPort  int
	profileDir string
	json       bool
}

func names(trials []trial) (names []string) {
	for _, t := range trials {
		names = append(names, t.name)
	}
	return names
}

func parseSettings(args []string) (settings, error) {
	var s settings
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: go run ./bench [flags] [-- arguments for caudal serve]\n\n%s", flags.FlagUsages())
	}
	chosen := flags.StringSlice("workloads", nil, fmt.Sprintf("what to measure (default %s; on a cluster %s)",
		strings.Join(names(trials), ","), strings.Join(names(clusterTrials), ",")))
	flags.IntVar(&s.nodes, "nodes", 1, "nodes of each server: 1, or 3 and more for a cluster")
	flags.IntVar(&s.rounds, "rounds", 5, "measured rounds for each server and workload")
	flags.DurationVar(&s.round, "round", 3*time.Second, "length of a round")
	flags.DurationVar(&s.warmUp, "warm-up", 30*time.Second, "Kafka's warm-up for each node under each small-event workload; the others get a third")
	flags.StringVar(&s.dir, "dir", os.TempDir(), "`folder` on the disk to measure")
	flags.BoolVar(&s.caudalOnly, "caudal-only", false, "leave Kafka out")
	flags.StringVar(&s.kafkaDir, "kafka-dir", "", "use the Kafka that scripts/kafka-peer already runs in this `folder`; it is not restarted")
	flags.IntVar(&s.kafkaPort, "kafka-port", 29092, "first port for the Kafka that is started")
	flags.StringVar(&s.profileDir, "profile", "", "write Caudal's CPU profile for each workload to this `folder`, from an extra round")
	flags.BoolVar(&s.json, "json", false, "print one JSON document, with every round's figures")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	s.serveArgs = flags.Args()

	offered := trials
	if s.nodes > 1 {
		offered = clusterTrials
	}
	all := names(offered)
	if !flags.Changed("workloads") {
		chosen = &all
	}
	for _, name := range *chosen {
		if !slices.Contains(all, name) {
			return s, fmt.Errorf("no workload is named %q: choose from %s", name, strings.Join(all, ", "))
		}
	}
	// The order is fixed, since start-up must come last: it leaves the JVM cold.
	s.trials = slices.DeleteFunc(slices.Clone(offered), func(t trial) bool { return !slices.Contains(*chosen, t.name) })
	switch {
	case len(s.serveArgs) > 0 && flags.ArgsLenAtDash() != 0:
		return s, fmt.Errorf("unexpected argument %q: those for caudal serve follow --", s.serveArgs[0])
	case len(s.trials) == 0:
		return s, errors.New("--workloads names none")
	case s.nodes < 1 || s.nodes == 2:
		return s, errors.New("--nodes must be 1, or at least 3")
	case s.rounds < 1 || s.round <= 0 || s.warmUp < 0:
		return s, errors.New("--rounds and --round must be above zero, and --warm-up not below")
	case s.caudalOnly && s.kafkaDir != "":
		return s, errors.New("--caudal-only and --kafka-dir exclude each other")
	}
	return s, nil
}
