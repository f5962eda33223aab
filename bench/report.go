package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

type report struct {
	Cores        int       `json:"cores"`
	Nodes        int       `json:"nodes"`
	Go           string    `json:"go"`
	Rounds       int       `json:"rounds"`
	RoundSeconds float64   `json:"round_seconds"`
	Sections     []section `json:"workloads"`
}

type section struct {
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Figures     []*figure `json:"figures"`
}

// A figure has a ratio only if both servers were measured.
type figure struct {
	Name   string   `json:"name"`
	Caudal series   `json:"caudal"`
	Kafka  series   `json:"kafka,omitzero"`
	Ratio  *float64 `json:"ratio,omitempty"`
	Target string   `json:"target,omitempty"`
	Met    *bool    `json:"met,omitempty"`
}

type series struct {
	Median float64   `json:"median"`
	Rounds []float64 `json:"rounds"`
}

func newReport(s settings) *report {
	return &report{Cores: runtime.NumCPU(), Nodes: s.nodes, Go: runtime.Version(), Rounds: s.rounds, RoundSeconds: s.round.Seconds()}
}

// add takes one round's value of a figure. The goal may be nil.
func (s *section) add(name string, goal *target, server string, value float64) {
	at := slices.IndexFunc(s.Figures, func(f *figure) bool { return f.Name == name })
	if at < 0 {
		at, s.Figures = len(s.Figures), append(s.Figures, &figure{Name: name})
	}
	f := s.Figures[at]
	if server == caudalName {
		f.Caudal.add(value)
	} else {
		f.Kafka.add(value)
	}
	f.Ratio, f.Target, f.Met = nil, "", nil
	if f.Kafka.Median > 0 {
		f.Ratio = new(f.Caudal.Median / f.Kafka.Median)
	}
	if goal != nil && goal.own != nil && len(f.Caudal.Rounds) > 0 {
		f.Target, f.Met = goal.text, new(goal.own(f.Caudal))
	} else if goal != nil && goal.met != nil && f.Ratio != nil {
		f.Target, f.Met = goal.text, new(goal.met(*f.Ratio))
	}
}

// addOwn is add for a figure that only Caudal has.
func (s *section) addOwn(name string, goal *target, value float64) {
	s.add(name, goal, caudalName, value)
}

func (s *series) add(value float64) {
	s.Rounds = append(s.Rounds, value)
	sorted := slices.Sorted(slices.Values(s.Rounds))
	s.Median = (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r *report) printHeading(out io.Writer) {
	fmt.Fprintf(out, "%d cores, %s. Medians of %d rounds of up to %g s, with the lowest and highest round.\n", r.Cores, r.Go, r.Rounds, r.RoundSeconds)
	if r.Nodes > 1 {
		fmt.Fprintf(out, "Each server has %d nodes and three copies. CPU, disk writes and memory are sums over the nodes.\n", r.Nodes)
	}
	fmt.Fprintln(out, "Ratios are Caudal's median over Kafka's. Only Caudal syncs before it acknowledges.")
}

func (s section) print(out io.Writer) {
	row := func(name, caudal, kafka, ratio, verdict string) {
		line := fmt.Sprintf("  %-26s %-30s %-30s %-7s %s", name, caudal, kafka, ratio, verdict)
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
	fmt.Fprintf(out, "\n%s: %s\n", s.Name, s.Description)
	if len(s.Figures[0].Kafka.Rounds) > 0 {
		row("", caudalName, kafkaName, "ratio", "target")
	}
	for _, f := range s.Figures {
		var ratio, verdict string
		if f.Ratio != nil {
			ratio = threeDigits(*f.Ratio)
		}
		if f.Met != nil {
			verdict = f.Target + " MISSED"
			if *f.Met {
				verdict = f.Target + " met"
			}
		}
		row(f.Name, f.Caudal.String(), f.Kafka.String(), ratio, verdict)
	}
}

func (s series) String() string {
	if len(s.Rounds) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s to %s)", threeDigits(s.Median), threeDigits(slices.Min(s.Rounds)), threeDigits(slices.Max(s.Rounds)))
}

// threeDigits gives at least three significant digits, and never an exponent.
func threeDigits(value float64) string {
	if value == 0 {
		return "0"
	}
	return strconv.FormatFloat(value, 'f', max(0, 2-int(math.Floor(math.Log10(value)))), 64)
}

func (r *report) printVerdict(out io.Writer) {
	judged := 0
	var missed []string
	for _, s := range r.Sections {
		for _, f := range s.Figures {
			if f.Met == nil {
				continue
			}
			if judged++; !*f.Met {
				missed = append(missed, s.Name+" "+f.Name)
			}
		}
	}
	if judged == 0 {
		fmt.Fprintln(out, "\nNo target was judged, since each is a ratio to Kafka.")
		return
	}
	fmt.Fprintf(out, "\n%d of %d targets met.\n", judged-len(missed), judged)
	for _, name := range missed {
		fmt.Fprintln(out, "  missed:", name)
	}
}
