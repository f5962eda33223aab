package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"caudal/internal/load"
)

const (
	diskWriteBytes = 1 << 20
	// One writer leaves the disk idle between syncs. Direct writes were slower than these, too.
	diskWriters = 16
)

// openDisk adds a lane that shows the disk's own limit: writers that each extend a
// file, and sync it after every write.
func (c *contest) openDisk() error {
	var files []*os.File
	remove := func(context.Context) (err error) {
		for _, file := range files {
			err = errors.Join(err, file.Close(), os.Remove(file.Name()))
		}
		return err
	}
	for i := range diskWriters {
		file, err := os.Create(filepath.Join(c.work, fmt.Sprint("disk", i)))
		if err != nil {
			return errors.Join(err, remove(context.Background()))
		}
		files = append(files, file)
	}
	block := bytes.Repeat(load.RandomBytes(diskWriteBytes/2), 2)
	c.lanes = append(c.lanes, &lane{
		name: diskName, server: new(server), close: remove,
		run: func(ctx context.Context, limit load.Limit) (load.Result, error) {
			return extendFiles(ctx, files, block, limit)
		},
		verify: func(context.Context) error { return nil }, // each write has said whether it is on disk
	})
	return nil
}

func extendFiles(ctx context.Context, files []*os.File, block []byte, limit load.Limit) (load.Result, error) {
	var writes atomic.Int64
	written := func() int64 { return writes.Load() * int64(len(block)) }
	writers, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for _, file := range files {
		writers.Go(func() error {
			for time.Since(began) < limit.Time && written() < limit.Bytes && ctx.Err() == nil {
				if _, err := file.Write(block); err != nil {
					return err
				}
				if err := file.Sync(); err != nil {
					return err
				}
				writes.Add(1)
			}
			return ctx.Err()
		})
	}
	err := writers.Wait()
	return load.Result{Events: writes.Load(), Bytes: written(), Elapsed: time.Since(began)}, err
}
