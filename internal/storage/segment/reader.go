package segment

import (
	"errors"
	"fmt"

	"caudal/internal/memory"
	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

// A reader reads ahead, since the next header is often near. It reads further
// when it needs whole batches.
const (
	headerWindow = 8 << 10
	batchWindow  = 128 << 10
)

// offsetBytes is the size of the offset that starts a batch.
const offsetBytes = 8

// reader walks one segment as it was when the reader was made. It opens files
// only when memory does not hold the answer.
type reader struct {
	log     *Log
	segment *segment
	info    Info
	// cold reads pass the page cache by.
	cold bool

	data, index vfs.File
	window      []byte
	windowAt    int64
}

func (l *Log) newReader(s *segment) *reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &reader{log: l, segment: s, info: s.Info}
}

func (r *reader) close() {
	// Nothing was written, so a failed close loses nothing.
	if r.data != nil {
		_ = r.data.Close()
	}
	if r.index != nil {
		_ = r.index.Close()
	}
	memory.Put(r.window)
}

func (r *reader) openData() (err error) {
	if r.data == nil && r.cold {
		r.data, err = vfs.OpenCold(r.log.fs, r.segment.dataFile())
	} else if r.data == nil {
		r.data, err = r.log.fs.Open(r.segment.dataFile())
	}
	return err
}

// readAt fills dst from the file and, past its end, from the chunks.
func (r *reader) readAt(dst []byte, position int64) error {
	s := r.segment
	r.log.mu.Lock()
	inFile := min(max(s.written-position, 0), int64(len(dst)))
	rest := dst[inFile:]
	s.buffered(position+inFile, position+int64(len(dst)), func(part []byte) { rest = rest[copy(rest, part):] })
	r.log.mu.Unlock()
	if inFile == 0 {
		return nil
	}
	if err := r.openData(); err != nil {
		return err
	}
	if n, err := r.data.ReadAt(dst[:inFile], position); int64(n) < inFile {
		// Reading ahead may pass the end of a file that was cut short.
		return &shortRead{n, err}
	}
	return nil
}

type shortRead struct {
	n   int
	err error
}

func (e *shortRead) Error() string { return "the file ends early: " + e.err.Error() }
func (e *shortRead) Unwrap() error { return e.err }

// view lends n committed bytes until its next call.
func (r *reader) view(position int64, n, ahead int) ([]byte, error) {
	if position < r.windowAt || position+int64(n) > r.windowAt+int64(len(r.window)) {
		if r.cold {
			ahead = coldWindow
		}
		size := int(min(int64(max(n, ahead)), r.info.End.Position-position))
		kept := r.moveWindow(position, size)
		var short *shortRead
		if err := r.readAt(r.window[kept:], position+int64(kept)); errors.As(err, &short) && kept+short.n >= n {
			r.window = r.window[:kept+short.n]
		} else if err != nil {
			r.window = r.window[:0]
			return nil, err
		}
	}
	return r.window[position-r.windowAt:][:n], nil
}

// moveWindow returns how many of the new window's first bytes the old one had.
func (r *reader) moveWindow(position int64, size int) (kept int) {
	old, skip := r.window, position-r.windowAt
	if size > cap(old) {
		defer memory.Put(old)
		r.window = memory.Get(size)
	}
	r.window, r.windowAt = r.window[:size], position
	if skip >= 0 && skip < int64(len(old)) {
		kept = copy(r.window, old[skip:])
	}
	return kept
}

// step returns the point after the batch at a point, and lends that batch's
// header. A batch that an earlier process wrote is verified first.
func (r *reader) step(at Point) (Point, record.Batch, error) {
	header, err := r.header(at)
	if err != nil {
		return at, nil, r.explain(at, err)
	}
	next := at.after(header)
	if !r.isVerified(at.Position, next.Position) {
		if header, err = r.batch(at, next); err != nil {
			return at, nil, err
		}
	}
	return next, header, nil
}

func (r *reader) isVerified(from, to int64) bool {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.segment.isVerified(from, to)
}

// header checks what the batch's own checksum does not cover: its length and offset.
func (r *reader) header(at Point) (record.Batch, error) {
	room := r.info.End.Position - at.Position
	if room < record.HeaderSize {
		return nil, fmt.Errorf("%w: %d bytes are left for it", record.ErrCorrupt, room)
	}
	if at.Position == headerSize && !r.isVerified(at.Position, at.Position+1) {
		if found, err := r.view(0, headerSize, headerWindow); err != nil {
			return nil, err
		} else if err := r.checkFileHeader(found); err != nil {
			return nil, err
		}
	}
	data, err := r.view(at.Position, record.HeaderSize, headerWindow)
	if err != nil {
		return nil, err
	}
	b := record.Batch(data)
	if b.Size() < record.HeaderSize || int64(b.Size()) > room {
		return nil, fmt.Errorf("%w: it states %d bytes, and %d are left", record.ErrCorrupt, b.Size(), room)
	}
	last := int64(b.Size()) == room
	if b.BaseOffset() < at.Offset || b.NextOffset() > r.info.End.Offset || (b.BaseOffset() > at.Offset && !r.info.Gaps) ||
		last && b.NextOffset() != r.info.End.Offset {
		return nil, fmt.Errorf("%w: it states offsets %d to %d", record.ErrCorrupt, b.BaseOffset(), b.NextOffset()-1)
	}
	return b, nil
}

// batch lends the whole batch between two points, verified.
func (r *reader) batch(at, next Point) (record.Batch, error) {
	size := int(next.Position - at.Position)
	if r.info.Gaps && next.Position+offsetBytes <= r.info.End.Position {
		// Gaps leave a damaged offset room to grow, which only the next batch shows. If that is lost, it will tell.
		both, err := r.view(at.Position, size+offsetBytes, batchWindow)
		if err == nil && record.Batch(both[size:]).BaseOffset() < next.Offset {
			return nil, r.explain(at, fmt.Errorf("%w: its offsets overlap those of the next one", record.ErrCorrupt))
		}
	}
	b, err := r.view(at.Position, size, batchWindow)
	if err == nil {
		err = record.Batch(b).Verify()
	}
	if err == nil {
		err = r.log.checkEpoch(b)
	}
	if err != nil {
		return nil, r.explain(at, err)
	}
	r.log.mu.Lock()
	r.segment.markVerified(at.Position, next.Position)
	r.log.mu.Unlock()
	return b, nil
}

// explain tells damage from a read that lost a race with a deletion, and from a failing disk.
func (r *reader) explain(at Point, err error) error {
	r.log.mu.Lock()
	deleted, replaced := r.log.removed || r.log.start >= r.info.End.Offset, r.segment.replaced
	r.log.mu.Unlock()
	switch {
	case deleted:
		return ErrOutOfRange
	case replaced:
		return errReplaced
	case isDamage(err):
		return r.damage(at, err)
	}
	return fmt.Errorf("read segment %s: %w", r.segment.dataFile(), err)
}

// find returns the start of the first batch whose end is past what the caller
// looks for, or the segment's end.
func (r *reader) find(past func(Point) bool) (Point, error) {
	at, err := r.seek(past)
	if err != nil {
		return at, err
	}
	return r.walk(at, past)
}

// walk is find from a known point. With an error, it returns how far it came.
func (r *reader) walk(at Point, past func(Point) bool) (Point, error) {
	for at.Position < r.info.End.Position {
		next, _, err := r.step(at)
		if err != nil || past(next) {
			return at, err
		}
		at = next
	}
	return at, nil
}
