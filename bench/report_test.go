package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sampleRun has a race in which one target is met, and a trial of Caudal alone in which one is missed.
func sampleRun(caudal ...float64) *report {
	bulk := section{Name: "bulk", Description: "large batches", Baseline: kafkaName, Headline: bytesFigure}
	for i, rate := range caudal {
		bulk.add(bytesFigure, noSlower, caudalName, rate)
		bulk.add(bytesFigure, nil, kafkaName, float64(900+100*i))
	}
	bulk.add(writtenFigure, nil, caudalName, 300)
	bulk.add(writtenFigure, nil, diskName, 400)
	groups := section{Name: "groups", Description: "more groups", Baseline: "<1> group"}
	groups.add(cpuFigure, halfAsMuch, "10 groups", 0.8)
	groups.add(cpuFigure, halfAsMuch, groups.Baseline, 0.5)
	return &report{Cores: 2, Processor: "A & B", Go: "go", Nodes: 1, Rounds: 3, RoundSeconds: 1, Sections: []section{bulk, groups}}
}

// render saves the runs, and returns what the command prints for them.
func render(t *testing.T, flags string, runs ...*report) string {
	t.Helper()
	args := strings.Fields(flags)
	for _, r := range runs {
		file := filepath.Join(t.TempDir(), "run.json")
		if err := r.save(file); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--from", file)
	}
	var out strings.Builder
	if err := run(t.Context(), args, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestReportJudgesMedians(t *testing.T) {
	const want = `2 cores of A & B, go. Medians, with the lowest and highest round; races have 3 rounds of up to 1 s.

bulk: large batches
  MB/s               Caudal          2,000 (10.0 to 3,000)  2.00  ratio ≥ 1 met
                     Kafka           1,000 (900 to 1,100)
  disk writes, MB/s  Caudal          300
                     the disk alone  400

groups: more groups
  server CPU, µs/event  10 groups  0.800  1.60  ratio ≤ 1.5 MISSED
                        <1> group  0.500

1 of 2 targets met.
  missed: groups: server CPU, µs/event (10 groups)
`
	if got := render(t, "", sampleRun(3000, 9.999, 2000)); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestTablesTakeTheLastRunOfAWorkload(t *testing.T) {
	got := render(t, "--markdown", sampleRun(2000), sampleRun(450))
	for _, want := range []string{
		"| `bulk` | MB/s | 450 | 900 | 0.500 | ratio ≥ 1 | **missed** |\n",
		"| 300 | 400 | 75% |\n",
		"| `groups` | server CPU, µs/event | 10 groups: 0.800 | <1> group: 0.500 | 1.60 | ratio ≤ 1.5 | **missed** |\n",
	} {
		if strings.Count(got, want) != 1 || strings.Contains(got, "2,000") {
			t.Errorf("want %q once, and nothing of the first run, in\n%s", want, got)
		}
	}
}

func TestBarsAreInProportion(t *testing.T) {
	file := filepath.Join(t.TempDir(), "chart.svg")
	render(t, "--chart "+file, sampleRun(1800))
	var chart struct {
		Shapes []struct {
			Class string `xml:"class,attr"`
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = xml.Unmarshal(text, &chart)
	}
	widths := map[string]string{}
	for _, shape := range chart.Shapes {
		widths[shape.Class] = shape.Width
	}
	if err != nil || widths["own"] != "250.0" || widths["peer"] != "125.0" {
		t.Errorf("the bars are %v wide; error %v", widths, err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--workloads each,bluk":                 `"bluk"`,
		"each":                                  `"each"`,
		"--rounds 0":                            "--rounds",
		"--scale 0":                             "--scale",
		"--peers pulsar":                        `"pulsar"`,
		"--caudal-only --kafka-dir k":           "exclude",
		"--binary missing":                      "missing",
		"--binary a=main.go --binary a=race.go": `named "a"`,
	} {
		if _, err := parseSettings(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", args, err, want)
		}
	}
}
