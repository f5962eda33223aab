// Package segment stores one replica's batches in files, and finds them again
// by offset, by time and by their number in the log.
//
// A batch is first staged, which fixes its place, and later committed or
// truncated. Readers see committed batches only. Nothing is durable until Sync
// or SyncStaged returns; until then the journal stands in for it. A State taken
// before Sync describes files that survive a crash after it, and bytes past
// the lengths in it count for nothing.
//
// One goroutine, the owner, stages, commits and truncates; none of that touches
// a file. Every other method may run on any goroutine. No file stays open
// between calls.
package segment

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

// State is what a checkpoint keeps of a log.
type State struct {
	// Readers see the offsets in [Start, End).
	Start, End record.Offset
	// Batches counts every batch ever committed.
	Batches  uint64
	Cleaning Cleaning
	Segments []Info
}

// Rolling says when a batch starts a new segment.
type Rolling struct {
	Bytes int64
	Age   time.Duration
}

// Placement says how a staged batch reaches its file. The journal records it.
type Placement uint8

const (
	// Roll puts the batch first in a new segment.
	Roll Placement = 1 << iota
	// InPlace leaves the bytes with the caller until SyncStaged has returned.
	InPlace
)

type stagedBatch struct {
	index    uint64
	segment  *segment
	position int64
}

// Log is one replica's segments.
type Log struct {
	fs    vfs.FS
	dir   string
	owner uint64

	epochAt atomic.Pointer[func(record.Offset) record.Epoch]

	// writing orders changes to files. It is taken before mu, and held across I/O.
	writing sync.Mutex

	mu         sync.Mutex
	start, end record.Offset
	batches    uint64
	segments   []*segment
	staged     []stagedBatch
	rolling    Rolling
	cleaning   Cleaning
	rewrite    *rewrite
	hints      *hints
	leading    bool
	truncated  bool
	removed    bool
}

// Open returns the log that state describes, without touching its files.
func Open(fs vfs.FS, dir string, owner uint64, state State) *Log {
	l := &Log{
		fs: fs, dir: dir, owner: owner,
		start: state.Start, end: state.End, batches: state.Batches, cleaning: state.Cleaning,
		rolling: Rolling{Bytes: 1 << 30, Age: 7 * 24 * time.Hour},
	}
	for _, info := range state.Segments {
		s, size := l.newSegment(info), info.End.Position
		s.staged, s.written, s.trusted, s.named = size, size, size, true
		s.indexed = slotCount(size)
		l.segments = append(l.segments, s)
	}
	return l
}

// State describes the committed batches.
func (l *Log) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := State{Start: l.start, End: l.end, Batches: l.batches, Cleaning: l.cleaning}
	for _, s := range l.committed() {
		state.Segments = append(state.Segments, s.Info)
	}
	return state
}

// committed returns the segments that hold a committed batch.
func (l *Log) committed() []*segment {
	n := len(l.segments)
	for n > 0 && l.segments[n-1].End.Position == headerSize {
		n--
	}
	return l.segments[:n]
}

// Bounds returns the first offset that can be read, and the one after the last.
func (l *Log) Bounds() (start, end record.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.start, l.end
}

// Bytes is the size of the committed segments.
func (l *Log) Bytes() (total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.committed() {
		total += s.End.Position
	}
	return total
}

// SetLeading says whether readers are to be expected.
func (l *Log) SetLeading(leading bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leading, l.hints = leading, nil
}

// Dir is the folder of the log's files.
func (l *Log) Dir() string { return l.dir }

// Rolling returns what SetRolling has set.
func (l *Log) Rolling() Rolling {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rolling
}

// SetRolling applies to the batches staged from now on.
func (l *Log) SetRolling(r Rolling) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rolling = r
}

// Stage places the batch of the Raft entry at index, and decides whether it rolls.
func (l *Log) Stage(index uint64, b record.Batch, how Placement, now time.Time) Placement {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.segments); n == 0 || l.isFull(l.segments[n-1], len(b), now) {
		how |= Roll
	}
	if s := l.place(index, b, how, now); how&InPlace != 0 {
		s.bufferBorrowed(b)
	} else {
		s.bufferCopy(b)
	}
	return how
}

