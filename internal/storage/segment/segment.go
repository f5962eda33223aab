package segment

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path/filepath"

	"caudal/internal/record"
)

const (
	version = 1

	dataMagic, dataSuffix   = "CDLS", ".seg"
	indexMagic, indexSuffix = "CDLI", ".idx"

	// headerSize is where a segment's first batch starts.
	headerSize = 28
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Point is a boundary between two batches of a segment.
type Point struct {
	Position int64
	// Offset is above every offset before the point, and at most the first one after it.
	Offset record.Offset
	// Batch counts the batches of the whole log before the point.
	Batch uint64
	// Newest is the largest timestamp of the segment before the point.
	Newest int64
}

func (p Point) after(b record.Batch) Point {
	return Point{p.Position + int64(b.Size()), b.NextOffset(), p.Batch + 1, max(p.Newest, b.MaxTimestamp())}
}

// Info describes a segment's committed bytes. A checkpoint holds it, so that
// opening a log reads no file.
type Info struct {
	Base record.Offset
	// Generation is 0, or numbers the rewrite that made the segment.
	Generation uint64
	// After a rewrite, which leaves batches out, these no longer give a batch's number.
	FirstBatch uint64
	End        Point
	// Created and Updated are the node's clock, in Unix milliseconds.
	Created, Updated int64
	// Untimed means that some batch has no timestamp; Gaps that offsets are not dense.
	Untimed, Gaps bool
}

// FileName is the name of the segment's data file in its log's folder.
func (i Info) FileName() string {
	if i.Generation > 0 {
		return fmt.Sprintf("%020d.%d%s", i.Base, i.Generation, dataSuffix)
	}
	return fmt.Sprintf("%020d%s", i.Base, dataSuffix)
}

func (i Info) start() Point { return Point{headerSize, i.Base, i.FirstBatch, record.NoTimestamp} }

// segment is one data file and its index. Its log's mutex guards every field
// but Base, Generation, FirstBatch and stem, which never change.
type segment struct {
	Info
	stem string

	// staged is the end of the uncommitted batches.
	staged int64
	// Bytes below written are in the file, and synced. The rest are in chunks.
	written int64
	chunks  []chunk
	// named means that the file's name is durable.
	named bool
	// A rewrite seals its inputs against new batches, and then replaces them. Damage seals too.
	sealed, replaced bool

	// Slots below indexed are in the index file. The rest are in slots.
	indexed int64
	slots   []Point

	// This process wrote the bytes from trusted on. Older ones are verified before
	// they are served, and the stretches that passed are remembered.
	trusted  int64
	verified []stretch
}

func (l *Log) newSegment(info Info) *segment {
	name := info.FileName()
	return &segment{Info: info, stem: filepath.Join(l.dir, name[:len(name)-len(dataSuffix)])}
}

// extend moves the committed end past a batch.
func (s *segment) extend(b record.Batch) {
	s.Untimed = s.Untimed || b.MaxTimestamp() < 0
	s.Gaps = s.Gaps || b.BaseOffset() != s.End.Offset
	before := s.End
	s.End = before.after(b)
	s.slots = appendSlots(s.slots, before, s.End)
}

func (s *segment) dataFile() string  { return s.stem + dataSuffix }
func (s *segment) indexFile() string { return s.stem + indexSuffix }

// fileHeader ties a file to its place, so that one copied from elsewhere is noticed.
func fileHeader(magic string, owner uint64, base record.Offset) []byte {
	b := append(make([]byte, 0, headerSize), magic...)
	b = binary.BigEndian.AppendUint32(b, version)
	b = binary.BigEndian.AppendUint64(b, owner)
	b = binary.BigEndian.AppendUint64(b, uint64(base))
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}
