package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"caudal/internal/load"
)

// benchResult is one workload's line of JSON.
type benchResult struct {
	Workload        string          `json:"workload"`
	Description     string          `json:"description"`
	Events          int64           `json:"events"`
	Bytes           int64           `json:"bytes"`
	Seconds         float64         `json:"seconds"`
	EventsPerSecond float64         `json:"events_per_second"`
	MBPerSecond     float64         `json:"mb_per_second"`
	Latency         *benchLatencies `json:"latency_ms"`
}

type benchLatencies struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
}

type benchSettings struct {
	address benchAddress
	topic   topicSettings
	limit   load.Limit
}

func newBenchCommands(r *remote) []*cobra.Command {
	var s benchSettings
	cmd := &cobra.Command{
		Use:   "bench [WORKLOAD...]",
		Short: "Measure any server that speaks Kafka's protocol",
		Long:  "Measure any server that speaks Kafka's protocol. Each workload gets a new topic, which is deleted after it.\n\n" + describeWorkloads(),
		Example: "  caudal bench\n" +
			"  caudal bench bulk drain --bootstrap-server kafka.example.com:9093 --tls --user ada --password-file ada.txt",
		RunE: func(cmd *cobra.Command, args []string) error {
			workloads, err := chooseWorkloads(args)
			if err != nil {
				return usageError(cmd, err)
			}
			if s.limit.Time == 0 || s.limit.Bytes == 0 || r.timeout == 0 {
				return errors.New("--duration, --max-bytes and --timeout must be more than 0")
			}
			endpoint, err := s.address.connect(cmd, r)
			if err != nil {
				return err
			}
			load.SpareCollector()
			target := load.Target{Endpoint: endpoint, Settings: s.topic.configs, Copies: int16(s.topic.replicationFactor), Backlog: s.limit.Bytes, Patience: r.timeout}
			for i, w := range workloads {
				w.Partitions = cmp.Or(s.topic.partitions, w.Partitions)
				result, err := s.measure(cmd, target, w)
				if err == nil {
					err = r.show(cmd.OutOrStdout(), result, result.text(i == 0))
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	s.address.addFlags(flags)
	addParsed(flags, &s.limit.Time, parseDuration, "duration", "10s", "`duration` for which each workload sends")
	addParsed(flags, &s.limit.Bytes, parseSize, "max-bytes", "2GB", "`size` at which a workload stops sooner, and that drain reads")
	s.topic.addFlags(flags)
	return []*cobra.Command{cmd}
}

func describeWorkloads() string {
	var t table
	for _, w := range load.Standard {
		t.add("  "+w.Name, w)
	}
	return "Workloads (all of them, unless some are named):\n" + strings.TrimSuffix(t.String(), "\n")
}

func chooseWorkloads(names []string) (chosen []load.Workload, _ error) {
	if len(names) == 0 {
		return load.Standard, nil
	}
	known := map[string]load.Workload{}
	for _, w := range load.Standard {
		known[w.Name] = w
	}
	for _, name := range names {
		w, ok := known[strings.ToLower(name)]
		if !ok {
			return nil, fmt.Errorf("no workload is named %q; want one of %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
}

// measure deletes its topic whatever happens, also after Ctrl-C.
func (s *benchSettings) measure(cmd *cobra.Command, target load.Target, w load.Workload) (_ benchResult, err error) {
	ctx := cmd.Context()
	target.Topic, target.Progress = "caudal-bench-"+w.Name+"-"+strings.ToLower(rand.Text()[:12]), new(atomic.Int64)
	stop := watchBench(cmd.ErrOrStderr(), w.Name+", preparing", w, target.Progress, -1)
	g, err := load.Open(ctx, target, w)
	if stop(); err != nil {
		return benchResult{}, explainInterrupt(ctx, err)
	}
	defer func() { err = errors.Join(explainInterrupt(ctx, err), g.Close()) }()

	// A short run that does not count connects the clients and opens the partitions' files.
	limit, expected := s.limit, s.limit.Time
	if w.Kind == load.Drain {
		expected = -1
	} else {
		warmUp, err := g.Run(ctx, load.Limit{Time: min(limit.Time/10, time.Second), Bytes: limit.Bytes / 10})
		if err != nil {
			return benchResult{}, err
		}
		limit.Bytes -= warmUp.Bytes
	}
	stop = watchBench(cmd.ErrOrStderr(), w.Name, w, target.Progress, expected)
	result, err := g.Run(ctx, limit)
	if stop(); err != nil {
		return benchResult{}, err
	}
	return summarizeBench(w, result), g.Verify(ctx)
}

func explainInterrupt(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("interrupted: %w", err)
	}
	return err
}

// watchBench shows the rates until stop is called: a bar on a terminal, and else a line every two seconds.
// A negative duration is an unknown one.
func watchBench(out io.Writer, what string, w load.Workload, events *atomic.Int64, expected time.Duration) (stop func()) {
	began, interval := time.Now(), 2*time.Second
	show, finish := func(line string) { _, _ = fmt.Fprintln(out, line) }, func() {}
	if isTerminal(out) {
		bar := progressbar.NewOptions64(cmp.Or(max(expected.Milliseconds(), 0), -1), progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(what),
			progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
		interval, finish = 250*time.Millisecond, func() { _ = bar.Finish() }
		show = func(line string) {
			bar.Describe(line)
			// A full bar would vanish while the last events are still under way.
			_ = bar.Set64(max(0, min(time.Since(began), expected-time.Millisecond).Milliseconds()))
		}
	}
	ticker, done := time.NewTicker(interval), make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for last, lastAt := events.Load(), began; ; {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			now := events.Load()
			rate := float64(now-last) / time.Since(lastAt).Seconds()
			last, lastAt = now, time.Now()
			show(fmt.Sprintf("%s: %9s events/s, %6.1f MB/s", what, humanize.Comma(int64(rate)), rate*float64(w.ValueBytes)/1e6))
		}
	})
	return func() {
		ticker.Stop()
		close(done)
		watching.Wait()
		finish()
	}
}

func summarizeBench(w load.Workload, r load.Result) benchResult {
	seconds := r.Elapsed.Seconds()
	result := benchResult{w.Name, w.String(), r.Events, r.Bytes, seconds, float64(r.Events) / seconds, float64(r.Bytes) / 1e6 / seconds, nil}
	if len(r.Latencies) > 0 {
		ms := func(percent float64) float64 { return r.Percentile(percent).Seconds() * 1e3 }
		result.Latency = &benchLatencies{ms(50), ms(99), ms(99.9)}
	}
	return result
}

// text has columns of fixed width, since each row is printed as it comes.
func (r benchResult) text(withHeading bool) (text string) {
	const row = "%-8s  %11s  %10s  %8s  %8s  %8s  %8s\n"
	if withHeading {
		text = fmt.Sprintf(row, "WORKLOAD", "EVENTS", "EVENTS/S", "MB/S", "P50 MS", "P99 MS", "P99.9 MS")
	}
	p50, p99, p999 := "-", "-", "-"
	if l := r.Latency; l != nil {
		p50, p99, p999 = fmt.Sprintf("%.2f", l.P50), fmt.Sprintf("%.2f", l.P99), fmt.Sprintf("%.2f", l.P999)
	}
	return text + fmt.Sprintf(row, r.Workload, humanize.Comma(r.Events), humanize.Comma(int64(r.EventsPerSecond)), fmt.Sprintf("%.1f", r.MBPerSecond), p50, p99, p999)
}
