package segment

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"caudal/internal/storage/vfs"
)

// So many slots collect before a busy log opens its index. A reader makes those again that a crash has lost.
const hurriedSlots = 32

// The kernel keeps a run of pages that a range only partly covers, so the next range reaches back over it.
const uncacheOverlap = 2 << 20

// gatherers join small chunks into one write. Large ones pass through uncopied.
var gatherers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, copyBytes) }}

// A pass is one way to write a log's segments.
type pass struct {
	// staged includes the uncommitted batches.
	staged     bool
	leastSlots int
	// write puts the parts at a position of the segment's file.
	write func(l *Log, s *segment, position int64, parts [][]byte) error
}

// Sync makes every committed batch durable in its file.
func (l *Log) Sync() error { return l.run(pass{leastSlots: 1, write: (*Log).writeSynced}) }

// SyncEvents is Sync that may leave the end of the index for later.
func (l *Log) SyncEvents() error {
	return l.run(pass{leastSlots: hurriedSlots, write: (*Log).writeSynced})
}

// SyncStaged makes the staged batches durable too, past the committed end. The
// owner neither stages nor truncates meanwhile.
func (l *Log) SyncStaged() error {
	return l.run(pass{staged: true, leastSlots: 8 * hurriedSlots, write: (*Log).writeSynced})
}

// WriteEvents is SyncEvents without the syncs. The caller syncs the whole disk, and then calls synced.
// It calls no Tidy in between.
func (l *Log) WriteEvents() (synced func(), err error) {
	var segments []*segment
	var ends []int64
	err = l.run(pass{leastSlots: hurriedSlots, write: func(l *Log, s *segment, position int64, parts [][]byte) error {
		return l.writeParts(s, position, parts, func(_ vfs.File, end int64) error {
			segments, ends = append(segments, s), append(ends, end)
			return nil
		})
	}})
	return func() {
		l.writing.Lock()
		defer l.writing.Unlock()
		for i, s := range segments {
			l.markSynced(s, ends[i])
		}
	}, err
}

// NeedsSync reports whether Sync may have work to do.
func (l *Log) NeedsSync() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unwritten()) > 0
}

// unwritten returns the segments that have bytes or slots in memory alone.
func (l *Log) unwritten() (found []*segment) {
	for _, s := range l.segments {
		if s.written < s.staged || len(s.slots) > 0 {
			found = append(found, s)
		}
	}
	return found
}

func (l *Log) run(p pass) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	segments := l.unwritten()
	l.mu.Unlock()
	for _, s := range segments {
		if err := l.writeSegment(s, p); err != nil {
			return fmt.Errorf("write segment %s: %w", s.dataFile(), err)
		}
	}
	return nil
}

func (l *Log) writeSegment(s *segment, p pass) error {
	l.mu.Lock()
	from, to := s.written, s.End.Position
	if p.staged {
		to = s.staged
	} else if to == headerSize {
		to = 0
	}
	parts := make([][]byte, 0, len(s.chunks))
	s.buffered(from, to, func(part []byte) { parts = append(parts, part) })
	firstSlot, slots := s.indexed, s.slots
	removed := l.removed
	l.mu.Unlock()
	if removed {
		return nil
	}

	if len(parts) > 0 {
		if err := p.write(l, s, from, parts); err != nil {
			return err
		}
	}
	if len(slots) >= p.leastSlots {
		// An index is a cache, so its lost folder must not stop every other partition's writes.
		if err := l.writeSlots(s, firstSlot, slots); err != nil && !isLoss(err) {
			return err
		}
		l.mu.Lock()
		s.indexed += int64(len(slots))
		s.slots = append([]Point(nil), s.slots[len(slots):]...)
		l.mu.Unlock()
	}
	return nil
}

// writeParts calls finish before it closes the file.
func (l *Log) writeParts(s *segment, position int64, parts [][]byte, finish func(file vfs.File, end int64) error) error {
	if !l.isNamed(s) {
		if err := l.fs.MkdirAll(l.dir); err != nil {
			return err
		}
	}
	file, err := l.openToAppend(s, position)
	if err != nil {
		return err
	}
	w := gatherers.Get().(*bufio.Writer)
	defer gatherers.Put(w)
	w.Reset(io.NewOffsetWriter(file, position))
	for _, part := range parts {
		// Both report the first error again at the last Flush.
		if len(part) >= copyBytes {
			_ = w.Flush()
		}
		_, _ = w.Write(part)
		position += int64(len(part))
	}
	if err = w.Flush(); err == nil {
		err = finish(file, position)
	}
	return errors.Join(err, file.Close())
}

func (l *Log) writeSynced(s *segment, position int64, parts [][]byte) error {
	var synced int64
	err := l.writeParts(s, position, parts, func(file vfs.File, end int64) error {
		synced = end
		err := file.Sync()
		if err == nil && l.isUnread(end-position) {
			file.Uncache(max(position-uncacheOverlap, 0), end)
		}
		return err
	})
	if err == nil && !l.isNamed(s) {
		err = l.syncNames()
	}
	if err == nil {
		l.markSynced(s, synced)
	}
	return err
}

// isUnread reports whether a write of this size should leave the page cache. Events that nobody
// reads would push out those that somebody does, and fresh pages cost more CPU than all else in a
// large write. A leader keeps small ones for a reader that may come.
func (l *Log) isUnread(size int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hints == nil && (!l.leading || size >= copyBytes)
}

func (l *Log) isNamed(s *segment) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.named
}

// syncNames keeps a crash from keeping a new segment's bytes but losing its name.
func (l *Log) syncNames() error {
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	l.mu.Lock()
	folderNamed := slices.ContainsFunc(l.segments, func(other *segment) bool { return other.named })
	l.mu.Unlock()
	if folderNamed {
		return nil
	}
	return l.fs.SyncDir(filepath.Dir(l.dir))
}

func (l *Log) markSynced(s *segment, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.named = true
	s.markWritten(end)
}
