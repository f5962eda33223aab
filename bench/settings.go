package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// The peers, as --peers names them.
const kafkaPeer, flushingPeer, natsPeer = "kafka", "kafka-flush", "nats"

type settings struct {
	trials []trial
	builds []build
	peers  []string
	nodes  int
	// The trials in which Caudal is alone have rounds of their own.
	rounds, aloneRounds int
	round, aloneRound   time.Duration
	warmUp              time.Duration
	scale               float64
	dir                 string
	serveArgs           []string
	kafkaDir            string
	kafkaPort           int
	profileDir          string

	json, markdown bool
	save, chart    string
	from           []string
}

// A build is a binary of Caudal, and its name in the report.
type build struct{ name, binary string }

func parseSettings(args []string) (s settings, err error) {
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: go run ./bench [flags] [-- arguments for caudal serve]\n\n%s\nWorkloads, and the groups that name several:\n%s\nWith --nodes 3:\n%s",
			flags.FlagUsages(), describe(trials), describe(clusterTrials))
	}
	chosen := flags.StringSlice("workloads", nil, "what to measure (default all)")
	binaries := flags.StringArray("binary", nil, "a built caudal, as `[NAME=]FILE`, in place of a build of this tree; several take turns")
	flags.StringSliceVar(&s.peers, "peers", []string{kafkaPeer, flushingPeer, natsPeer}, "what runs beside Caudal; beside a cluster, kafka alone")
	caudalOnly := flags.Bool("caudal-only", false, "leave the peers out")
	flags.IntVar(&s.nodes, "nodes", 1, "nodes of each server: 1, or 3 and more for a cluster")
	flags.IntVar(&s.rounds, "rounds", 5, "measured rounds for each server and workload; unless given, 3 for protocols and growth")
	flags.DurationVar(&s.round, "round", 3*time.Second, "length of a round; unless given, 2s for protocols and growth")
	flags.DurationVar(&s.warmUp, "warm-up", 30*time.Second, "Kafka's warm-up for each node under each small-event workload; the others get a third")
	flags.Float64Var(&s.scale, "scale", 1, "multiplies the partitions, connections, groups and stored data of growth")
	flags.StringVar(&s.dir, "dir", os.TempDir(), "`folder` on the disk to measure")
	flags.StringVar(&s.kafkaDir, "kafka-dir", "", "use the Kafka that scripts/kafka-peer already runs in this `folder`; it is not restarted")
	flags.IntVar(&s.kafkaPort, "kafka-port", 29092, "first port for the Kafka that is started")
	flags.StringVar(&s.profileDir, "profile", "", "write Caudal's CPU profile for each workload to this `folder`, from an extra round")
	flags.BoolVar(&s.json, "json", false, "print one JSON document, with every round's figures")
	flags.BoolVar(&s.markdown, "markdown", false, "print the tables of docs/performance.md")
	flags.StringVar(&s.save, "save", "", "keep the JSON document in this `file`, after each workload")
	flags.StringSliceVar(&s.from, "from", nil, "measure nothing, and read these saved `files`; of a workload that is in several, the last counts")
	flags.StringVar(&s.chart, "chart", "", "draw the comparison with the peers into this SVG `file`")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	s.serveArgs, s.aloneRounds, s.aloneRound = flags.Args(), 3, 2*time.Second
	if flags.Changed("rounds") {
		s.aloneRounds = s.rounds
	}
	if flags.Changed("round") {
		s.aloneRound = s.round
	}
	offered := trials
	if s.nodes > 1 {
		if offered = clusterTrials; !flags.Changed("peers") {
			s.peers = []string{kafkaPeer}
		}
	}
	if s.trials = offered; flags.Changed("workloads") {
		if s.trials, err = choose(offered, *chosen); err != nil {
			return s, err
		}
	}
	if s.builds, err = parseBuilds(*binaries); err != nil {
		return s, err
	}
	switch {
	case len(s.serveArgs) > 0 && flags.ArgsLenAtDash() != 0:
		return s, fmt.Errorf("unexpected argument %q: those for caudal serve follow --", s.serveArgs[0])
	case *caudalOnly && (s.kafkaDir != "" || flags.Changed("peers")):
		return s, errors.New("--caudal-only excludes --kafka-dir and --peers")
	case *caudalOnly:
		s.peers = nil
	}
	return s, s.check()
}

func (s settings) check() error {
	for _, peer := range s.peers {
		if peer != kafkaPeer && peer != flushingPeer && peer != natsPeer {
			return fmt.Errorf("no peer is named %q: choose from %s, %s and %s", peer, kafkaPeer, flushingPeer, natsPeer)
		}
	}
	switch {
	case len(s.trials) == 0:
		return errors.New("--workloads names none")
	case s.nodes < 1 || s.nodes == 2:
		return errors.New("--nodes must be 1, or at least 3")
	case s.nodes > 1 && slices.Contains(s.peers, natsPeer):
		return errors.New("NATS runs on one node only")
	case s.rounds < 1 || s.round <= 0 || s.warmUp < 0:
		return errors.New("--rounds and --round must be above zero, and --warm-up not below")
	case !(s.scale > 0 && s.scale <= 1):
		return errors.New("--scale must be above 0, and at most 1")
	case s.json && s.markdown:
		return errors.New("--json and --markdown exclude each other")
	}
	return nil
}

// choose keeps the order of what is offered, since a restart leaves the JVM cold.
func choose(offered []trial, names []string) ([]trial, error) {
	for _, name := range names {
		if !slices.ContainsFunc(offered, func(t trial) bool { return t.name == name || t.group == name }) {
			return nil, fmt.Errorf("no workload is named %q: choose from\n%s", name, describe(offered))
		}
	}
	return slices.DeleteFunc(slices.Clone(offered), func(t trial) bool {
		return !slices.Contains(names, t.name) && !slices.Contains(names, t.group)
	}), nil
}

func describe(trials []trial) string {
	var text strings.Builder
	for i, t := range trials {
		if i == 0 || t.group != trials[i-1].group {
			text.WriteString("\n  " + t.group + ":")
		}
		text.WriteString(" " + t.name)
	}
	return text.String()[1:] + "\n"
}

func parseBuilds(entries []string) (builds []build, _ error) {
	for _, entry := range entries {
		name, file, named := strings.Cut(entry, "=")
		if !named {
			if name, file = filepath.Base(entry), entry; len(entries) == 1 {
				name = caudalName
			}
		}
		binary, err := filepath.Abs(file)
		if err == nil {
			_, err = os.Stat(binary)
		}
		if err != nil {
			return nil, fmt.Errorf("--binary: %w", err)
		}
		if isPeer(name) || slices.ContainsFunc(builds, func(b build) bool { return b.name == name }) {
			return nil, fmt.Errorf("two servers would be named %q: write --binary NAME=FILE", name)
		}
		builds = append(builds, build{name, binary})
	}
	return builds, nil
}

// sized applies --scale.
func (s settings) sized(full int64) int64 { return max(1, int64(float64(full)*s.scale)) }
