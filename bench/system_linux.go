package main

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime counts all of a process's threads, finer than /proc does. See clock_getcpuclockid(3).
func cpuTime(pid int) (time.Duration, error) {
	const scheduled = 2 // CPUCLOCK_SCHED
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|scheduled), &used)
	return time.Duration(used.Nano()), os.NewSyscallError("clock_gettime", err)
}

// evict drops a file's clean pages from the page cache.
func evict(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
