package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"caudal/internal/storage/journal"
	"caudal/internal/storage/vfs"
)

// TermLeap puts a log that has gone back in time past the leader epochs that clients may have seen, so
// that they notice what is missing instead of waiting for the node to catch up.
const TermLeap = 1000

// ErrJournalDamaged marks the ErrDamaged that Salvage can get past.
var ErrJournalDamaged = errors.New("the journal is damaged")

type journalDamaged struct{ error }

func (d journalDamaged) Unwrap() []error { return []error{d.error, ErrJournalDamaged} }

// Salvaged tells what Salvage has given up.
type Salvaged struct {
	// Damage is where the journal ends now, and Rounds how many before that were kept.
	Damage string `json:"damage"`
	Rounds int    `json:"rounds_kept"`
	// Folder has the old journal.
	Folder string `json:"folder,omitempty"`
}

// Salvage gives up all that a lone node's journal holds from its damage on, so that Open succeeds.
// The store is not open, and the caller has locked it.
func Salvage(disk vfs.FS, dir string, now time.Time, dryRun bool) (Salvaged, error) {
	s := newStore(Options{FS: disk, Dir: dir})
	found, err := s.recover()
	if err == nil {
		return Salvaged{}, errors.New("its journal is whole")
	} else if !errors.Is(err, ErrJournalDamaged) {
		return Salvaged{}, err
	}
	result := Salvaged{Damage: err.Error(), Rounds: found.Rounds}
	var parts [][]byte
	for _, id := range s.Replicas() {
		l := s.logs[id]
		// A replica that has forgotten its votes could make its group forget too.
		if !slices.Equal(slices.Concat(l.members.Voters, l.members.Learners), []uint64{uint64(id)}) {
			return result, errors.New("it is from a cluster, which rebuilds the node by itself when that starts")
		}
		l.hard.Term, l.hard.Vote = l.hard.Term+TermLeap, 0
		parts = append(parts, l.encode(l.state))
	}
	if dryRun {
		return result, nil
	}
	// The checkpoint comes first and holds the sound rounds, so a crash from here on loses no more.
	checkpoint := encodeCheckpoint(journal.NewSeed(), journal.Position{}, parts)
	if err := errors.Join(disk.MkdirAll(s.path(journalDir)), s.writeCheckpoint(checkpoint)); err != nil {
		return result, err
	}
	// The index slots of the lost batches would pass for those of the batches that take their places.
	for _, l := range s.logs {
		if err := l.segments.Tidy(); err != nil {
			return result, err
		}
	}
	if result.Folder, err = makeAside(disk, dir, now); err != nil {
		return result, err
	}
	if err := disk.Rename(s.path(journalDir), filepath.Join(result.Folder, journalDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return result, fmt.Errorf("set the journal aside: %w", err)
	}
	return result, errors.Join(journal.Create(disk, s.path(journalDir)), disk.SyncDir(result.Folder), s.writeCheckpoint(checkpoint))
}
