//go:build volatile

package main

import (
	"os"
	"slices"

	"caudal/internal/storage/vfs"
	"caudal/test/fault/volatile"
)

// This build is for tests only: killing it loses what a power cut would, and its disk and clock can be made to fail.
func init() {
	vfs.OS = volatile.Over(vfs.OS)
	if len(os.Args) > 3 && slices.Equal(os.Args[1:3], []string{"serve", "--data-dir"}) {
		volatile.Suffer(os.Args[3])
	}
}
