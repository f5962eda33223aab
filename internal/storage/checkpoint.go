package storage

import (
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

// A checkpoint syncs a few files at a time, so that rounds still reach the disk.
const parallelCheckpointSyncs = 8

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
		if l.encoded == nil {
			l.prepareCheckpoint()
			changed = append(changed, l.segments)
		}
		if l.untidy {
			l.untidy, untidy = false, append(untidy, l.segments)
		}
		parts = append(parts, l.encoded)
	}

	s.run(nil, func() error {
		if err := s.syncAll(changed); err != nil {
			return err
		}
		if err := vfs.WriteAtomic(s.FS, s.path(checkpointFile), encodeCheckpoint(s.seed, position, parts)); err != nil {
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

func (s *Store) syncAll(logs []*segment.Log) error {
	var group errgroup.Group
	if group.SetLimit(parallelCheckpointSyncs); s.Schedule != nil {
		group.SetLimit(1)
	}
	for _, l := range logs {
		if l.NeedsSync() {
			group.Go(l.Sync)
		}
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
