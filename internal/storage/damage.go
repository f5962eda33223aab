package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"caudal/internal/storage/journal"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

// ErrDamaged marks an error of Open that the store's own bytes cause, and that no
// other release, no permission and no second try would mend.
var ErrDamaged = errors.New("the store is damaged")

// damaged is ErrDamaged in the words of its cause.
type damaged struct{ error }

func (d damaged) Unwrap() []error { return []error{d.error, ErrDamaged} }

// markDamage classifies an error of recovery.
func markDamage(err error) error {
	_, inJournal := errors.AsType[*journal.DamageError](err)
	_, inSegment := errors.AsType[*segment.DamageError](err)
	if inJournal || inSegment || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.EIO) {
		return damaged{err}
	}
	return err
}

func makeAside(disk vfs.FS, dir string, now time.Time) (string, error) {
	aside := filepath.Join(dir, "damaged-"+now.UTC().Format("20060102T150405.000Z"))
	return aside, errors.Join(disk.MkdirAll(aside), disk.SyncDir(dir))
}

// SetAside moves a store that is not open into a new folder inside dir, which it
// returns. A crash halfway leaves a store that is still damaged, or none.
func SetAside(disk vfs.FS, dir string, now time.Time) (string, error) {
	aside, err := makeAside(disk, dir, now)
	if err != nil {
		return "", err
	}
	for _, name := range []string{checkpointFile, journalDir, logsDir} {
		if err := disk.Rename(filepath.Join(dir, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err := errors.Join(disk.SyncDir(aside), disk.SyncDir(dir)); err != nil {
			return "", err
		}
	}
	return aside, nil
}
