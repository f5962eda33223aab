package storage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

const (
	// A checkpoint syncs a few files at a time, so that rounds still reach the disk.
	parallelCheckpointSyncs = 8
	// Without syncs to wait for, more writers would only take the processors.
	parallelCheckpointWrites = 2
	// From this many logs on, one sync of the whole disk is cheaper than one for each.
	defaultManyLogs = 128
)

type checkpoints struct {
	// generation is that of the journal position in the last durable checkpoint.
	generation uint64
	// retired segments keep their files until a checkpoint without them is durable.
	retired []*segment.Log

	// dirty: something has changed. soon: space waits to be freed. due: start one now.
	dirty, soon, due bool
	running          bool
	ticks            int
}

// startCheckpoint takes the state between two rounds, and writes it in the background.
func (s *Store) startCheckpoint() {
	hurried := s.journalFull()
	// The other file is free once the last checkpoint needs nothing from it.
	if s.journal.Next().Generation == s.checkpoints.generation {
		s.journal.Switch()
	}
	position, retired, admitted := s.journal.Next(), s.checkpoints.retired, s.space.admitted
	s.checkpoints = checkpoints{generation: s.checkpoints.generation, running: true}

	var changed, untidy []*segment.Log
	parts := make([][]byte, 0, len(s.logs))
	for _, id := range s.Replicas() {
		l := s.logs[id]
		// A hurried checkpoint may have left the end of any index behind.
		if l.encoded == nil || !hurried {
			changed = append(changed, l.segments)
		}
		if l.encoded == nil {
			l.prepareCheckpoint()
		}
		if l.untidy {
			l.untidy, untidy = false, append(untidy, l.segments)
		}
		parts = append(parts, l.encoded)
	}

	s.run(nil, func() error {
		if err := s.syncAll(changed, hurried); err != nil {
			return err
		}
		if err := s.writeCheckpoint(encodeCheckpoint(s.seed, position, parts)); err != nil {
			return fmt.Errorf("write checkpoint: %w", err)
		}
		s.deleteFiles(retired, untidy)
		return nil
	}, func() {
		s.checkpoints.generation, s.checkpoints.running = position.Generation, false
		s.space.writtenAtCheckpoint = admitted
	})
}

// Replicas lists the logs, in order.
func (s *Store) Replicas() []ReplicaID { return slices.Sorted(maps.Keys(s.logs)) }

func (l *Log) prepareCheckpoint() {
	if l.pins == 0 {
		// Segments go only here, so that no file is deleted before a checkpoint without it is durable.
		if l.segments.CanAdopt() {
			l.compact(l.segments.Adopt())
			l.untidy = true
		}
		l.untidy = l.untidy || l.segments.CanDrop()
		l.compact(l.segments.Drop())
	}
	state := l.state
	if l.owner != nil {
		state = l.owner.Snapshot()
	}
	l.encoded = l.encode(state)
}

// syncAll is hurried when the journal is full, and so appends may soon wait for it.
func (s *Store) syncAll(logs []*segment.Log, hurried bool) error {
	logs = slices.DeleteFunc(logs, func(l *segment.Log) bool { return !l.NeedsSync() })
	if !hurried {
		return s.inParallel(parallelCheckpointSyncs, len(logs), func(i int) error { return logs[i].Sync() })
	}
	// That also waits for what other programs have written, so it is kept for the case that needs it.
	if disk, ok := s.FS.(vfs.WholeSyncer); ok && len(logs) >= cmp.Or(s.ManyLogs, defaultManyLogs) {
		synced := make([]func(), len(logs))
		// The segments may have been given a disk of their own.
		err := disk.SyncWhole(s.path(logsDir), func() error {
			return s.inParallel(parallelCheckpointWrites, len(logs), func(i int) (err error) {
				synced[i], err = logs[i].WriteEvents()
				return err
			})
		})
		for i := 0; err == nil && i < len(synced); i++ {
			synced[i]()
		}
		if !errors.Is(err, vfs.ErrNoWholeSync) {
			return err
		}
	}
	return s.inParallel(parallelCheckpointSyncs, len(logs), func(i int) error { return logs[i].SyncEvents() })
}

// inParallel runs count jobs on a few goroutines. A simulation runs them in order.
func (s *Store) inParallel(goroutines, count int, job func(i int) error) error {
	if s.Schedule != nil {
		goroutines = 1
	}
	var group errgroup.Group
	var taken atomic.Int64
	for range min(goroutines, count) {
		group.Go(func() (err error) {
			for i := taken.Add(1); i <= int64(count) && err == nil; i = taken.Add(1) {
				err = job(int(i - 1))
			}
			return err
		})
	}
	return group.Wait()
}

// deleteFiles only reports its failures: they waste space until the next start, and lose nothing.
func (s *Store) deleteFiles(retired, untidy []*segment.Log) {
	for _, l := range retired {
		if err := l.Remove(); err != nil {
			s.Logger.Warn("cannot delete the files of a removed replica", "folder", l.Dir(), "error", err)
		}
	}
	for _, l := range untidy {
		if err := l.Tidy(); err != nil {
			s.Logger.Warn("cannot delete old segments", "folder", l.Dir(), "error", err)
		}
	}
}
