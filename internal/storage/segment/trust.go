package segment

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

// maxStretches bounds what a segment remembers. Each reader that is on its way through it needs one.
const maxStretches = 16

// DamageError means that stored bytes are not what was written.
type DamageError struct {
	File     string
	Position int64
	// Offset is the first offset that cannot be read, and Resume the next at which a reader may succeed.
	Offset, Resume record.Offset
	Err            error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("segment %s is damaged at byte %d, offset %d, which hides the offsets %d to %d: %v",
		e.File, e.Position, e.Offset, e.Offset, e.Resume-1, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }

// isLoss reports an error of a file that is short or missing.
func isLoss(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fs.ErrNotExist)
}

// isDamage includes a sector that the disk cannot read.
func isDamage(err error) bool {
	return isLoss(err) || errors.Is(err, record.ErrCorrupt) || errors.Is(err, syscall.EIO)
}

// stretch is a run of bytes that have been verified.
type stretch struct{ from, to int64 }

// isVerified reports whether the bytes in [from, to) may be served unread.
func (s *segment) isVerified(from, to int64) bool {
	if from >= s.trusted {
		return true
	}
	return slices.ContainsFunc(s.verified, func(v stretch) bool { return from >= v.from && min(to, s.trusted) <= v.to })
}

func (s *segment) markVerified(from, to int64) {
	if from >= s.trusted {
		return
	}
	s.verified = slices.DeleteFunc(s.verified, func(v stretch) bool {
		touches := from <= v.to && to >= v.from
		if touches {
			from, to = min(from, v.from), max(to, v.to)
		}
		return touches
	})
	if len(s.verified) == maxStretches {
		shortest := slices.MinFunc(s.verified, func(a, b stretch) int { return cmp.Compare(a.to-a.from, b.to-b.from) })
		s.verified = slices.DeleteFunc(s.verified, func(v stretch) bool { return v == shortest })
	}
	s.verified = append(s.verified, stretch{from, to})
}

// distrust has all of a file verified again before it is served. New batches go to another one,
// where the damage cannot hide them.
func (l *Log) distrust(s *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.trusted, s.verified, s.sealed = s.written, nil, true
}

// damage describes what is wrong with the batch at a point.
func (r *reader) damage(at Point, err error) error {
	r.log.distrust(r.segment)
	found := &DamageError{r.segment.dataFile(), at.Position, at.Offset, r.info.End.Offset, err}
	// Nothing in a batch can be believed that fails its checksum, so only the index tells where another starts.
	for k := slotCount(at.Position + 1); k < slotCount(r.info.End.Position) && !isLoss(err); k++ {
		next, _, err := r.storedSlot(k)
		if err != nil {
			break
		} else if next.Position > at.Position {
			found.Resume = next.Offset
			break
		}
	}
	return found
}

// checkFileHeader takes a whole header of a later version for no damage, which a cluster would mend by deleting the file.
func (r *reader) checkFileHeader(found []byte) error {
	const versionAt, sumAt = len(dataMagic), headerSize - crc32.Size
	stated := binary.BigEndian.Uint32(found[versionAt:])
	switch {
	case bytes.Equal(found, fileHeader(dataMagic, r.log.owner, r.info.Base)):
		return nil
	case stated > version && binary.BigEndian.Uint32(found[sumAt:]) == crc32.Checksum(found[:sumAt], castagnoli):
		return fmt.Errorf("it has format version %d, and this release reads version %d", stated, version)
	}
	return fmt.Errorf("%w: the file's header is not this segment's", record.ErrCorrupt)
}

// CheckEpochsWith gives the log a way to know the leader epoch of an offset, or record.NoEpoch.
// A batch's checksum leaves its epoch out.
func (l *Log) CheckEpochsWith(epochAt func(record.Offset) record.Epoch) { l.epochAt.Store(&epochAt) }

func (l *Log) checkEpoch(b record.Batch) error {
	if epochAt := l.epochAt.Load(); epochAt != nil {
		if want := (*epochAt)(b.NextOffset() - 1); want != record.NoEpoch && want != b.LeaderEpoch() {
			return fmt.Errorf("%w: it states leader epoch %d, and was written in %d", record.ErrCorrupt, b.LeaderEpoch(), want)
		}
	}
	return nil
}

// openToAppend goes on after a file or its folder has been lost. Failing would stop every other partition's writes too.
func (l *Log) openToAppend(s *segment, position int64) (vfs.File, error) {
	file, err := l.fs.OpenWrite(s.dataFile())
	if errors.Is(err, fs.ErrNotExist) {
		logs := filepath.Dir(l.dir)
		if err = errors.Join(l.fs.MkdirAll(l.dir), l.fs.SyncDir(logs), l.fs.SyncDir(filepath.Dir(logs))); err == nil {
			file, err = l.fs.OpenWrite(s.dataFile())
		}
	}
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	if err == nil && size < position {
		l.distrust(s)
		err = l.fs.SyncDir(l.dir) // The file may be a new one.
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
