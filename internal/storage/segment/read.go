package segment

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"sort"

	"caudal/internal/memory"
	"caudal/internal/record"
)

// ErrOutOfRange means that an offset lies before the log's start or after its end.
var ErrOutOfRange = errors.New("offset out of range")

// hints remember where recent reads ended, which is where the next ones start.
type hints struct {
	segments [8]*segment
	points   [8]Point
	oldest   int
}

func (l *Log) hint(s *segment, offset record.Offset) (Point, bool) {
	if l.hints != nil {
		for i, p := range l.hints.points {
			if p.Offset == offset && p.Position != 0 && l.hints.segments[i] == s {
				return p, true
			}
		}
	}
	return Point{}, false
}

func (l *Log) remember(s *segment, p Point) {
	if _, known := l.hint(s, p.Offset); known {
		return
	}
	if l.hints == nil {
		l.hints = new(hints)
	}
	h := l.hints
	h.segments[h.oldest], h.points[h.oldest] = s, p
	h.oldest = (h.oldest + 1) % len(h.points)
}

// holding returns the first committed segment that ends after offset, or nil.
func (l *Log) holding(offset record.Offset) *segment {
	segments := l.committed()
	if i := sort.Search(len(segments), func(i int) bool { return segments[i].End.Offset > offset }); i < len(segments) {
		return segments[i]
	}
	return nil
}

// Read returns whole batches of one segment, from the batch that holds offset
// from, up to maxBytes. With atLeastOne, the first batch may exceed that. A
// read stops short of damage, and fails when it starts there.
func (l *Log) Read(from record.Offset, maxBytes int, atLeastOne bool) (Span, error) {
	return l.ReadBefore(from, math.MaxInt64, maxBytes, atLeastOne)
}

// ReadBefore is Read that leaves out the batches which end after offset before.
func (l *Log) ReadBefore(from, before record.Offset, maxBytes int, atLeastOne bool) (Span, error) {
	var emptied Span
	for {
		switch span, err := l.read(from, before, maxBytes, atLeastOne); {
		case errors.Is(err, errReplaced):
		case span.Len() == record.HeaderSize:
			// Some clients never get past an emptied batch that comes alone, so it does only if nothing follows.
			emptied, from = span, span.end
		case span.Len() == 0 && emptied.Len() > 0:
			return emptied, nil
		default:
			return span, err
		}
	}
}

