//go:build !linux

package main

import (
	"errors"
	"time"
)

var errNotLinux = errors.New("the benchmark needs Linux; 'caudal bench' runs anywhere")

func cpuTime(int) (time.Duration, error) { return 0, errNotLinux }
func evict(string) error                 { return errNotLinux }
