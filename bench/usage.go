package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"
)

// usage is what Linux has counted for a process, over all its threads. See proc(5).
type usage struct {
	cpu time.Duration
	// written is what the process has sent to disk, or has left for the kernel to send. read came from there.
	written, read  int64
	resident, peak int64
}

// procReader keeps the first error of several reads.
type procReader struct{ err error }

// number returns the nth word after the first label in a file.
func (r *procReader) number(file, label string, nth int) (value int64) {
	if r.err != nil {
		return 0
	}
	var text []byte
	if text, r.err = os.ReadFile(file); r.err != nil {
		return 0
	}
	_, rest, _ := bytes.Cut(text, []byte(label))
	words := bytes.Fields(rest)
	if len(words) <= nth {
		r.err = fmt.Errorf("%s lacks %q", file, label)
		return 0
	}
	value, r.err = strconv.ParseInt(string(words[nth]), 10, 64)
	return value
}

func readUsage(pid int) (usage, error) {
	cpu, err := cpuTime(pid)
	r, io, status := procReader{err}, procFile(pid, "io"), procFile(pid, "status")
	u := usage{
		cpu: cpu, written: r.number(io, "\nwrite_bytes:", 0), read: r.number(io, "\nread_bytes:", 0),
		resident: r.number(status, "VmRSS:", 0) << 10, peak: r.number(status, "VmHWM:", 0) << 10,
	}
	return u, r.err
}

// idleTime sums the cores, and includes their waits for the disk.
func idleTime() (time.Duration, error) {
	// The unit is USER_HZ, which Linux fixes at 100 a second.
	const idle, iowait, tick = 3, 4, 10 * time.Millisecond
	var r procReader
	ticks := r.number("/proc/stat", "cpu ", idle) + r.number("/proc/stat", "cpu ", iowait)
	return time.Duration(ticks) * tick, r.err
}

// usages has an element for each node.
func (s *server) usages() (all []usage, _ error) {
	for _, pid := range s.pids {
		u, err := readUsage(pid)
		if err != nil {
			return nil, err
		}
		all = append(all, u)
	}
	return all, nil
}

// usage is the sum over the nodes.
func (s *server) usage() (sum usage, _ error) {
	all, err := s.usages()
	for _, u := range all {
		sum = usage{sum.cpu + u.cpu, sum.written + u.written, sum.read + u.read, sum.resident + u.resident, sum.peak + u.peak}
	}
	return sum, err
}

func (s *server) beginRound() (usage, error) {
	if s.counted != nil {
		return *s.counted, nil
	}
	resetErr := s.resetPeaks()
	before, err := s.usage()
	return before, errors.Join(resetErr, err)
}

// endRound returns what the round has used.
func (s *server) endRound(before usage) (usage, error) {
	now, err := s.usage()
	if s.counted != nil {
		*s.counted, err = now, errors.Join(err, s.resetPeaks())
	}
	return usage{now.cpu - before.cpu, now.written - before.written, now.read - before.read, now.resident, now.peak}, err
}

// resetPeaks lowers each node's peak memory to what it holds now.
func (s *server) resetPeaks() (err error) {
	for _, pid := range s.pids {
		err = errors.Join(err, os.WriteFile(procFile(pid, "clear_refs"), []byte("5"), 0))
	}
	return err
}

func procFile(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }
