// Package mirror follows a real Apache Kafka with the built command, and converts checkpoints in Azurite.
// Both come from the install scripts of ../ and ../eventhubs.
package mirror

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const patience = 2 * time.Minute

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "caudal-mirror")
	if err == nil {
		binary, err = harness.Build(dir)
	}
	if err == nil {
		m.Run()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

type server struct {
	*harness.Process
	t *testing.T
}

func start(t *testing.T, args ...string) server {
	p, err := harness.Start(binary, t.TempDir(), args...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if require.NoError(t, p.Kill()); t.Failed() {
			t.Log(harness.Tail(p.Output()))
		}
	})
	return server{p, t}
}

func (s server) try(args ...string) (string, error) {
	return harness.Output(exec.Command(binary, append(args, "--data-dir", s.DataDir)...))
}

func (s server) caudal(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	require.NoError(s.t, err)
	return out
}

func (s server) awaitCaughtUp(name string) {
	s.t.Helper()
	await(s.t, func() error {
		out := s.caudal("mirror", "describe", name, "--json")
		var report struct {
			CaughtUp bool `json:"caught_up"`
		}
		if require.NoError(s.t, json.Unmarshal([]byte(out), &report)); !report.CaughtUp {
			return fmt.Errorf("the mirror is %s", out)
		}
		return nil
	})
}

func connect(t *testing.T, address string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func await(t *testing.T, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := condition(); err != nil; err = condition() {
		require.True(t, time.Now().Before(deadline), "gave up waiting: %v", err)
		time.Sleep(100 * time.Millisecond)
	}
}
