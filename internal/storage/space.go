package storage

import (
	"errors"
	"fmt"
	"time"
)

const (
	// spareBytes stay free for checkpoints, offset commits, retention and deletes.
	spareBytes = 32 << 20
	// Other programs fill and free the disk too.
	spaceMaxAge = 250 * time.Millisecond
)

// ErrDiskFull refuses new events until space is freed.
var ErrDiskFull = errors.New("the disk is nearly full")

// space estimates the room on the disk between two looks at it.
type space struct {
	room    int64
	checked time.Time
	full    bool
	// The bytes admitted since the last checkpoint began may not be on the disk yet.
	admitted, writtenAtCheckpoint int64
}

// Admit reports whether the disk has room for a batch of n bytes.
func (s *Store) Admit(n int) error {
	// A batch may be written twice: to the journal and to its segment.
	need, sp := 2*int64(n), &s.space
	if s.now.Sub(sp.checked) > spaceMaxAge || (sp.room < need && !sp.full) {
		free, err := s.FS.FreeBytes(s.Dir)
		if err != nil {
			return fmt.Errorf("%w: cannot tell its free space: %w", ErrDiskFull, err)
		}
		sp.checked, sp.room = s.now, free-spareBytes-2*(sp.admitted-sp.writtenAtCheckpoint)
		if full := sp.room < need; full != sp.full {
			sp.full = full
			s.Logger.Warn("free disk space crossed its limit", "refusing_events", full, "free_bytes", free)
		}
	}
	if sp.room < need {
		// The checkpoint replaces the estimate of unwritten bytes by the truth.
		s.checkpoints.soon = s.checkpoints.soon || sp.admitted > sp.writtenAtCheckpoint
		return ErrDiskFull
	}
	sp.room -= need
	sp.admitted += int64(n)
	return nil
}
