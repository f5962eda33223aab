package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

// result covers the target node and, if there is one, the copier's own process.
type result struct {
	startUp time.Duration
	// speed is in MB of values a second, from the first sight of an event at the target to the last.
	speed          float64
	cpu            time.Duration
	peak, nodePeak int64
}

func (r result) print(name string) {
	fmt.Printf("| %s | %.1f | %.0f | %.1f | %d | %d |\n", name, r.startUp.Seconds(), r.speed, r.cpu.Seconds(), r.peak>>20, r.nodePeak>>20)
}

func (b *bench) measure(ctx context.Context, start copier) (r result, err error) {
	target, err := harness.Start(*command, filepath.Join(b.dir, "caudal"), "--dev")
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, target.Kill(), os.RemoveAll(target.DataDir)) }()
	began, timed := time.Now(), make(chan error, 1)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	var first time.Time
	var speed float64
	go func() {
		var err error
		first, speed, err = b.watch(ctx, target.Listeners["kafka"])
		timed <- err
	}()
	helper, err := start(target)
	if err != nil {
		return r, err
	}
	pids := []int{target.PID}
	if helper != nil {
		pids = append(pids, helper.Process.Pid)
		defer func() { _, _ = helper.Process.Kill(), helper.Wait() }() // It has no way to end but this.
	}
	if err := <-timed; err != nil {
		return r, err
	}
	r.startUp, r.speed = first.Sub(began), speed
	for _, pid := range pids {
		cpu, peak, err := usage(pid)
		if err != nil {
			return r, err
		}
		r.cpu, r.peak, r.nodePeak = r.cpu+cpu, r.peak+peak, cmp.Or(r.nodePeak, peak)
	}
	return r, nil
}

// watch waits until the target has exactly the backlog's events.
func (b *bench) watch(ctx context.Context, address string) (first time.Time, speed float64, _ error) {
	const pause = 10 * time.Millisecond
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MetadataMinAge(pause), kgo.RequestRetries(0))
	if err != nil {
		return first, 0, err
	}
	defer client.Close()
	for early := int64(0); ctx.Err() == nil; time.Sleep(pause) {
		ends, _ := kadm.NewClient(client).ListEndOffsets(ctx, topic) // The topic is not there at first.
		var copied int64
		ends.Each(func(end kadm.ListedOffset) { copied += max(end.Offset, 0) })
		switch {
		case copied > b.events:
			return first, 0, fmt.Errorf("the target has %d events of %d", copied, b.events)
		case early == 0 && copied == b.events:
			return first, 0, errors.New("the backlog is too small to time")
		case early == 0:
			first, early = time.Now(), copied
		case copied == b.events:
			return first, float64(copied-early) * eventBytes / 1e6 / time.Since(first).Seconds(), nil
		}
	}
	return first, 0, ctx.Err()
}

// usage is what Linux has counted for a process. See proc(5).
func usage(pid int) (cpu time.Duration, peak int64, _ error) {
	const clockTick = 10 * time.Millisecond
	user, userErr := numberIn(pid, "stat", ")", 12)
	system, systemErr := numberIn(pid, "stat", ")", 13)
	kib, peakErr := numberIn(pid, "status", "VmHWM:", 1)
	return time.Duration(user+system) * clockTick, kib << 10, errors.Join(userErr, systemErr, peakErr)
}

// numberIn returns the nth word from the last label on.
func numberIn(pid int, file, label string, nth int) (int64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	at := bytes.LastIndex(text, []byte(label))
	if words := bytes.Fields(text[max(at, 0):]); at >= 0 && len(words) > nth {
		return strconv.ParseInt(string(words[nth]), 10, 64)
	}
	return 0, errors.Join(err, fmt.Errorf("found no %q in the %s of process %d", label, file, pid))
}