// isFull reports whether a batch of this size must start a new segment.
func (l *Log) isFull(s *segment, size int, now time.Time) bool {
	return s.sealed || s.Generation > 0 ||
		s.staged+int64(size) > l.rolling.Bytes || now.UnixMilli()-s.Created >= l.rolling.Age.Milliseconds()
}

// Restage repeats a Stage that the journal recorded. Of a batch that went in
// place, it needs only the header.
func (l *Log) Restage(index uint64, b record.Batch, how Placement, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if how&Roll == 0 && len(l.segments) == 0 {
		return fmt.Errorf("entry %d continues a segment that %s does not have", index, l.dir)
	}
	last := l.place(index, b, how, now)
	if how&InPlace == 0 {
		last.bufferCopy(b)
		return nil
	}
	// The journal names a batch only after SyncStaged, which covers all before it.
	last.staged += int64(b.Size())
	for _, s := range l.unwritten() {
		s.markWritten(s.staged)
		s.trusted, s.named = s.staged, true
	}
	return nil
}

func (l *Log) place(index uint64, b record.Batch, how Placement, now time.Time) *segment {
	if how&Roll != 0 {
		info := Info{Base: b.BaseOffset(), FirstBatch: l.batches + uint64(len(l.staged)), Created: now.UnixMilli()}
		info.End = info.start()
		s := l.newSegment(info)
		s.indexed = 1
		s.bufferCopy(fileHeader(dataMagic, l.owner, s.Base))
		l.segments = append(l.segments, s)
	}
	s := l.segments[len(l.segments)-1]
	s.Updated = now.UnixMilli()
	l.staged = append(l.staged, stagedBatch{index, s, s.staged})
	return s
}

// Commit shows the oldest staged batch, whose header is b, to readers. It
// returns how many committed bytes of that segment wait for Sync.
func (l *Log) Commit(b record.Batch) (unwritten int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.staged[0]
	s := next.segment
	if next.position != s.End.Position || b.BaseOffset() < l.end {
		panic(fmt.Sprintf("segment: %s commits offset %d at byte %d, but ends with offset %d at byte %d",
			s.dataFile(), b.BaseOffset(), next.position, l.end, s.End.Position))
	}
	if len(l.staged) == 1 {
		l.staged = l.staged[:0]
	} else {
		l.staged = l.staged[1:]
	}
	s.extend(b)
	l.end, l.batches = s.End.Offset, s.End.Batch
	return max(s.End.Position-s.written, 0)
}

// Truncate forgets the staged batches from the Raft entry at index on, and
// reports whether there were any. Their bytes may be in a file, where the
// journal names them: the owner makes the truncation durable before SyncStaged.
func (l *Log) Truncate(index uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	keep := len(l.staged)
	for keep > 0 && l.staged[keep-1].index >= index {
		keep--
	}
	if keep == len(l.staged) {
		return false
	}
	first := l.staged[keep]
	segments := slices.Index(l.segments, first.segment)
	if first.position > headerSize {
		first.segment.cut(first.position)
		segments++
	}
	l.segments = slices.Clone(l.segments[:segments])
	l.staged = l.staged[:keep]
	l.truncated = true
	return true
}

// ReadStaged reads back the staged batch of the Raft entry at index.
func (l *Log) ReadStaged(index uint64, header record.Batch) (record.Batch, error) {
	l.mu.Lock()
	at := l.staged[slices.IndexFunc(l.staged, func(b stagedBatch) bool { return b.index == index })]
	l.mu.Unlock()
	r := reader{log: l, segment: at.segment}
	defer r.close()
	b := make(record.Batch, header.Size())
	err := r.readAt(b, at.position)
	if err == nil {
		err = b.Verify()
	}
	if err == nil && !slices.Equal(b[:len(header)], header) {
		err = fmt.Errorf("%w: its header differs from the journal's", record.ErrCorrupt)
	}
	if isDamage(err) {
		return nil, &DamageError{at.segment.dataFile(), at.position, header.BaseOffset(), header.NextOffset(), err}
	} else if err != nil {
		return nil, fmt.Errorf("read segment %s: %w", at.segment.dataFile(), err)
	}
	return b, nil
}