func (l *Log) read(from, before record.Offset, maxBytes int, atLeastOne bool) (Span, error) {
	l.mu.Lock()
	if from < l.start || from > l.end || l.removed {
		l.mu.Unlock()
		return Span{}, ErrOutOfRange
	}
	s := l.holding(from)
	if s == nil || from >= before || (maxBytes <= 0 && !atLeastOne) {
		if all := l.committed(); s == nil && len(all) > 0 {
			l.remember(all[len(all)-1], all[len(all)-1].End)
		}
		l.mu.Unlock()
		return Span{}, nil
	}
	start, hinted := l.hint(s, from)
	if hinted && s.End.Offset <= before && s.End.Position-start.Position <= int64(maxBytes) && s.isVerified(start.Position, s.End.Position) {
		// A reader that keeps up costs no look at the bytes.
		l.remember(s, s.End)
		span := Span{l, s, start.Position, s.End.Position, s.End.Offset}
		l.mu.Unlock()
		return span, nil
	}
	l.mu.Unlock()

	r := l.newReader(s)
	defer r.close()
	var err error
	if !hinted {
		if start, err = r.find(func(p Point) bool { return p.Offset > from }); err != nil {
			return Span{}, err
		}
	}
	end, err := r.endOfRead(start, int64(maxBytes))
	if end == start && err == nil && atLeastOne {
		end, _, err = r.step(start)
	}
	if end.Offset > before {
		end, err = r.find(func(p Point) bool { return p.Offset > before })
	}
	if end.Position <= start.Position {
		return Span{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remember(s, end)
	return Span{l, s, start.Position, end.Position, end.Offset}, nil
}

// EndBefore returns an offset, at most the given one, below which lies every batch before the one that holds it.
func (l *Log) EndBefore(offset record.Offset) (record.Offset, error) {
	l.mu.Lock()
	s := l.holding(offset)
	l.mu.Unlock()
	if s == nil {
		return offset, nil
	}
	r := l.newReader(s)
	defer r.close()
	at, err := r.find(func(p Point) bool { return p.Offset > offset })
	if errors.Is(err, errReplaced) {
		return l.EndBefore(offset)
	}
	return min(at.Offset, offset), err
}

// endOfRead returns the last boundary within maxBytes of start.
func (r *reader) endOfRead(start Point, maxBytes int64) (Point, error) {
	limit := start.Position + min(maxBytes, r.info.End.Position-start.Position)
	at := start
	if r.isVerified(start.Position, limit) {
		if limit == r.info.End.Position {
			return r.info.End, nil
		}
		// The walk is only slower without the slot.
		if near, err := r.slot(limit / slotSpan); err == nil && near.Position > start.Position {
			at = near
		}
	}
	return r.walk(at, func(p Point) bool { return p.Position > limit })
}

// Scan lends each verified batch, from the one that holds offset from to the log's end.
func (l *Log) Scan(from record.Offset) iter.Seq2[record.Batch, error] {
	return func(yield func(record.Batch, error) bool) {
		if start, end := l.Bounds(); from < start || from > end {
			yield(nil, ErrOutOfRange)
			return
		}
		l.ScanKept(from)(yield)
	}
}

// ScanKept is Scan that also reaches the offsets below the start, as far as Drop has left them.
func (l *Log) ScanKept(from record.Offset) iter.Seq2[record.Batch, error] {
	return func(yield func(record.Batch, error) bool) {
		l.scan(func(p Point) bool { return p.Offset > from }, yield)
	}
}

// ScanBatches is Scan from the batch that has this many before it in the log.
func (l *Log) ScanBatches(skip uint64) iter.Seq2[record.Batch, error] {
	return func(yield func(record.Batch, error) bool) {
		l.scan(func(p Point) bool { return p.Batch > skip }, yield)
	}
}

// ScanSince is Scan from the log's start that passes over batches with no timestamp at or after since.
func (l *Log) ScanSince(since int64) iter.Seq2[record.Batch, error] {
	return func(yield func(record.Batch, error) bool) {
		start, _ := l.Bounds()
		l.scan(func(p Point) bool { return p.Offset > start && p.Newest >= since }, func(b record.Batch, err error) bool {
			return (err == nil && b.MaxTimestamp() < since) || yield(b, err)
		})
	}
}

// scan yields, from each segment, the batches whose end is past what the caller looks for.
func (l *Log) scan(past func(Point) bool, yield func(record.Batch, error) bool) {
	l.scanWith(l.newReader, past, yield)
}

func (l *Log) scanWith(open func(*segment) *reader, past func(Point) bool, yield func(record.Batch, error) bool) {
	var lent record.Offset
	for again := true; again; {
		again = false
		lend := func(b record.Batch, err error) bool {
			if again = errors.Is(err, errReplaced); err == nil {
				lent = b.NextOffset()
			}
			return !again && yield(b, err)
		}
		for _, s := range l.committedNow() {
			if !open(s).scan(func(p Point) bool { return p.Offset > lent && past(p) }, lend) {
				break
			}
		}
	}
}

// committedNow may be used without the mutex: the slice's elements are never overwritten.
func (l *Log) committedNow() []*segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.committed()
}

func (r *reader) scan(past func(Point) bool, yield func(record.Batch, error) bool) bool {
	defer r.close()
	if !past(r.info.End) {
		return true
	}
	at, err := r.find(past)
	for err == nil && at.Position < r.info.End.Position {
		var b record.Batch
		if b, err = r.header(at); err != nil {
			err = r.explain(at, err)
			break
		}
		next := at.after(b)
		if b, err = r.batch(at, next); err == nil && !yield(b, nil) {
			return false
		}
		at = next
	}
	if err != nil {
		yield(nil, err)
	}
	return err == nil
}

// ErrGone means that a Span's file has been compacted or deleted since. A new Read tells what is there now.
var ErrGone = errors.New("the segment has gone since it was read")

// Span is a run of committed batches. It holds no memory and no file, so
// reading it may fail with ErrGone.
type Span struct {
	log      *Log
	segment  *segment
	from, to int64
	end      record.Offset
}

// End is the offset after the span's last batch.
func (s Span) End() record.Offset { return s.end }

// Len is the span's size in bytes.
func (s Span) Len() int { return int(s.to - s.from) }

// Fill copies len(dst) bytes of the span, starting skip bytes into it.
func (s Span) Fill(dst []byte, skip int) error {
	if skip < 0 || skip+len(dst) > s.Len() {
		panic(fmt.Sprintf("segment: %d bytes at %d are outside a span of %d", len(dst), skip, s.Len()))
	}
	if len(dst) == 0 {
		return nil
	}
	r := reader{log: s.log, segment: s.segment}
	defer r.close()
	return s.explain(r.readAt(dst, s.from+int64(skip)))
}

func (s Span) explain(err error) error {
	if err == nil {
		return nil
	}
	s.log.mu.Lock()
	gone := s.segment.replaced || s.log.removed || s.log.start >= s.segment.End.Offset
	s.log.mu.Unlock()
	if gone {
		return ErrGone
	}
	if isDamage(err) {
		s.log.distrust(s.segment) // The next Read finds the place, and names it.
	}
	return err
}

// CopyTo writes the span to w. A socket gets what is in the file by sendfile.
func (s Span) CopyTo(w io.Writer) error {
	if s.Len() == 0 {
		return nil
	}
	r := reader{log: s.log, segment: s.segment}
	defer r.close()
	s.log.mu.Lock()
	at := min(max(s.segment.written, s.from), s.to)
	s.log.mu.Unlock()
	if at > s.from {
		if err := r.openData(); err != nil {
			return s.explain(err)
		}
		if err := r.data.CopyTo(w, s.from, at-s.from); isDamage(err) {
			return s.explain(err)
		} else if err != nil || at == s.to {
			return err
		}
	}
	buf := memory.Get(int(min(s.to-at, copyBytes)))
	defer memory.Put(buf)
	for at < s.to {
		part := buf[:min(s.to-at, int64(len(buf)))]
		if err := r.readAt(part, at); err != nil {
			return s.explain(err)
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
		at += int64(len(part))
	}
	return nil
}
