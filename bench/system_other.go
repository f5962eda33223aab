//go:build !linux

package main

import (
	"errors"
	"os"
	"time"
)

var errNotLinux = errors.New("the benchmark needs Linux; 'caudal bench' runs anywhere")

func cpuTime(int) (time.Duration, error)    { return 0, errNotLinux }
func createDirect(string) (*os.File, error) { return nil, errNotLinux }
func evict(string) error                    { return errNotLinux }
