package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

type report struct {
	Cores        int       `json:"cores"`
	Processor    string    `json:"processor"`
	Nodes        int       `json:"nodes"`
	Go           string    `json:"go"`
	Rounds       int       `json:"rounds"`
	RoundSeconds float64   `json:"round_seconds"`
	Sections     []section `json:"workloads"`
}

type section struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Baseline names the series that ratios are taken to.
	Baseline string `json:"baseline,omitempty"`
	// Headline names the main figure of a race.
	Headline string    `json:"headline,omitempty"`
	Figures  []*figure `json:"figures"`
}

type figure struct {
	Name   string    `json:"name"`
	Series []*series `json:"series"`
}

// A series is one lane's rounds. It has a ratio only if the baseline was measured too.
type series struct {
	Of     string    `json:"of"`
	Median float64   `json:"median"`
	Rounds []float64 `json:"rounds"`
	Ratio  *float64  `json:"ratio,omitempty"`
	Target string    `json:"target,omitempty"`
	Met    *bool     `json:"met,omitempty"`
	goal   *target
}

var modelName = regexp.MustCompile(`model name\s*: (.*)`)

func newReport(s settings) *report {
	r := &report{Cores: runtime.NumCPU(), Processor: runtime.GOARCH, Nodes: s.nodes, Go: runtime.Version(), Rounds: s.rounds, RoundSeconds: s.round.Seconds()}
	about, _ := os.ReadFile("/proc/cpuinfo") // some processors have no name there either
	if match := modelName.FindSubmatch(about); match != nil {
		r.Processor = string(match[1])
	}
	return r
}

func (r *report) save(file string) error {
	text, err := json.Marshal(r)
	if err != nil || file == "" {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}

// readReports joins saved runs under the heading of the first.
func readReports(files []string) (all *report, _ error) {
	for _, file := range files {
		var r report
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &r)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("read the run in %s: %w", file, err)
		case len(r.Sections) == 0:
			return nil, fmt.Errorf("%s holds no figures", file)
		case all == nil:
			all = &r
			continue
		case r.Nodes != all.Nodes:
			return nil, fmt.Errorf("%s is of %d nodes, and %s of %d", file, r.Nodes, files[0], all.Nodes)
		}
		// The peak of a few races does not stand for that of more.
		fewer := len(r.races()) < len(all.races())
		for _, s := range r.Sections {
			if s.Name == memorySection && fewer {
				continue
			}
			if at := slices.IndexFunc(all.Sections, func(earlier section) bool { return earlier.Name == s.Name }); at >= 0 {
				all.Sections[at] = s
			} else {
				all.Sections = append(all.Sections, s)
			}
		}
	}
	return all, nil
}

// figure returns nil if there is none of that name.
func (s *section) figure(name string) *figure {
	if at := slices.IndexFunc(s.Figures, func(f *figure) bool { return f.Name == name }); at >= 0 {
		return s.Figures[at]
	}
	return nil
}

// of returns nil if the lane, or the figure itself, was not measured.
func (f *figure) of(lane string) *series {
	if f == nil {
		return nil
	}
	if at := slices.IndexFunc(f.Series, func(s *series) bool { return s.Of == lane }); at >= 0 {
		return f.Series[at]
	}
	return nil
}

// add takes one round's value of a figure. The goal may be nil.
func (s *section) add(name string, goal *target, lane string, value float64) {
	if s.figure(name) == nil {
		s.Figures = append(s.Figures, &figure{Name: name})
	}
	f := s.figure(name)
	if f.of(lane) == nil {
		f.Series = append(f.Series, &series{Of: lane, goal: goal})
	}
	f.of(lane).add(value)
	for _, each := range f.Series {
		each.judge(f.of(s.Baseline))
	}
}

func (s *series) add(value float64) {
	s.Rounds = append(s.Rounds, value)
	sorted := slices.Sorted(slices.Values(s.Rounds))
	s.Median = (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (s *series) judge(baseline *series) {
	s.Ratio, s.Target, s.Met = nil, "", nil
	if baseline != nil && baseline != s && baseline.Median > 0 {
		s.Ratio = new(s.Median / baseline.Median)
	}
	switch {
	case s.goal != nil && s.goal.own != nil:
		s.Target, s.Met = s.goal.text, new(s.goal.own(s))
	case s.goal != nil && s.Ratio != nil:
		s.Target, s.Met = s.goal.text, new(s.goal.ratio(*s.Ratio))
	}
}

func (r *report) printHeading(out io.Writer) {
	fmt.Fprintf(out, "%d cores of %s, %s. Medians, with the lowest and highest round; races have %d rounds of up to %g s.\n",
		r.Cores, r.Processor, r.Go, r.Rounds, r.RoundSeconds)
	if r.Nodes > 1 {
		fmt.Fprintf(out, "Each server has %d nodes and three copies. CPU, disk writes and memory are sums over the nodes.\n", r.Nodes)
	}
}

func (r *report) print(out io.Writer) {
	r.printHeading(out)
	for _, s := range r.Sections {
		s.print(out)
	}
}

func (s *section) print(out io.Writer) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range s.Figures {
		name := f.Name
		for _, each := range f.Series {
			fmt.Fprintf(columns, "  %s\t%s\t%s\t%s\t%s %s\n", name, each.Of, each, each.ratioText(), each.Target, each.verdict("MISSED"))
			name = ""
		}
	}
	_ = columns.Flush() // a Builder never fails
	fmt.Fprintf(out, "\n%s: %s\n", s.Name, s.Description)
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

func (s *series) String() string {
	switch {
	case s == nil:
		return ""
	case len(s.Rounds) < 2:
		return threeDigits(s.Median)
	}
	return fmt.Sprintf("%s (%s to %s)", threeDigits(s.Median), threeDigits(slices.Min(s.Rounds)), threeDigits(slices.Max(s.Rounds)))
}

func (s *series) ratioText() string {
	if s.Ratio == nil {
		return ""
	}
	return threeDigits(*s.Ratio)
}

func (s *series) verdict(missed string) string {
	switch {
	case s.Met == nil:
		return ""
	case *s.Met:
		return "met"
	}
	return missed
}

// threeDigits gives three significant digits, and never an exponent.
func threeDigits(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64) // it reads whatever was written
	if rounded == 0 {
		return "0"
	}
	if math.Abs(rounded) >= 100 {
		return humanize.Comma(int64(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', 2-int(math.Floor(math.Log10(math.Abs(rounded)))), 64)
}

// judged calls visit for each series that has a target.
func (r *report) judged(visit func(*section, *figure, *series)) {
	for i, s := range r.Sections {
		for _, f := range s.Figures {
			for _, each := range f.Series {
				if each.Met != nil {
					visit(&r.Sections[i], f, each)
				}
			}
		}
	}
}

func (r *report) printVerdict(out io.Writer) {
	all := 0
	var missed []string
	r.judged(func(s *section, f *figure, each *series) {
		if all++; !*each.Met {
			missed = append(missed, fmt.Sprintf("%s: %s (%s)", s.Name, f.Name, each.Of))
		}
	})
	if all == 0 {
		fmt.Fprintln(out, "\nNo target was judged, since each is a ratio to Kafka.")
		return
	}
	fmt.Fprintf(out, "\n%d of %d targets met.\n", all-len(missed), all)
	for _, name := range missed {
		fmt.Fprintln(out, "  missed:", name)
	}
}
