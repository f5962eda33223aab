// Capture measures how fast a node on one core archives a backlog to a folder, and what
// idle captured partitions cost. It needs Linux.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"caudal/test/harness"
)

var (
	command   = flag.String("binary", "", "the caudal `command` to measure, in place of a new build")
	megabytes = flag.Int("mb", 500, "size of each backlog's bodies")
	idle      = flag.Int("idle", 10_000, "number of idle captured partitions; 0 leaves that out")
	profiles  = flag.String("profiles", "", "`folder` for a CPU profile of each drain's first second")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	*harness.Process
	debugPort string
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "caudal-capture")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if *command == "" {
		if *command, err = harness.Build(dir); err != nil {
			return err
		}
	}
	ports, err := harness.FreePorts(1)
	if err = errors.Join(err, os.Setenv("GOMAXPROCS", "1")); err != nil {
		return err
	}
	b := bench{debugPort: ports[0]}
	if b.Process, err = harness.Start(*command, filepath.Join(dir, "data"), "--dev", "--debug-port="+b.debugPort); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Kill()) }()

	fmt.Println("| Events | Encoding | MB/s | MB per CPU second | Peak memory, MiB |\n|---|---|---|---|---|")
	for _, w := range workloads {
		if err := b.measure(ctx, w); err != nil {
			return fmt.Errorf("%s: %w", w.title, err)
		}
	}
	if *idle > 0 {
		return b.measureIdle()
	}
	return nil
}

func (b bench) caudal(args ...string) error {
	_, err := harness.Output(exec.Command(*command, append(args, "--data-dir", b.DataDir)...))
	return err
}

func (b bench) set(topic string, settings ...string) error {
	args := []string{"topic", "update", topic}
	for _, setting := range settings {
		args = append(args, "--config", setting)
	}
	return b.caudal(args...)
}

func (b bench) measure(ctx context.Context, w workload) error {
	if err := b.caudal("topic", "create", w.topic, "--partitions=1"); err != nil {
		return err
	}
	sent, err := b.fill(ctx, w)
	if err != nil {
		return err
	}
	for _, encoding := range w.encodings {
		// The kernel's peak begins anew.
		if err := os.WriteFile(b.procFile("clear_refs"), []byte("5"), 0); err != nil {
			return err
		}
		err := b.set(w.topic, "capture.enabled=true", "capture.start=earliest", "capture.interval.seconds=1", "capture.skip.empty=true", "capture.encoding="+encoding)
		if err != nil {
			return err
		}
		// The first window closes a second after the enabling, and nothing happens before.
		if err := b.awaitFirstFile(); err != nil {
			return err
		}
		profiled := b.profile(w.topic + "-" + encoding)
		began := time.Now()
		before, err := b.usage()
		if err = errors.Join(err, b.awaitDrained(w.topic)); err != nil {
			return err
		}
		took := time.Since(began)
		after, err := b.usage()
		if err = errors.Join(err, <-profiled, b.set(w.topic, "capture.enabled=false"), os.RemoveAll(filepath.Join(b.DataDir, "capture"))); err != nil {
			return err
		}
		mb := float64(sent) / 1e6
		fmt.Printf("| %s | %s | %.0f | %.0f | %d |\n", w.title, encoding, mb/took.Seconds(), mb/(after.cpu-before.cpu).Seconds(), after.peak>>20)
	}
	return b.caudal("topic", "delete", w.topic)
}

func (b bench) awaitFirstFile() error {
	return poll(time.Millisecond, func() (bool, error) {
		_, err := os.Stat(filepath.Join(b.DataDir, "capture"))
		return err == nil, nil
	})
}

func (b bench) awaitDrained(topic string) error {
	return poll(20*time.Millisecond, func() (bool, error) {
		body, err := request("http://"+b.Listeners["http"]+"/api/v1/namespaces/default/topics/"+topic+"/capture", nil)
		var report struct {
			Backlog int64 `json:"backlog_events"`
		}
		err = errors.Join(err, json.Unmarshal(body, &report))
		return report.Backlog == 0, err
	})
}

func poll(pause time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(pause) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return os.ErrDeadlineExceeded
}

func (b bench) profile(name string) <-chan error {
	done := make(chan error, 1)
	go func() {
		defer close(done)
		if *profiles != "" {
			data, err := request("http://"+harness.Loopback(b.debugPort)+"/debug/pprof/profile?seconds=1", nil)
			done <- errors.Join(err, os.WriteFile(filepath.Join(*profiles, name+".pprof"), data, 0o600))
		}
	}()
	return done
}

func (b bench) measureIdle() error {
	const period = 3 * time.Second
	if err := b.caudal("topic", "create", "idle", fmt.Sprint("--partitions=", *idle)); err != nil {
		return err
	}
	fmt.Printf("\n| %d idle partitions | Share of a core | Live heap, MiB |\n|---|---|---|\n", *idle)
	for _, enabled := range []bool{false, true} {
		if err := b.set("idle", fmt.Sprint("capture.enabled=", enabled)); err != nil {
			return err
		}
		time.Sleep(time.Second) // Each partition reads the ledger once.
		heap, err := request("http://"+harness.Loopback(b.debugPort)+"/debug/pprof/heap?gc=1&debug=1", nil)
		live, heapErr := numberAfter(heap, "# HeapAlloc =", 3)
		before, beforeErr := b.usage()
		time.Sleep(period)
		after, afterErr := b.usage()
		if err := errors.Join(err, heapErr, beforeErr, afterErr); err != nil {
			return err
		}
		fmt.Printf("| captured: %t | %.1f%% | %d |\n", enabled, 100*float64(after.cpu-before.cpu)/float64(period), live>>20)
	}
	return nil
}

type usage struct {
	cpu  time.Duration
	peak int64
}

func (b bench) procFile(name string) string { return fmt.Sprintf("/proc/%d/%s", b.PID, name) }

func (b bench) usage() (usage, error) {
	stat, statErr := os.ReadFile(b.procFile("stat"))
	status, statusErr := os.ReadFile(b.procFile("status"))
	user, userErr := numberAfter(stat, ")", 12)
	system, systemErr := numberAfter(stat, ")", 13)
	peak, peakErr := numberAfter(status, "VmHWM:", 1)
	const clockTick = 10 * time.Millisecond
	return usage{time.Duration(user+system) * clockTick, peak << 10}, errors.Join(statErr, statusErr, userErr, systemErr, peakErr)
}

// numberAfter returns the nth word from the last label on.
func numberAfter(text []byte, label string, nth int) (int64, error) {
	at := bytes.LastIndex(text, []byte(label))
	if words := bytes.Fields(text[max(at, 0):]); at >= 0 && len(words) > nth {
		return strconv.ParseInt(string(words[nth]), 10, 64)
	}
	return 0, fmt.Errorf("found no %q", label)
}
