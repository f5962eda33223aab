// Command units checks throughput units on three nodes:
//
//	go run ./bench/units
//
// A namespace with 2 units must hold 2 MB/s within 10% under Kafka, AMQP and HTTP
// together, and lose no event. A neighbour that pushes 100 times its quota must raise
// another namespace's p99 by less than 2 times. It fails if either does not hold.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"caudal/internal/access"
	"caudal/test/harness"
)

func main() {
	duration := pflag.Duration("duration", time.Minute, "how long each check measures")
	only := pflag.String("only", "", "run one `check`: rate or neighbour")
	dir := pflag.String("dir", "", "`folder` for the nodes' data, in place of the temporary one")
	pflag.Parse()
	// The clients share the cores, so they trade memory for fewer collections.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *dir, *only, *duration)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "units:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, parent, only string, duration time.Duration) (err error) {
	if only != "" && only != "rate" && only != "neighbour" || duration < time.Second {
		return errors.New("--only takes rate or neighbour, and --duration at least 1s")
	}
	dir, err := os.MkdirTemp(parent, "caudal-units-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var c cluster
	if c.binary, err = harness.Build(dir); err != nil {
		return err
	}
	if c.nodes, err = harness.StartCluster(c.binary, dir, 3, func(int) []string { return nil }); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.KillAll(c.nodes...)) }()
	if only != "neighbour" {
		err = checkRate(ctx, c, duration)
	}
	if only != "rate" {
		err = errors.Join(err, checkNeighbour(ctx, c, duration))
	}
	return err
}

type cluster struct {
	binary string
	nodes  []*harness.Process
}

func (c cluster) caudal(args ...string) (string, error) {
	return harness.Output(exec.Command(c.binary, append(args, "--data-dir", c.nodes[0].DataDir)...))
}

// tenant is a namespace with one topic, which has three copies.
type tenant struct {
	cluster
	key access.ConnectionString
}

const topic = "events"

func (c cluster) create(name string, units int) (t tenant, err error) {
	var key string
	for _, args := range [][]string{
		{"namespace", "create", "--name", name, "--sku", "Standard", "--capacity", fmt.Sprint(units)},
		{"eventhub", "create", "--namespace-name", name, "--name", topic, "--partition-count", "6"},
		{
			"namespace", "authorization-rule", "keys", "list", "--namespace-name", name, "--name", "RootManageSharedAccessKey",
			"--query", "primaryConnectionString", "-o", "tsv",
		},
	} {
		if key, err = c.caudal(args...); err != nil {
			return t, err
		}
	}
	t.cluster = c
	t.key, err = access.ParseConnectionString(key)
	return t, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
