package storage

import (
	"errors"
	"log/slog"

	"caudal/internal/storage/journal"
	"caudal/internal/storage/vfs"
)

var errReadOnly = errors.New("the store is open for inspection only")

// Inspect recovers a store in memory, and changes no file. Its logs can be read
// and applied, but take no appends, and it needs no Close.
func Inspect(fs vfs.FS, dir string) (*Store, journal.Replayed, error) {
	s := newStore(Options{FS: fs, Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	s.err = errReadOnly
	found, err := s.recover()
	return s, found.Replayed, err
}
