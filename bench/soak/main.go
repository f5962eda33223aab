// Command soak runs a light, mixed load on a cluster for an hour, with clients that come and go:
//
//	go run ./bench/soak
//
// It samples each node's memory, goroutines and open files, and fails unless they stay flat.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"caudal/test/harness"
)

const samples = 60

func main() {
	length := pflag.Duration("time", time.Hour, "how long to run; under 20 minutes, the nodes may still be warming up")
	nodes := pflag.Int("nodes", 3, "the size of the cluster")
	profiles := pflag.String("profiles", "", "a folder for each node's heap and goroutine profiles, from the two periods that are compared")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, max(*length, samples*100*time.Millisecond), max(*nodes, 1), *profiles)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, length time.Duration, nodes int, profiles string) (err error) {
	dir, err := os.MkdirTemp("", "caudal-soak-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s, err := startSite(ctx, dir, nodes)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.KillAll(s.nodes...)) }()

	visiting, leave := context.WithCancel(ctx)
	var clients sync.WaitGroup
	tallies := make([]tally, len(visitors))
	for i, v := range visitors {
		clients.Go(func() { tallies[i] = v.comeAndGo(visiting, s) })
	}
	series, err := s.watch(ctx, length, profiles)
	leave()
	clients.Wait()
	if err != nil {
		return err
	}
	err = errors.Join(judgeVisitors(os.Stdout, tallies), judgeNodes(os.Stdout, series))
	fmt.Printf("\nCapture wrote %d files.\n", s.captured)
	if s.captured == 0 {
		err = errors.Join(err, errors.New("nothing was captured"))
	}
	if err == nil {
		fmt.Printf("Memory, goroutines and open files stayed flat for %v.\n", length)
	}
	return err
}

// watch returns each node's samples, and prints their sums as it goes.
func (s *site) watch(ctx context.Context, length time.Duration, profiles string) ([][]sample, error) {
	series, began := make([][]sample, len(s.nodes)), time.Now()
	for i := 1; i <= samples; i++ {
		if !rest(ctx, time.Until(began.Add(length*time.Duration(i)/samples))) {
			return nil, ctx.Err()
		}
		sum := sample{}
		for node := range s.nodes {
			taken, err := s.sample(ctx, node)
			if err == nil && profiles != "" && i%(samples/2) == 0 {
				err = s.saveProfiles(ctx, node, filepath.Join(profiles, fmt.Sprintf("node%d-sample%d", node, i)))
			}
			if err != nil {
				return nil, fmt.Errorf("sample node %d: %w\n%s", node, err, harness.Tail(s.nodes[node].Output()))
			}
			series[node] = append(series[node], taken)
			for name, value := range taken {
				sum[name] += value
			}
		}
		elapsed := time.Since(began)
		fmt.Printf("%8v", elapsed.Round(time.Second))
		for _, g := range gauges {
			fmt.Printf("  %6.1f %s", sum[g.metric]/g.unit, g.name)
		}
		fmt.Printf("  %.2f cores\n", sum[processorTime]/elapsed.Seconds())
		if err := s.collectCaptured(); err != nil {
			return nil, err
		}
	}
	return series, nil
}

// rest waits, and reports whether ctx has lasted.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
