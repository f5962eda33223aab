package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"caudal/internal/storage/vfs"
)

// writeCheckpoint keeps a spare, since one bad bit would otherwise cost all of a node's partitions.
// Nothing that the last checkpoint needs is given up until both are written, so either can start a recovery.
func (s *Store) writeCheckpoint(data []byte) error {
	if err := vfs.WriteAtomic(s.FS, s.path(checkpointFile), data); err != nil {
		return err
	}
	return vfs.WriteAtomic(s.FS, s.path(journalDir, checkpointFile), data)
}

// readCheckpoint returns the checkpoint, or else its spare and why.
func (s *Store) readCheckpoint() (data []byte, harm, err error) {
	read := func(name string) ([]byte, error) {
		data, err := vfs.ReadFile(s.FS, name)
		if err == nil && !isWholeCheckpoint(data) {
			err = damaged{fmt.Errorf("read %s: it is damaged: its checksum does not match", name)}
		}
		return data, markDamage(err)
	}
	if data, harm = read(s.path(checkpointFile)); !errors.Is(harm, ErrDamaged) {
		return data, nil, harm
	}
	if data, err = read(s.path(journalDir, checkpointFile)); err != nil {
		return nil, nil, fmt.Errorf("%w; and as for its spare: %w", harm, err)
	}
	return data, harm, nil
}

// mendCheckpoint makes the two files agree. A spare that a crash has left behind would soon be too old for the journal.
func (s *Store) mendCheckpoint(r recovered) error {
	if r.harm != nil {
		s.Logger.Error("the checkpoint is damaged, and its spare takes its place; nothing is lost, but check the disk", "error", r.harm)
		return vfs.WriteAtomic(s.FS, s.path(checkpointFile), r.checkpoint)
	}
	name := s.path(journalDir, checkpointFile)
	if spare, err := vfs.ReadFile(s.FS, name); errors.Is(err, fs.ErrNotExist) || bytes.Equal(spare, r.checkpoint) {
		return nil
	}
	return vfs.WriteAtomic(s.FS, name, r.checkpoint)
}
