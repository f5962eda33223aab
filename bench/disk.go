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
	"caudal/internal/storage/vfs"
)

const (
	diskWriteBytes = 1 << 20
	// One writer leaves the disk idle between syncs. Direct writes were slower than these, too.
	diskWriters = 16
)

// openDisk adds a lane that shows the disk's own limit: writers that each extend a
// file, and sync it after every write.
func (c *contest) openDisk() error {
	var files []vfs.File
	name := func(i int) string { return filepath.Join(c.work, fmt.Sprint("disk", i)) }
	remove := func(context.Context) (err error) {
		for i, file := range files {
			err = errors.Join(err, file.Close(), os.Remove(name(i)))
		}
		return err
	}
	for i := range diskWriters {
		file, err := vfs.OS.OpenWrite(name(i))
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

func extendFiles(ctx context.Context, files []vfs.File, block []byte, limit load.Limit) (load.Result, error) {
	var writes atomic.Int64
	written := func() int64 { return writes.Load() * int64(len(block)) }
	writers, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for _, file := range files {
		writers.Go(func() error {
			end, err := file.Size()
			if err != nil {
				return err
			}
			for ; time.Since(began) < limit.Time && written() < limit.Bytes && ctx.Err() == nil; end += int64(len(block)) {
				if _, err := file.WriteAt(block, end); err != nil {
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

// awaitCalmDisk returns once no small synced write has stalled for a while. A virtual machine may hand freed memory
// back to its host up to two seconds later, and its disk can stand still for 100 ms meanwhile.
func (c *contest) awaitCalmDisk(ctx context.Context) (err error) {
	const stall = 15 * time.Millisecond
	calm := min(2*c.round, 2500*time.Millisecond) // Short rounds are asked for to save time.
	file, err := vfs.OS.OpenWrite(filepath.Join(c.work, "probe"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	err = syncDisks(ctx)
	// A disk that is never calm is measured as it is.
	for began, stalled := time.Now(), time.Now(); err == nil && time.Since(stalled) < calm && time.Since(began) < 8*calm; {
		asked := time.Now()
		_, err = file.WriteAt(make([]byte, vfs.BlockSize), 0)
		if err = errors.Join(err, file.Sync()); time.Since(asked) > stall {
			stalled = time.Now()
		}
		err = errors.Join(err, pause(ctx, stall))
	}
	return err
}
