package storage

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// Rebuild collects the batches of a leader's image in a folder of its own. The
// log stays as it is until Raft hands the image to Append, which swaps folders
// with one journal record. A crash before that leaves a folder that Open deletes.
type Rebuild struct {
	log      *Log
	image    *Image
	folder   uint64
	segments *segment.Log
	// The segments hold, or are being given, the offsets in [first, next).
	first, next record.Offset
	writing     bool
}

// Rebuild starts to collect an image. Until they are compacted, committed batches are
// the same on every replica, so it keeps those that were collected for an earlier one where it can.
func (l *Log) Rebuild(image *Image) *Rebuild {
	if b := l.rebuild; b != nil && b.image.Cleaning.Rewrites == 0 && image.Cleaning.Rewrites == 0 &&
		b.first <= image.Start && image.Start <= b.next && b.next <= image.End {
		b.image = image
		return b
	}
	l.AbandonRebuild()
	s := l.store
	// The time keeps a name from being used again after a crash, whose files could come back.
	s.lastFolder = max(s.lastFolder+1, l.folder+1, uint64(s.now.UnixMilli()))
	l.rebuild = &Rebuild{
		log: l, image: image, folder: s.lastFolder, first: image.Start, next: image.Start,
		segments: s.openSegments(l.id, s.lastFolder, emptyState(image)),
	}
	l.rebuild.segments.SetRolling(l.segments.Rolling())
	return l.rebuild
}

// AbandonRebuild deletes what has been collected, unless Append has taken it.
func (l *Log) AbandonRebuild() {
	if l.rebuild != nil {
		l.store.retire(l.rebuild.segments)
		l.rebuild = nil
	}
}

// Installing reports whether Append has taken an image that is not in place yet.
func (l *Log) Installing() bool {
	return slices.ContainsFunc(l.appends.writes, func(w write) bool { return w.install != nil })
}

// Rewrites tells the image from one that the same leader has made at the same index, but after compaction.
func (b *Rebuild) Rewrites() uint64 { return b.image.Cleaning.Rewrites }

// Next is the offset that the next batches must start with.
func (b *Rebuild) Next() record.Offset { return b.next }

// Writing reports whether Extend is at work.
func (b *Rebuild) Writing() bool { return b.writing }

// Complete reports whether every batch of the image is durable.
func (b *Rebuild) Complete() bool { return !b.writing && b.next >= b.image.End }

// Extend makes a run of batches durable, and calls then.
func (b *Rebuild) Extend(chunk []byte, then func()) error {
	batches, next, err := splitBatches(chunk, b.first, b.next, b.image.End)
	if err != nil {
		return fmt.Errorf("replica %d: %w", b.log.id, err)
	}
	now := b.log.store.now
	b.writing, b.next = true, next
	b.log.store.run(b.log.store.flushes, func() error {
		for _, batch := range batches {
			b.segments.Stage(0, batch, segment.InPlace, now)
			b.segments.Commit(batch)
		}
		return b.segments.Sync()
	}, func() {
		b.writing = false
		then()
	})
	return nil
}

// splitBatches checks that a chunk continues at next, in a log of the offsets [first, end). It returns the offset after it.
func splitBatches(chunk []byte, first, next, end record.Offset) (batches []record.Batch, _ record.Offset, _ error) {
	for len(chunk) > 0 {
		batch := record.Batch(chunk)
		if len(chunk) < record.HeaderSize || batch.Size() < record.HeaderSize || batch.Size() > len(chunk) ||
			batch.NextOffset() <= next || batch.NextOffset() > end || batch.BaseOffset() < 0 || (batch.BaseOffset() < next && next > first) {
			return nil, 0, fmt.Errorf("the batches do not continue at offset %d", next)
		}
		batches, chunk, next = append(batches, batch[:batch.Size()]), chunk[batch.Size():], batch.NextOffset()
	}
	return batches, next, nil
}

// emptyState is a log that is ready for an image's batches.
func emptyState(image *Image) (state segment.State) {
	if image.Start == image.End {
		state.End = image.End
	}
	return state
}

func appendInstall(dst []byte, b *Rebuild) []byte {
	b.segments.SetStart(b.image.Start)
	b.segments.SetCleaning(b.image.Cleaning)
	dst = appendNumbers(dst, installRecord, uint64(b.log.id), b.folder)
	return appendImage(appendSegments(dst, b.segments.State()), b.image)
}

func (s *Store) replayInstall(l *Log, r *kbin.Reader) error {
	folder, state := readNumber(r), readSegments(r)
	image, err := readImage(r)
	if err == nil && l != nil {
		l.install(&Rebuild{image: image, folder: folder, segments: s.openSegments(l.id, folder, state)})
	}
	return err
}

// install replaces the log by a rebuilt one.
func (l *Log) install(b *Rebuild) {
	old, image := l.segments, b.image
	l.segments, l.folder = b.segments, b.folder
	l.base = base{image.Index, image.Term, b.segments.State().Batches}
	l.members, l.markers, l.tail, l.applied = image.Members, nil, nil, image.Index
	l.hard.Commit = max(l.hard.Commit, image.Index)
	l.changed()
	if l.owner != nil {
		l.owner.Installed(image.State)
	} else {
		l.state = image.State
	}
	l.store.retire(old)
}
