// Command bench measures Caudal beside Apache Kafka, with one load generator:
//
//	go run ./bench
//	go run ./bench --nodes 3
//
// It needs Linux, about 20 GB of disk, and what scripts/kafka-peer needs. Both
// servers stay up and take turns in short rounds, so that a noisy machine slows
// both alike. Only the ratios within one run can be trusted.
//
// Caudal syncs every event before it acknowledges it. Kafka runs with its
// default, which does not.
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
	"runtime/debug"
	"syscall"

	"github.com/spf13/pflag"
)

func main() {
	log.SetFlags(log.Ltime)
	// The generator shares the cores, so it trades memory for fewer collections.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	s, err := parseSettings(args)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.dir, "caudal-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	c := &contest{settings: s}
	defer func() { err = errors.Join(err, c.stopServers()) }()
	if err := c.startServers(dir); err != nil {
		return err
	}

	result := newReport(s)
	if !s.json {
		result.printHeading(out)
	}
	for _, t := range s.trials {
		sections, err := t.measure(ctx, c)
		if err != nil {
			return err
		}
		result.Sections = append(result.Sections, sections...)
		for _, section := range sections {
			if !s.json {
				section.print(out)
			}
		}
	}
	if s.json {
		return json.NewEncoder(out).Encode(result)
	}
	result.printVerdict(out)
	return nil
}
