package segment

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

const (
	// A rewrite syncs as it goes, so that the journal never waits behind much of it.
	rewriteSyncBytes = 1 << 20
	// It gives way to new events when the disk has less than this to spare.
	rewriteSpareBytes = 64 << 20
)

var (
	// errReplaced ends a read of a segment that a rewrite has replaced. Read and the scans start again.
	errReplaced = fmt.Errorf("%w of a segment that has been compacted", ErrOutOfRange)
	// ErrChanged means that segments have grown or gone since they were listed.
	ErrChanged = errors.New("the segments have changed")
	errNoSpace = errors.New("the disk is too full to compact")
)

// Cleaning is how far compaction has come.
type Cleaning struct {
	// Offset ends the part of the log that has been compacted.
	Offset record.Offset
	// Due is the earliest delete horizon in that part, in Unix milliseconds, or 0.
	Due int64
	// Rewrites counts the segments that compaction has written.
	Rewrites uint64
}

// rewrite is a segment that is to replace others.
type rewrite struct {
	inputs []*segment
	output *segment
	// cleaning is set once the output is durable.
	cleaning *Cleaning
	adopted  chan bool
}

// Cleaning describes the segments that readers see.
func (l *Log) Cleaning() Cleaning {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cleaning
}

// SetCleaning is for a log that has copied its batches from another.
func (l *Log) SetCleaning(c Cleaning) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleaning = c
}

// Finished lists the leading segments that are synced and will take no more
// batches. It lists none while a rewrite waits to be adopted.
func (l *Log) Finished(now time.Time) (infos []Info) {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.committed()
	for i, s := range all {
		if l.rewrite != nil || !s.isStill() || i == len(all)-1 && !l.isFull(s, 0, now) {
			break
		}
		infos = append(infos, s.Info)
	}
	return infos
}

func (s *segment) isStill() bool { return s.staged == s.End.Position && s.written == s.End.Position }

// A Thinner returns what is to remain of a batch, or nil. Of the last one of a
// rewrite something must remain, since it carries the segment's end.
type Thinner func(b record.Batch, last bool) (record.Batch, error)

// Rewrite writes one segment to replace a run of Finished ones, and then asks
// how far that brings the cleaning. Nothing changes for readers until Adopt,
// whose outcome arrives on the channel. Only one goroutine may rewrite.
func (l *Log) Rewrite(inputs []Info, thin Thinner, progress func() Cleaning) (adopted <-chan bool, err error) {
	w, err := l.beginRewrite(inputs)
	if err != nil {
		return nil, err
	}
	if err := l.writeRewrite(w, thin); err != nil {
		l.mu.Lock()
		l.rewrite = nil
		l.mu.Unlock()
		return nil, errors.Join(err, l.removeFiles(w.output))
	}
	cleaning := progress()
	cleaning.Rewrites = w.output.Generation
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.cleaning = &cleaning; l.removed {
		return nil, ErrChanged
	}
	return w.adopted, nil
}

func (l *Log) beginRewrite(inputs []Info) (*rewrite, error) {
	// Tidy must not be between its look at the log and its deletions.
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	first := slices.IndexFunc(l.segments, func(s *segment) bool { return s.Base == inputs[0].Base })
	if first < 0 || first+len(inputs) > len(l.segments) || l.removed || l.rewrite != nil {
		return nil, ErrChanged
	}
	run := l.segments[first:][:len(inputs):len(inputs)]
	if !slices.EqualFunc(run, inputs, func(s *segment, info Info) bool { return s.Info == info && s.isStill() }) {
		return nil, ErrChanged
	}
	info := Info{Base: run[0].Base, Generation: l.cleaning.Rewrites + 1, FirstBatch: run[0].FirstBatch, Created: run[0].Created}
	info.End = info.start()
	for _, s := range run {
		s.sealed, info.Updated = true, max(info.Updated, s.Updated)
	}
	l.rewrite = &rewrite{inputs: run, output: l.newSegment(info), adopted: make(chan bool, 1)}
	return l.rewrite, nil
}

func (l *Log) removeFiles(s *segment) error {
	return errors.Join(l.fs.RemoveAll(s.dataFile()), l.fs.RemoveAll(s.indexFile()))
}

func (l *Log) writeRewrite(w *rewrite, thin Thinner) error {
	out := w.output
	// A crash may have left an earlier try under this name.
	if err := l.removeFiles(out); err != nil {
		return err
	}
	file, err := l.fs.OpenWrite(out.dataFile())
	if err != nil {
		return err
	}
	if err := errors.Join(l.copyThinned(w, file, thin), file.Close()); err != nil {
		return err
	}
	if len(out.slots) > 0 {
		if err := l.writeSlots(out, 1, out.slots); err != nil {
			return err
		}
	}
	size := out.End.Position
	out.staged, out.written, out.named, out.indexed, out.slots = size, size, true, slotCount(size), nil
	return l.fs.SyncDir(l.dir)
}

func (l *Log) copyThinned(w *rewrite, file vfs.File, thin Thinner) (err error) {
	out, end := w.output, w.inputs[len(w.inputs)-1].End.Offset
	buffer := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), copyBytes)
	_, _ = buffer.Write(fileHeader(dataMagic, l.owner, out.Base)) // Flush reports the first error.
	sync := func() error {
		if free, err := l.fs.FreeBytes(l.dir); err != nil || free < rewriteSpareBytes {
			return errors.Join(errNoSpace, err)
		}
		if err := buffer.Flush(); err != nil {
			return err
		}
		out.written = out.End.Position
		return file.Sync()
	}
	copyBatch := func(b record.Batch, readErr error) bool {
		if err = readErr; err == nil {
			b, err = thin(b, b.NextOffset() == end)
		}
		if err == nil && b != nil {
			_, _ = buffer.Write(b)
			if out.extend(b); out.End.Position-out.written >= rewriteSyncBytes {
				err = sync()
			}
		}
		return err == nil
	}
	// What has been trimmed is not read, so that trimming gets compaction past damage.
	start, _ := l.Bounds()
	for _, s := range w.inputs {
		if !l.newReader(s).scan(func(p Point) bool { return p.Offset > min(start, end-1) }, copyBatch) {
			return err
		}
	}
	if out.End.Offset != end {
		panic(fmt.Sprintf("segment: %s ends at offset %d, not %d", out.dataFile(), out.End.Offset, end))
	}
	return sync()
}

// CanAdopt reports whether Adopt would find a rewrite.
func (l *Log) CanAdopt() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rewrite != nil && l.rewrite.cleaning != nil
}

// Adopt puts a finished rewrite in place of its inputs, unless Drop has taken
// one. It returns how many batches of the log can no longer be found by their
// number. The owner calls it, and calls Tidy once a State after it is durable.
func (l *Log) Adopt() (gone uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.rewrite
	if w == nil || w.cleaning == nil {
		return 0
	}
	l.rewrite = nil
	first := slices.Index(l.segments, w.inputs[0])
	if w.adopted <- first >= 0; first < 0 {
		return 0
	}
	for _, s := range w.inputs {
		s.replaced, gone = true, s.End.Batch
	}
	l.segments = slices.Concat(l.segments[:first], []*segment{w.output}, l.segments[first+len(w.inputs):])
	l.cleaning = *w.cleaning
	return gone
}
