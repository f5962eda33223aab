package partition

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

const (
	scrubVersion = 1
	// scrubStep is how much a scrub reads between two pauses.
	scrubStep = 1 << 20
	// A node that has just started has better things to do for this long.
	scrubDelay     = 30 * time.Second
	scrubSaveEvery = 30 * time.Second
	maxSuspects    = 1000
)

// Scrubber reads all that a set stores, slowly and again and again, so that damage is found while other copies are sound.
type Scrubber struct {
	// File keeps the progress across restarts.
	FS   vfs.FS
	File string
	// Rate is in bytes per second. A pass begins at most once in Interval.
	Rate     int64
	Interval time.Duration
	Logger   *slog.Logger

	// Bytes counts what has been verified since Run, and Finished is when the last pass ended, in Unix seconds.
	Bytes, Finished atomic.Int64

	progress scrubProgress
	savedAt  time.Time
	limiter  *rate.Limiter
	unpaid   int
}

type scrubProgress struct {
	Version int `json:"version"`
	// Began is that of the present pass, or of the last.
	Began    time.Time `json:"began"`
	Finished time.Time `json:"finished,omitzero"`
	// Next is nil between two passes.
	Next *scrubPlace `json:"next,omitempty"`
	// Suspects are damaged places, which a start looks at again so that it does not forget them.
	Suspects []scrubPlace `json:"suspects,omitempty"`
}

type scrubPlace struct {
	Replica replica.ID    `json:"replica"`
	Offset  record.Offset `json:"offset"`
}

// Run returns when ctx ends.
func (s *Scrubber) Run(ctx context.Context, set *Set) {
	s.load()
	s.limiter, s.savedAt = rate.NewLimiter(rate.Limit(s.Rate), scrubStep), time.Now()
	s.survey(ctx, set)
	for pause := min(scrubDelay, s.Interval); ; pause = 0 {
		if s.progress.Next == nil {
			// A clock that was ahead puts no pass off for longer than the interval.
			pause = max(pause, min(time.Until(s.progress.Began.Add(s.Interval)), s.Interval))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		s.pass(ctx, set)
		if s.save(); ctx.Err() != nil {
			return
		}
	}
}

// survey finds at once what takes little reading.
func (s *Scrubber) survey(ctx context.Context, set *Set) {
	s.progress.Suspects = slices.DeleteFunc(s.progress.Suspects, func(at scrubPlace) bool {
		p := set.Get(at.Replica)
		if p == nil {
			return true
		}
		segments := p.segments.Load()
		_, err := segments.Read(at.Offset, 0, true)
		return !errors.As(p.explain(segments, err), new(*segment.DamageError))
	})
	all, _ := set.list()
	for i := 0; i < len(all) && ctx.Err() == nil; i++ {
		segments := all[i].segments.Load()
		_ = s.report(all[i], all[i].explain(segments, segments.Survey())) // It has been reported.
	}
}

func (s *Scrubber) pass(ctx context.Context, set *Set) {
	if s.progress.Next == nil {
		s.progress.Began, s.progress.Next = time.Now(), new(scrubPlace)
	}
	all, _ := set.list()
	next := s.progress.Next
	for _, p := range slices.SortedFunc(slices.Values(all), func(a, b *Partition) int { return cmp.Compare(a.id, b.id) }) {
		if p.id > next.Replica {
			*next = scrubPlace{Replica: p.id}
		}
		// A partition may grow faster than the scrub reads.
		for end := p.Status().End; p.id == next.Replica && next.Offset < end && ctx.Err() == nil; {
			next.Offset = s.step(p, next.Offset, end)
			s.pace(ctx)
		}
		if ctx.Err() != nil {
			return
		}
	}
	s.progress.Finished, s.progress.Next = time.Now(), nil
	s.Finished.Store(s.progress.Finished.Unix())
}

// step verifies about scrubStep bytes, and returns where to go on. It holds no file afterwards.
func (s *Scrubber) step(p *Partition, from, end record.Offset) record.Offset {
	segments := p.segments.Load()
	from = max(from, p.Status().Start)
	for batch, err := range segments.ScanCold(from) {
		if err != nil {
			s.unpaid += scrubStep
			if damage := s.report(p, p.explain(segments, err)); damage != nil {
				return max(damage.Resume, from+1)
			} else if start := p.Status().Start; start > from {
				return start
			}
			break
		}
		s.Bytes.Add(int64(len(batch)))
		if s.unpaid += len(batch); s.unpaid >= scrubStep {
			return batch.NextOffset()
		}
	}
	return end
}

// report returns the damage, if err is that. The partition has heard of it already.
func (s *Scrubber) report(p *Partition, err error) *segment.DamageError {
	damage, isDamage := errors.AsType[*segment.DamageError](err)
	known := func(at scrubPlace) bool { return at.Replica == p.id }
	switch suspects := s.progress.Suspects; {
	case isDamage && len(suspects) < maxSuspects && !slices.ContainsFunc(suspects, known):
		s.progress.Suspects, s.savedAt = append(suspects, scrubPlace{p.id, max(damage.Offset, p.Status().Start)}), time.Time{}
	case !isDamage && err != nil && !errors.Is(err, ErrOutOfRange) && !errors.Is(err, replica.ErrNotLeader):
		s.Logger.Error("the scrub cannot read a partition", "replica", p.id, "error", err)
	}
	return damage
}

func (s *Scrubber) pace(ctx context.Context) {
	if time.Since(s.savedAt) >= scrubSaveEvery {
		s.save()
	}
	for ; s.unpaid >= scrubStep; s.unpaid -= scrubStep {
		_ = s.limiter.WaitN(ctx, scrubStep) // It fails only when ctx ends.
	}
}

// load starts afresh if the file is of no use, which loses nothing but time.
func (s *Scrubber) load() {
	data, err := vfs.ReadFile(s.FS, s.File)
	if err != nil || json.Unmarshal(data, &s.progress) != nil || s.progress.Version != scrubVersion {
		s.progress = scrubProgress{Version: scrubVersion}
	}
	if !s.progress.Finished.IsZero() {
		s.Finished.Store(s.progress.Finished.Unix())
	}
}

func (s *Scrubber) save() {
	s.savedAt = time.Now()
	data, err := json.Marshal(s.progress)
	if err == nil {
		err = vfs.WriteAtomic(s.FS, s.File, append(data, '\n'))
	}
	if err != nil {
		s.Logger.Warn("cannot store the scrub's progress", "error", err)
	}
}
