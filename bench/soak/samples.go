package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"caudal/test/harness"
)

const (
	mebibyte      = 1 << 20
	processorTime = "process_cpu_seconds_total"
)

// A gauge is flat if it has risen by no more than a share of itself, or by no more than its slack.
var gauges = []struct {
	name, metric       string
	unit, share, slack float64
}{
	{"MiB resident", "process_resident_memory_bytes", mebibyte, 0.1, 8},
	{"MiB of live heap", "go_memstats_heap_alloc_bytes", mebibyte, 0.1, 2},
	{"goroutines", "go_goroutines", 1, 0.1, 20},
	{"open files", "process_open_fds", 1, 0.1, 10},
}

// A sample has a node's metrics by name.
type sample map[string]float64

func (s *site) profile(ctx context.Context, node int, name string) ([]byte, error) {
	return harness.Call{URL: "http://" + harness.Loopback(s.debugPorts[node]) + "/debug/pprof/" + name}.Do(ctx)
}

func (s *site) sample(ctx context.Context, node int) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The second collection empties the pools, which leaves only what is held.
	for range 2 {
		if _, err := s.profile(ctx, node, "heap?gc=1"); err != nil {
			return nil, err
		}
	}
	n := s.nodes[node]
	page, err := harness.Call{URL: "http://" + n.Listeners["http"] + "/metrics", ConnectionString: n.OperatorConnectionString}.Do(ctx)
	if err != nil {
		return nil, err
	}
	taken := sample{processorTime: 0}
	for _, g := range gauges {
		taken[g.metric] = 0
	}
	for metric := range taken {
		var value float64
		_, rest, _ := bytes.Cut(page, []byte("\n"+metric+" "))
		if _, err := fmt.Fscan(bytes.NewReader(rest), &value); err != nil {
			return nil, fmt.Errorf("read %s: %w", metric, err)
		}
		taken[metric] = value
	}
	return taken, nil
}

func (s *site) saveProfiles(ctx context.Context, node int, prefix string) error {
	err := os.MkdirAll(filepath.Dir(prefix), 0o700)
	for _, name := range []string{"heap", "goroutine"} {
		data, fetchErr := s.profile(ctx, node, name)
		err = errors.Join(err, fetchErr, os.WriteFile(prefix+"."+name, data, 0o600))
	}
	return err
}

// judgeNodes leaves the first quarter of the run to warming up, and compares the second with the last.
func judgeNodes(out io.Writer, series [][]sample) (err error) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nNODE\tMEDIAN OF\tSECOND QUARTER\tLAST QUARTER\tALLOWED")
	for node, taken := range series {
		quarter := len(taken) / 4
		for _, g := range gauges {
			early, late := median(taken[quarter:2*quarter], g.metric)/g.unit, median(taken[len(taken)-quarter:], g.metric)/g.unit
			allowed := early + max(g.share*early, g.slack)
			fmt.Fprintf(w, "%d\t%s\t%.1f\t%.1f\t%.1f\n", node, g.name, early, late, allowed)
			if late > allowed {
				err = errors.Join(err, fmt.Errorf("node %d has grown from %.1f to %.1f %s", node, early, late, g.name))
			}
		}
	}
	return errors.Join(err, w.Flush())
}

func median(taken []sample, metric string) float64 {
	var values []float64
	for _, s := range taken {
		values = append(values, s[metric])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
