package storage

import (
	"errors"
	"fmt"
	"time"
)

const (
	// spareBytes stay free for checkpoints, offset commits, retention and deletes.
	spareBytes = 32 << 20
	// lowBytes more leave a follower room for the entries that are on their way when its leaders hear of it.
	lowBytes = 128 << 20
	// Other programs fill and free the disk too.
	spaceMaxAge = 250 * time.Millisecond
)

// ErrDiskFull refuses new events until space is freed.
var ErrDiskFull = errors.New("the disk is nearly full")

// space estimates the room on the disk between two looks at it.
type space struct {
	free, room        int64
	checked, reported time.Time
	full              bool
	// The bytes admitted since the last checkpoint began may not be on the disk yet.
	admitted, writtenAtCheckpoint int64
}

// Low reports that the disk will soon refuse batches.
func (s *Store) Low() bool {
	low := s.measure(false) != nil || s.space.room < lowBytes
	if low && s.space.free-spareBytes >= lowBytes {
		s.correctEstimate()
	}
	return low
}

// correctEstimate asks for a checkpoint, which replaces the estimate of unwritten bytes by the truth.
func (s *Store) correctEstimate() {
	s.checkpoints.soon = s.checkpoints.soon || s.space.admitted > s.space.writtenAtCheckpoint
}

// Admit reports whether the disk has room for a batch of n bytes.
func (s *Store) Admit(n int) error {
	// A batch may be written twice: to the journal and to its segment.
	need, sp := 2*int64(n), &s.space
	if err := s.measure(sp.room < need && !sp.full); err != nil {
		return fmt.Errorf("%w: cannot tell its free space: %w", ErrDiskFull, err)
	}
	if full := sp.room < need; full != sp.full && s.now.Sub(sp.reported) > spaceMaxAge {
		sp.full, sp.reported = full, s.now
		s.Logger.Warn("free disk space crossed its limit", "refusing_events", full, "free_bytes", sp.free)
	}
	if sp.room < need {
		s.correctEstimate()
		return ErrDiskFull
	}
	sp.room -= need
	sp.admitted += int64(n)
	return nil
}

// measure looks at the disk if the last look is old, or if it is told to.
func (s *Store) measure(now bool) (err error) {
	sp := &s.space
	if !now && s.now.Sub(sp.checked) <= spaceMaxAge {
		return nil
	}
	if sp.free, err = s.FS.FreeBytes(s.Dir); err != nil {
		return err
	}
	sp.checked, sp.room = s.now, sp.free-spareBytes-2*(sp.admitted-sp.writtenAtCheckpoint)
	return nil
}
