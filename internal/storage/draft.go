package storage

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/record"
	"caudal/internal/storage/journal"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

// A draft syncs a log when it has collected this much.
const draftSyncBytes = 16 << 20

// Draft makes a new store out of images, in which each log is the only voter of its group.
// Until Finish it has no checkpoint, so Open refuses what a crash leaves of it.
type Draft struct {
	store *Store
	parts [][]byte

	// The rest is for the log that is being written.
	log      *Log
	image    *Image
	next     record.Offset
	unsynced int
}

// NewDraft is for a folder that holds no store.
func NewDraft(fs vfs.FS, dir string) *Draft {
	return &Draft{store: newStore(Options{FS: fs, Dir: dir})}
}

// Add begins a log whose next leader has a later term than the given one, and ends the log before it.
func (d *Draft) Add(id ReplicaID, group uint64, image *Image, term uint64, rolling segment.Rolling) error {
	if err := d.endLog(); err != nil {
		return err
	}
	if image.Start < 0 || image.Start > image.End {
		return fmt.Errorf("a log cannot hold the offsets from %d to %d", image.Start, image.End)
	}
	l := d.store.addLog(id, group, Members{ConfState: raftpb.ConfState{Voters: []uint64{uint64(id)}}}, 0, emptyState(image))
	l.segments.SetRolling(rolling)
	l.hard, l.applied = raftpb.HardState{Term: term, Commit: image.Index}, image.Index
	d.log, d.image, d.next, d.unsynced = l, image, image.Start, 0
	return nil
}

// Extend verifies and stores a run of batches, which it only borrows.
func (d *Draft) Extend(chunk []byte) error {
	if d.log == nil {
		return errors.New("batches come before any log")
	}
	batches, next, err := splitBatches(chunk, d.image.Start, d.next, d.image.End)
	if err != nil {
		return err
	}
	for _, batch := range batches {
		if err := batch.Verify(); err != nil {
			return err
		}
		d.log.segments.Stage(0, batch, 0, d.store.now)
		d.log.segments.Commit(batch)
	}
	if d.next, d.unsynced = next, d.unsynced+len(chunk); d.unsynced < draftSyncBytes {
		return nil
	}
	d.unsynced = 0
	return d.log.segments.Sync()
}

func (d *Draft) endLog() error {
	l, image := d.log, d.image
	if l == nil {
		return nil
	}
	if d.next != image.End {
		return fmt.Errorf("a log's batches end at offset %d, and not at %d", d.next, image.End)
	}
	l.segments.SetStart(image.Start)
	l.segments.SetCleaning(image.Cleaning)
	l.base = base{image.Index, image.Term, l.segments.State().Batches}
	d.parts, d.log = append(d.parts, l.encode(image.State)), nil
	delete(d.store.logs, l.id)
	return l.segments.Sync()
}

// Finish ends the last log, and makes the store durable.
func (d *Draft) Finish() error {
	s := d.store
	if err := d.endLog(); err != nil {
		return err
	}
	if err := errors.Join(s.FS.MkdirAll(s.path(logsDir)), journal.Create(s.FS, s.path(journalDir)), s.FS.SyncDir(s.Dir)); err != nil {
		return err
	}
	return s.writeCheckpoint(encodeCheckpoint(journal.NewSeed(), journal.Position{}, d.parts))
}
