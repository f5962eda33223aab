package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/record"
	"caudal/internal/storage/journal"
	"caudal/internal/storage/segment"
)

// FormatVersion is the version of a data folder, which its checkpoint states.
const FormatVersion = 1

const (
	checkpointMagic = "CDLC"
	prefixSize      = len(checkpointMagic) + 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeCheckpoint(seed journal.Seed, position journal.Position, logs [][]byte) []byte {
	b := binary.BigEndian.AppendUint32([]byte(checkpointMagic), FormatVersion)
	b = append(b, seed[:]...)
	b = appendNumbers(b, position.Generation, uint64(position.Offset), position.Number, uint64(len(logs)))
	size := crc32.Size
	for _, l := range logs {
		size += len(l)
	}
	b = slices.Grow(b, size)
	for _, l := range logs {
		b = append(b, l...)
	}
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func isWholeCheckpoint(b []byte) bool {
	end := len(b) - crc32.Size
	return end >= prefixSize && string(b[:len(checkpointMagic)]) == checkpointMagic &&
		binary.BigEndian.Uint32(b[end:]) == crc32.Checksum(b[:end], castagnoli)
}

// decodeCheckpoint fills the store with the logs of a whole checkpoint, and returns where replay starts.
func (s *Store) decodeCheckpoint(b []byte) (position journal.Position, err error) {
	if version := binary.BigEndian.Uint32(b[len(checkpointMagic):]); version != FormatVersion {
		return position, fmt.Errorf("it has format version %d, and this release reads version %d", version, FormatVersion)
	}
	r := &kbin.Reader{Src: b[prefixSize : len(b)-crc32.Size]}
	copy(s.seed[:], r.Span(len(s.seed)))
	position = journal.Position{Generation: readNumber(r), Offset: r.Varlong(), Number: readNumber(r)}
	for n := r.Varlong(); n > 0 && r.Ok() && err == nil; n-- {
		err = s.decodeLog(r)
	}
	if err == nil && len(r.Src) > 0 {
		err = fmt.Errorf("it has %d bytes after its last log", len(r.Src))
	}
	return position, errors.Join(err, r.Complete())
}

func (l *Log) encode(state []byte) []byte {
	b := appendMembers(appendNumbers(nil, uint64(l.id), l.group), l.members)
	b = appendSegments(appendNumbers(b, l.folder), l.segments.State())
	b = appendNumbers(b, l.hard.Term, l.hard.Vote, l.hard.Commit, l.base.index, l.base.term, l.base.batches, l.applied)
	b = kbin.AppendVarintBytes(b, state)
	b = appendNumbers(b, uint64(len(l.markers)))
	for _, marker := range l.markers {
		b = appendEntryFields(b, entry{Entry: marker})
	}
	// The journal that holds the tail is about to be reused.
	b = appendNumbers(b, uint64(len(l.tail)))
	for _, e := range l.tail {
		b = appendEntryFields(b, e)
	}
	return b
}

func (s *Store) decodeLog(r *kbin.Reader) error {
	id, group := ReplicaID(readNumber(r)), readNumber(r)
	members, err := readMembers(r)
	if err != nil {
		return err
	}
	l := s.addLog(id, group, members, readNumber(r), readSegments(r))
	l.hard = readHardState(r)
	l.base = base{index: readNumber(r), term: readNumber(r), batches: readNumber(r)}
	l.applied, l.state = readNumber(r), r.VarintBytes()
	for n := r.Varlong(); n > 0 && r.Ok(); n-- {
		marker := readEntry(r).Entry
		// A copy, so that a marker does not keep the whole checkpoint in memory.
		marker.Data = slices.Clone(marker.Data)
		l.markers = append(l.markers, marker)
	}
	for n := r.Varlong(); n > 0 && err == nil; n-- {
		e := readEntry(r)
		if err = r.Complete(); err == nil {
			err = l.replayEntry(e)
		}
	}
	return err
}

func appendSegments(b []byte, state segment.State) []byte {
	b = appendNumbers(b, uint64(state.Start), uint64(state.End), state.Batches)
	b = appendNumbers(appendCleaning(b, state.Cleaning), uint64(len(state.Segments)))
	for _, s := range state.Segments {
		b = appendNumbers(b, uint64(s.Base), s.Generation, s.FirstBatch,
			uint64(s.End.Position), uint64(s.End.Offset), s.End.Batch, uint64(s.End.Newest), uint64(s.Created), uint64(s.Updated))
		b = kbin.AppendBool(kbin.AppendBool(b, s.Untimed), s.Gaps)
	}
	return b
}

func appendCleaning(b []byte, c segment.Cleaning) []byte {
	return appendNumbers(b, uint64(c.Offset), uint64(c.Due), c.Rewrites)
}

func readCleaning(r *kbin.Reader) segment.Cleaning {
	return segment.Cleaning{Offset: record.Offset(r.Varlong()), Due: r.Varlong(), Rewrites: readNumber(r)}
}

func readSegments(r *kbin.Reader) segment.State {
	state := segment.State{Start: record.Offset(r.Varlong()), End: record.Offset(r.Varlong()), Batches: readNumber(r)}
	state.Cleaning = readCleaning(r)
	for n := r.Varlong(); n > 0 && r.Ok(); n-- {
		state.Segments = append(state.Segments, segment.Info{
			Base: record.Offset(r.Varlong()), Generation: readNumber(r), FirstBatch: readNumber(r),
			End:     segment.Point{Position: r.Varlong(), Offset: record.Offset(r.Varlong()), Batch: readNumber(r), Newest: r.Varlong()},
			Created: r.Varlong(), Updated: r.Varlong(), Untimed: r.Bool(), Gaps: r.Bool(),
		})
	}
	return state
}
