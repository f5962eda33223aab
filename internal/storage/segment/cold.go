package segment

import (
	"errors"
	"iter"

	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

// coldWindow makes up for the kernel's reading ahead. With the blocks around it, it fits a buffer of 256 KiB.
// The scrub's steps each leave up to that much unused.
const coldWindow = 256<<10 - 3*vfs.BlockSize

// ScanCold is ScanKept that reads the disk itself, and leaves the page cache as it is.
func (l *Log) ScanCold(from record.Offset) iter.Seq2[record.Batch, error] {
	return func(yield func(record.Batch, error) bool) {
		l.scanWith(l.newColdReader, func(p Point) bool { return p.Offset > from }, yield)
	}
}

func (l *Log) newColdReader(s *segment) *reader {
	r := l.newReader(s)
	r.cold = true
	return r
}

// Survey reads the first and the last bytes of each file, which finds those that are missing, short or another's.
// It returns the first error.
func (l *Log) Survey() (first error) {
	for _, s := range l.committedNow() {
		if err := l.newColdReader(s).survey(); first == nil && !errors.Is(err, ErrOutOfRange) {
			first = err
		}
	}
	return first
}

func (r *reader) survey() error {
	defer r.close()
	header := make([]byte, headerSize)
	err := r.readAt(header, 0)
	if err == nil {
		err = r.checkFileHeader(header)
	}
	if err != nil {
		return r.explain(r.info.start(), err)
	}
	r.log.mu.Lock()
	written := r.segment.written
	r.log.mu.Unlock()
	if r.data == nil {
		return nil
	}
	size, err := r.data.Size()
	if err != nil || size >= min(written, r.info.End.Position) {
		return err
	}
	r.log.distrust(r.segment)
	_, err = r.find(func(p Point) bool { return p.Position > size })
	return err
}
