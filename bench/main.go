// Command bench measures Caudal beside Apache Kafka and NATS, and as its work grows:
//
//	go run ./bench
//	go run ./bench --nodes 3
//
// It needs Linux, about 25 GB of disk, and what scripts/kafka-peer needs. Whatever
// is compared takes turns in short rounds, so that a noisy machine slows all alike.
// Only the ratios within one run can be trusted. docs/performance.md has the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"caudal/internal/load"
	"caudal/test/harness"
)

func main() {
	log.SetFlags(log.Ltime)
	load.SpareCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	s, err := parseSettings(args)
	if err != nil {
		return err
	}
	live := out
	if s.json || s.markdown {
		live = io.Discard
	}
	var result *report
	if len(s.from) > 0 {
		if result, err = readReports(s.from); err == nil {
			result.print(live)
		}
	} else {
		result, err = measure(ctx, s, live)
	}
	if err == nil && s.chart != "" {
		err = result.writeChart(s.chart)
	}
	switch {
	case err != nil:
		return err
	case s.json:
		return json.NewEncoder(out).Encode(result)
	case s.markdown:
		result.printMarkdown(out)
	default:
		result.printVerdict(out)
	}
	return nil
}

// measure prints and saves each section as it comes, so that a failure loses none.
func measure(ctx context.Context, s settings, out io.Writer) (_ *report, err error) {
	dir, err := os.MkdirTemp(s.dir, "caudal-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if len(s.builds) == 0 {
		log.Print("building Caudal")
		binary, err := harness.Build(dir)
		if err != nil {
			return nil, err
		}
		s.builds = []build{{caudalName, binary}}
	}
	result := newReport(s)
	result.printHeading(out)
	keep := func(sections ...section) error {
		for _, section := range sections {
			section.print(out)
		}
		result.Sections = append(result.Sections, sections...)
		return result.save(s.save)
	}
	if err := measureTogether(ctx, s, dir, keep); err != nil {
		return nil, err
	}
	for _, t := range s.trials {
		if !t.alone {
			continue
		}
		for _, b := range s.builds {
			sections, err := measureAlone(ctx, s, dir, t, b)
			if err == nil {
				err = keep(sections...)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return result, nil
}

// measureTogether runs the trials for which Caudal and its peers stay up side by side.
func measureTogether(ctx context.Context, s settings, dir string, keep func(...section) error) (err error) {
	c, err := newContest(s, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	for _, t := range s.trials {
		if t.alone {
			continue
		}
		if len(c.entrants) == 0 {
			if err := c.startEntrants(ctx); err != nil {
				return err
			}
		}
		sections, err := t.measure(ctx, c)
		if err == nil {
			err = keep(sections...)
		}
		if err := errors.Join(err, c.closeLanes(ctx)); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	if len(c.peaks) == 0 {
		return nil
	}
	return keep(c.peakMemory())
}

// measureAlone runs a trial that starts the nodes that it needs, for one binary.
func measureAlone(ctx context.Context, s settings, dir string, t trial, b build) ([]section, error) {
	several := len(s.builds) > 1
	s.builds, s.rounds, s.round = []build{b}, s.aloneRounds, s.aloneRound
	c, err := newContest(s, dir)
	if err != nil {
		return nil, err
	}
	c.disposable = true
	sections, err := t.measure(ctx, c)
	for i := range sections {
		if several {
			sections[i].Name += ", " + b.name
		}
	}
	return sections, errors.Join(err, c.closeLanes(ctx), c.close())
}
