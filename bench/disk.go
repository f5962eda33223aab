package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"caudal/internal/load"
)

const diskWriteBytes = 8 << 20

// openDisk adds a lane that shows the disk's own limit: one writer that extends one
// file in large synced writes, past the page cache.
func (c *contest) openDisk() error {
	file, err := createDirect(filepath.Join(c.work, "disk"))
	if err != nil {
		return fmt.Errorf("--dir must be on a disk that takes direct writes: %w", err)
	}
	block := alignedBytes(diskWriteBytes)
	for at := 0; at < len(block); {
		at += copy(block[at:], load.RandomBytes(1<<19))
	}
	c.lanes = append(c.lanes, &lane{
		name: diskName, server: new(server),
		run: func(ctx context.Context, limit load.Limit) (result load.Result, _ error) {
			for began := time.Now(); result.Elapsed < limit.Time && result.Bytes < limit.Bytes && ctx.Err() == nil; {
				if _, err := file.Write(block); err != nil {
					return result, err
				}
				result = load.Result{Events: result.Events + 1, Bytes: result.Bytes + diskWriteBytes, Elapsed: time.Since(began)}
			}
			return result, ctx.Err()
		},
		verify: func(context.Context) error { return nil }, // each write has said whether it is on disk
		close:  func(context.Context) error { return errors.Join(file.Close(), os.Remove(file.Name())) },
	})
	return nil
}

// alignedBytes begin at a page, as direct writes require.
func alignedBytes(n int) []byte {
	page := os.Getpagesize()
	room := make([]byte, n+page)
	return room[page-int(uintptr(unsafe.Pointer(&room[0]))%uintptr(page)):][:n]
}
