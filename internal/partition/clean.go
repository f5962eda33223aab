package partition

import (
	"context"
	"errors"
	"slices"
	"time"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

const (
	// A leader keeps its entries for a follower that makes no progress for this
	// long, so that a restart does not cost a whole copy.
	followerPatience = 10 * time.Minute
	// A pass that waits longer for a checkpoint, as it may during a copy, gives way to other partitions.
	adoptionPatience = time.Minute
	cleanRetryDelay  = time.Minute
)

// Compaction holds the settings of a topic that keeps the newest event of each key.
type Compaction struct {
	Enabled bool
	// An event stays for at least MinLagMs, and compaction is due after at most MaxLagMs.
	MinLagMs, MaxLagMs int64
	// TombstoneMs is how long a tombstone or a marker stays after it is first compacted.
	TombstoneMs int64
	// DirtyRatio is the share of new bytes at which compaction is due.
	DirtyRatio float64
}

// cleaner belongs to the set's cleaning goroutine.
type cleaner struct {
	retryAt time.Time
	// justRan means that the last look ended in a pass.
	justRan bool
	// progress sums up the followers that lag. It has not changed since stalledAt.
	progress  uint64
	stalledAt time.Time
}

// Cleaning says how one pass of compaction runs.
type Cleaning struct {
	Now     time.Time
	MaxKeys int
	// Await waits until a checkpoint has put a rewritten segment in place, and reports whether one has.
	Await func(ctx context.Context, adopted <-chan bool) bool
	// Rest is called between batches, unless compaction is falling behind.
	Rest func()
}

func (p *Partition) clean(ctx context.Context, now time.Time, maxKeys int) error {
	return p.Compact(ctx, Cleaning{now, maxKeys, awaitAdoption, quarterTime()})
}

// quarterTime returns a function that sleeps three times as long as its caller has worked, which
// leaves the processor and the disk to new events. A long wait for the disk earns no long sleep.
func quarterTime() (rest func()) {
	const shortest, longest = time.Millisecond, 10 * time.Millisecond
	began := time.Now()
	return func() {
		if worked := time.Since(began); worked >= shortest {
			time.Sleep(3 * min(worked, longest))
			began = time.Now()
		}
	}
}

func awaitAdoption(ctx context.Context, adopted <-chan bool) (ok bool) {
	select {
	case ok = <-adopted:
	case <-time.After(adoptionPatience):
	case <-ctx.Done():
	}
	return ok
}

// Compact compacts this copy if that is due. An open Set calls it, and then nothing else may.
//
// Each replica decides for itself: one
// that lacks what the leader has compacted is replaced whole, so it misses no tombstone.
func (p *Partition) Compact(ctx context.Context, c Cleaning) error {
	settings, now := p.config.Load().Compaction, c.Now
	if !settings.Enabled || now.Before(p.cleaner.retryAt) || ctx.Err() != nil {
		return nil
	}
	p.mu.Lock()
	segments, status, aborted := p.segments.Load(), p.status, p.transactions.aborted
	p.mu.Unlock()
	if segments.CanAdopt() {
		return nil // The last pass is not over before its last segment is in place.
	}
	status.Stable = min(status.Stable, p.heldFrom())
	cleanable, before := settings.cleanable(segments.Finished(now), status, now.UnixMilli()), segments.Cleaning()
	if p.cleaner.justRan {
		c.Rest = func() {} // It is behind if it is due again at once.
	}
	p.cleaner.justRan = false
	if !settings.isDue(cleanable, before, now.UnixMilli()) || status.Leading && p.waitsForFollowers(now) {
		return nil
	}
	pass := newPass(before, status.Start, aborted, now.UnixMilli(), min(settings.TombstoneMs, maxMs))
	err := pass.findNewest(ctx, segments, cleanable[len(cleanable)-1].End.Offset, c)
	if err == nil {
		err = p.rewrite(ctx, c, segments, pass, cleanable)
		p.cleaner.justRan = err == nil
	}
	if err == nil || ctx.Err() != nil || segments.Closed() || errors.Is(err, ErrOutOfRange) || errors.Is(err, segment.ErrChanged) {
		return nil
	}
	p.cleaner.retryAt = now.Add(cleanRetryDelay)
	return p.noteDamage(err)
}

// cleanable leaves out the segments that are deleted, too young, or reach into an open transaction.
func (c Compaction) cleanable(infos []segment.Info, status Status, now int64) []segment.Info {
	for i, info := range infos {
		newest := info.End.Newest
		if info.Untimed {
			newest = max(newest, info.Updated)
		}
		if info.End.Offset > status.Stable || c.MinLagMs > 0 && now-newest < c.MinLagMs {
			infos = infos[:i]
			break
		}
	}
	return slices.DeleteFunc(infos, func(info segment.Info) bool { return info.End.Offset <= status.Start })
}

func (c Compaction) isDue(cleanable []segment.Info, cleaning segment.Cleaning, now int64) bool {
	if len(cleanable) == 0 || cleanable[len(cleanable)-1].End.Offset < cleaning.Offset {
		return false
	}
	var dirty, total int64
	for _, info := range cleanable {
		if total += info.End.Position; info.End.Offset > cleaning.Offset {
			if dirty += info.End.Position; now-info.Created >= c.MaxLagMs {
				return true
			}
		}
	}
	return dirty > 0 && float64(dirty) >= c.DirtyRatio*float64(total) || cleaning.Due != 0 && now >= cleaning.Due
}

// waitsForFollowers holds compaction back while it would take entries from a follower that needs them.
func (p *Partition) waitsForFollowers(now time.Time) bool {
	var progress uint64
	for _, f := range p.replica.Report().Followers {
		if !f.InSync {
			progress += 1 + f.Match + uint64(f.SentBytes)
		}
	}
	if progress != p.cleaner.progress {
		p.cleaner.progress, p.cleaner.stalledAt = progress, now
	}
	return progress != 0 && now.Sub(p.cleaner.stalledAt) < followerPatience
}

// rewrite goes from the oldest segment to the newest, each in place before the
// next. So wherever it stops, no tombstone has outrun the events that it deletes.
func (p *Partition) rewrite(ctx context.Context, c Cleaning, segments *segment.Log, pass *pass, infos []segment.Info) error {
	infos = slices.DeleteFunc(infos, func(info segment.Info) bool { return info.Base >= pass.end })
	thin := func(b record.Batch, last bool) (record.Batch, error) {
		c.Rest()
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return pass.thin(b, last)
	}
	for len(infos) > 0 {
		n, room := 1, segments.Rolling().Bytes-infos[0].End.Position
		for ; n < len(infos) && infos[n].End.Position <= room; n++ {
			room -= infos[n].End.Position
		}
		adopted, err := segments.Rewrite(infos[:n], thin, func() segment.Cleaning { return pass.cleaningAt(infos[n-1].End.Offset) })
		if err != nil {
			return err
		}
		p.replica.Reclaim()
		if infos = infos[n:]; len(infos) > 0 && !c.Await(ctx, adopted) {
			break
		}
	}
	return nil
}
