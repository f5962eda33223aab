package segment

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
)

// slotsPerWrite keeps SyncStaged from opening the index for every batch.
const slotsPerWrite = 256

// The kernel keeps a run of pages that a range only partly covers, so the next range reaches back over it.
const uncacheOverlap = 2 << 20

// gatherers join small chunks into one write. Large ones pass through uncopied.
var gatherers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, largestChunk) }}

// Sync makes every committed batch durable in its file.
func (l *Log) Sync() error {
	return l.sync(func(s *segment) int64 {
		if s.End.Position == headerSize {
			return 0
		}
		return s.End.Position
	}, 1)
}

// SyncStaged makes the staged batches durable too, past the committed end. The
// owner neither stages nor truncates meanwhile.
func (l *Log) SyncStaged() error {
	return l.sync(func(s *segment) int64 { return s.staged }, slotsPerWrite)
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

func (l *Log) sync(limit func(*segment) int64, leastSlots int) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	segments := l.unwritten()
	l.mu.Unlock()
	for _, s := range segments {
		if err := l.syncSegment(s, limit, leastSlots); err != nil {
			return fmt.Errorf("write segment %s: %w", s.dataFile(), err)
		}
	}
	return nil
}

func (l *Log) syncSegment(s *segment, limit func(*segment) int64, leastSlots int) error {
	var parts [][]byte
	l.mu.Lock()
	from, to, named := s.written, limit(s), s.named
	s.buffered(from, to, func(part []byte) { parts = append(parts, part) })
	firstSlot, slots := s.indexed, s.slots
	removed := l.removed
	l.mu.Unlock()
	if removed {
		return nil
	}

	if len(parts) > 0 {
		if err := l.writeParts(s, from, parts, named); err != nil {
			return err
		}
		l.mu.Lock()
		s.named = true
		s.markWritten(to)
		l.mu.Unlock()
	}
	if len(slots) >= leastSlots {
		if err := l.writeSlots(s, firstSlot, slots); err != nil {
			return err
		}
		l.mu.Lock()
		s.indexed += int64(len(slots))
		s.slots = append([]Point(nil), s.slots[len(slots):]...)
		l.mu.Unlock()
	}
	return nil
}

func (l *Log) writeParts(s *segment, position int64, parts [][]byte, named bool) error {
	if !named {
		if err := l.fs.MkdirAll(l.dir); err != nil {
			return err
		}
	}
	file, err := l.fs.OpenWrite(s.dataFile())
	if err != nil {
		return err
	}
	w := gatherers.Get().(*bufio.Writer)
	defer gatherers.Put(w)
	w.Reset(io.NewOffsetWriter(file, position))
	end := position
	for _, part := range parts {
		_, _ = w.Write(part) // Flush reports the first error.
		end += int64(len(part))
	}
	if err = w.Flush(); err == nil {
		err = file.Sync()
	}
	l.mu.Lock()
	unread := !l.leading && l.hints == nil
	l.mu.Unlock()
	if err == nil && unread {
		// A copy that nobody reads would push the leaders' events out of the page
		// cache, and fresh pages cost more CPU than all else in a write.
		file.Uncache(max(position-uncacheOverlap, 0), end)
	}
	if err = errors.Join(err, file.Close()); err != nil || named {
		return err
	}
	// A crash could otherwise keep the new segment's bytes but lose its name.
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
