//go:build volatile

package main

import (
	"caudal/internal/storage/vfs"
	"caudal/test/fault/volatile"
)

// This build is for tests only: killing it loses what a power cut would.
func init() { vfs.OS = volatile.Over(vfs.OS) }
