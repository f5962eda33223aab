package cli

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"caudal"
)

// pipeline is a running command with live pipes for input and output.
type pipeline struct {
	in   *io.PipeWriter
	out  *bufio.Scanner
	done chan error
}

func startCommand(t *testing.T, dataDir, args string) pipeline {
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	t.Cleanup(func() { _, _ = in.Close(), out.Close() })
	p := pipeline{in, bufio.NewScanner(out), make(chan error, 1)}
	cmd := newRootCommand()
	cmd.SetArgs(append(strings.Fields(args), "--data-dir", dataDir))
	cmd.SetIn(stdin)
	cmd.SetOut(stdout)
	go func() {
		p.done <- cmd.ExecuteContext(t.Context())
		_ = stdout.Close()
	}()
	return p
}

func (p pipeline) expectError(t *testing.T, wants ...string) {
	t.Helper()
	err := <-p.done
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

// startStream passes one short line from a producer to a consumer, with both still running.
func startStream(t *testing.T, timeout string) (n *caudal.Node, dataDir string, producer, consumer pipeline) {
	dataDir = t.TempDir()
	n = caudal.StartTest(t, caudal.Config{DataDir: dataDir, Dev: true})
	producer = startCommand(t, dataDir, "produce live --timeout "+timeout)
	if _, err := io.WriteString(producer.in, "a\n"); err != nil {
		t.Fatal(err)
	}
	consumer = startCommand(t, dataDir, "consume live --from-beginning --timeout "+timeout)
	if !consumer.out.Scan() || consumer.out.Text() != "a" {
		t.Fatalf("read %q; the command ended with %v", consumer.out.Text(), <-consumer.done)
	}
	return n, dataDir, producer, consumer
}

func TestStreamsGiveUpOnALostServer(t *testing.T) {
	t.Parallel()
	n, _, producer, consumer := startStream(t, "3s")
	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(producer.in, "b\n"); err != nil {
		t.Fatal(err)
	}
	producer.expectError(t, "of 2 events up to line 2, 1 acknowledged and 1 not")
	consumer.expectError(t, "lost the server")
}

func TestStreamsEndWithTheirTopic(t *testing.T) {
	t.Parallel()
	_, dataDir, producer, consumer := startStream(t, "30s")
	if deleting := startCommand(t, dataDir, "topic delete live"); !deleting.out.Scan() {
		t.Fatal(<-deleting.done)
	}
	if _, err := io.WriteString(producer.in, "b\n"); err != nil {
		t.Fatal(err)
	}
	producer.expectError(t, "line 2: UNKNOWN_TOPIC", "1 acknowledged and 1 not")
	consumer.expectError(t, `topic "live" does not exist`)
}
