package compat

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

// A daemon is a program that runs until its test kills it.
type daemon struct {
	t     *testing.T
	alive context.Context // its cause says how the program ended
	cmd   *exec.Cmd
}

func startDaemon(t *testing.T, name string, cmd *exec.Cmd) daemon {
	t.Helper()
	log, err := os.Create(filepath.Join(t.ArtifactDir(), name+".log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	alive, end := context.WithCancelCause(context.Background())
	go func() {
		_ = cmd.Wait() // The state says more.
		end(fmt.Errorf("%s has ended: %s", name, cmd.ProcessState))
	}()
	d := daemon{t, alive, cmd}
	t.Cleanup(func() {
		d.stop(os.Kill)
		if said, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("%s said (-artifacts keeps all of it):\n%s", name, harness.Tail(string(said)))
		}
	})
	return d
}

// startKafkaProgram runs one of Kafka's programs on a file of properties.
func startKafkaProgram(t *testing.T, name, class, properties string) daemon {
	t.Helper()
	cmd := exec.Command(kafkaPeer, "run", class, writeFile(t, properties))
	cmd.Env = append(os.Environ(), smallJVM)
	harness.EndWithParent(cmd)
	return startDaemon(t, name, cmd)
}

func (d daemon) stop(signal os.Signal) {
	_ = d.cmd.Process.Signal(signal) // It may have ended.
	<-d.alive.Done()
}

// await gives up at once if the program ends.
func (d daemon) await(condition func() error) {
	d.t.Helper()
	await(d.t, func() error {
		d.t.Helper()
		require.NoError(d.t, context.Cause(d.alive))
		return condition()
	})
}

// awaitRecords reads until the program has written at least count more records.
func (d daemon) awaitRecords(reader *kgo.Client, count int) (records []*kgo.Record) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.alive, *patience)
	defer cancel()
	for len(records) < count {
		fetches := reader.PollFetches(ctx)
		require.NoError(d.t, context.Cause(ctx), "after %d records of %d", len(records), count)
		require.NoError(d.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}
