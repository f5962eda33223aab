package segment

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"caudal/internal/record"
)

// StartAfterAge returns where the log starts once the leading batches with
// timestamps before cutoff are gone. Segments created after settled are kept
// whatever their timestamps say.
func (l *Log) StartAfterAge(cutoff, settled int64) (record.Offset, error) {
	start, _ := l.Bounds()
	for _, s := range l.committedNow() {
		r := l.newReader(s)
		switch info := r.info; {
		case info.End.Offset <= start:
		case info.Created > settled, info.Untimed && max(info.Updated, info.End.Newest) >= cutoff:
			return start, nil
		case info.End.Newest < cutoff:
			start = info.End.Offset
		default:
			defer r.close()
			at, err := r.find(func(p Point) bool { return p.Newest >= cutoff })
			return max(start, at.Offset), err
		}
	}
	return start, nil
}

// StartKeeping returns the latest start that keeps at least this many bytes of batches.
func (l *Log) StartKeeping(bytes int64) (record.Offset, error) {
	start, _ := l.Bounds()
	for _, s := range slices.Backward(l.committedNow()) {
		r := l.newReader(s)
		position := r.info.End.Position - bytes
		if position >= headerSize {
			defer r.close()
			at, err := r.find(func(p Point) bool { return p.Position > position })
			return max(start, at.Offset), err
		}
		bytes = headerSize - position
	}
	return start, nil
}

// NewestTimestamp bounds the timestamps of the readable batches from above.
func (l *Log) NewestTimestamp() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	newest := record.NoTimestamp
	for _, s := range l.committed() {
		if s.End.Offset > l.start {
			newest = max(newest, s.End.Newest)
		}
	}
	return newest
}

// SetStart hides the offsets below start, which is at most the log's end. The owner calls it.
func (l *Log) SetStart(start record.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = max(l.start, min(start, l.end))
}

// CanDrop reports whether Drop would find a segment.
func (l *Log) CanDrop() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.droppable() > 0
}

func (l *Log) droppable() (n int) {
	for _, s := range l.committed() {
		if s.End.Offset > l.start || s.staged > s.End.Position {
			break
		}
		n++
	}
	return n
}

// Drop forgets the segments that lie wholly below the start, and returns how
// many batches of the log are gone in all. The owner calls it, and calls Tidy
// once a State without them is durable.
func (l *Log) Drop() (gone uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := l.droppable(); n > 0 {
		l.segments = slices.Clone(l.segments[n:])
	}
	if len(l.segments) == 0 {
		return l.batches
	}
	return l.segments[0].FirstBatch
}

// Tidy deletes the files of dropped and replaced segments, and what a crash left past the log's end.
func (l *Log) Tidy() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	names, err := l.fs.List(l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}

	l.mu.Lock()
	live := make(map[string]bool, len(l.segments))
	for _, s := range l.segments {
		live[s.stem] = true
	}
	if l.rewrite != nil {
		live[l.rewrite.output.stem] = true
	}
	end := l.newSegment(Info{Base: l.end}).stem
	var last segment
	if n := len(l.segments); n > 0 {
		last = *l.segments[n-1]
	}
	// The journal may still name bytes past the end until a truncation is durable.
	keepPastEnd := l.truncated
	l.mu.Unlock()

	for _, name := range names {
		path, suffix := filepath.Join(l.dir, name), filepath.Ext(name)
		stem := strings.TrimSuffix(path, suffix)
		switch {
		case suffix != dataSuffix && suffix != indexSuffix:
		case !live[stem] && (stem < end || !keepPastEnd):
			err = errors.Join(err, l.fs.RemoveAll(path))
		case path == last.dataFile() && !keepPastEnd:
			err = errors.Join(err, l.cutFile(path, last.written))
		case path == last.indexFile():
			err = errors.Join(err, l.cutFile(path, last.indexed*slotSize))
		}
	}
	return err
}

func (l *Log) cutFile(name string, length int64) error {
	file, err := l.fs.OpenWrite(name)
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err == nil && size > length {
		err = file.Truncate(length)
	}
	return errors.Join(err, file.Close())
}

// Close makes every later read fail and every later sync do nothing.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removed = true
	if w := l.rewrite; w != nil && w.cleaning != nil {
		w.adopted <- false
		l.rewrite = nil
	}
}

// Closed reports whether Close has been called.
func (l *Log) Closed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.removed
}

// Remove deletes the files of a closed log.
func (l *Log) Remove() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.fs.RemoveAll(l.dir)
}
