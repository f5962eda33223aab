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
	// written is what the process has sent to disk, or has left for the kernel to send.
	written        int64
	resident, peak int64
}

// clockTick is USER_HZ, which Linux fixes at 100 a second.
const clockTick = 10 * time.Millisecond

func readUsage(pid int) (usage, error) {
	var err error
	// number returns the nth word after the last label in one of the process's files.
	number := func(file, label string, nth int) (value int64) {
		if err != nil {
			return 0
		}
		var text []byte
		if text, err = os.ReadFile(procFile(pid, file)); err != nil {
			return 0
		}
		at := bytes.LastIndex(text, []byte(label))
		words := bytes.Fields(text[max(at, 0):])
		if at < 0 || len(words) <= nth {
			err = fmt.Errorf("%s lacks %q", procFile(pid, file), label)
			return 0
		}
		value, err = strconv.ParseInt(string(words[nth]), 10, 64)
		return value
	}
	const userTime, systemTime = 12, 13 // counted from the bracket that ends the command's name
	u := usage{
		cpu:      time.Duration(number("stat", ")", userTime)+number("stat", ")", systemTime)) * clockTick,
		written:  number("io", "\nwrite_bytes:", 1),
		resident: number("status", "VmRSS:", 1) << 10,
		peak:     number("status", "VmHWM:", 1) << 10,
	}
	return u, err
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
		sum = usage{sum.cpu + u.cpu, sum.written + u.written, sum.resident + u.resident, sum.peak + u.peak}
	}
	return sum, err
}

// resetPeaks lowers each node's peak memory to what it holds now.
func (s *server) resetPeaks() (err error) {
	for _, pid := range s.pids {
		err = errors.Join(err, os.WriteFile(procFile(pid, "clear_refs"), []byte("5"), 0))
	}
	return err
}

func procFile(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }
