package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"caudal/internal/record"
)

// Slot k of an index is the start of the batch that holds byte k*slotSpan of
// the segment. Slot 0 is known, and the file's header takes its place. The
// index is never synced: every slot has a checksum, and a bad one is rebuilt.
const (
	slotSpan = 32 << 10
	slotSize = 36
)

var errBadSlot = errors.New("bad index slot")

func slotCount(size int64) int64 { return (size-1)/slotSpan + 1 }

// appendSlots adds the slots that the batch between two points fills.
func appendSlots(slots []Point, before, after Point) []Point {
	for k := slotCount(before.Position); k < slotCount(after.Position); k++ {
		slots = append(slots, before)
	}
	return slots
}

// encodeSlot salts the checksum with the slot's place, so that it holds nowhere else.
func (l *Log) encodeSlot(dst []byte, s *segment, k int64, p Point) []byte {
	at := len(dst)
	dst = binary.BigEndian.AppendUint64(dst, uint64(p.Position))
	dst = binary.BigEndian.AppendUint64(dst, uint64(p.Offset))
	dst = binary.BigEndian.AppendUint64(dst, p.Batch)
	dst = binary.BigEndian.AppendUint64(dst, uint64(p.Newest))
	salt := uint32(l.owner)<<20 + uint32(s.Base) + uint32(k)
	return binary.BigEndian.AppendUint32(dst, crc32.Update(salt, castagnoli, dst[at:]))
}

func (l *Log) writeSlots(s *segment, first int64, slots []Point) error {
	buf, position := make([]byte, 0, (len(slots)+1)*slotSize), first*slotSize
	if first == 1 {
		buf, position = append(buf, fileHeader(indexMagic, l.owner, s.Base)...)[:slotSize], 0
	}
	for i, p := range slots {
		buf = l.encodeSlot(buf, s, first+int64(i), p)
	}
	file, err := l.fs.OpenWrite(s.indexFile())
	if err != nil {
		return err
	}
	_, err = file.WriteAt(buf, position)
	return errors.Join(err, file.Close())
}

// slot returns slot k, which must exist.
func (r *reader) slot(k int64) (Point, error) {
	p, indexed, err := r.storedSlot(k)
	if errors.Is(err, errBadSlot) || isDamage(err) {
		return r.rebuildIndex(k, indexed)
	}
	return p, err
}

// storedSlot is slot without a rebuild. It also tells how many slots the file should have.
func (r *reader) storedSlot(k int64) (p Point, indexed int64, err error) {
	if k == 0 {
		return r.info.start(), 0, nil
	}
	r.log.mu.Lock()
	indexed, slots := r.segment.indexed, r.segment.slots
	r.log.mu.Unlock()
	if k >= indexed {
		return slots[k-indexed], indexed, nil
	}
	p, err = r.readSlot(k)
	return p, indexed, err
}

func (r *reader) readSlot(k int64) (p Point, err error) {
	if r.index == nil {
		if r.index, err = r.log.fs.Open(r.segment.indexFile()); err != nil {
			return p, err
		}
	}
	buf := make([]byte, slotSize, 2*slotSize)
	if n, err := r.index.ReadAt(buf, k*slotSize); n < slotSize {
		return p, err
	}
	p = Point{
		Position: int64(binary.BigEndian.Uint64(buf)),
		Offset:   record.Offset(binary.BigEndian.Uint64(buf[8:])),
		Batch:    binary.BigEndian.Uint64(buf[16:]),
		Newest:   int64(binary.BigEndian.Uint64(buf[24:])),
	}
	if !bytes.Equal(buf, r.log.encodeSlot(buf[slotSize:], r.segment, k, p)) {
		return p, errBadSlot
	}
	return p, nil
}

// rebuildIndex returns slot k from the segment itself. It writes the slots again, from the last good
// one before k to a little past it, and to no more than count.
func (r *reader) rebuildIndex(k, count int64) (Point, error) {
	whole := r.log.newReader(r.segment)
	defer whole.close()
	at := whole.info.start()
	for good := k - 1; good > 0; good-- {
		if p, err := r.readSlot(good); err == nil {
			at = p
			break
		}
	}
	first, end := slotCount(at.Position), min(count, k+hurriedSlots)
	var slots []Point
	var damage error
	for first+int64(len(slots)) < end {
		next, _, err := whole.step(at)
		if damage = err; damage != nil {
			break
		}
		slots, at = appendSlots(slots, at, next), next
	}
	if first+int64(len(slots)) <= k {
		return Point{}, damage
	}
	r.log.writing.Lock()
	defer r.log.writing.Unlock()
	// The answer stands even if the disk is too full to keep it.
	_ = r.log.writeSlots(r.segment, first, slots)
	return slots[k-first], nil
}

// seek returns the last slot that is not past what the caller looks for.
func (r *reader) seek(past func(Point) bool) (Point, error) {
	found := r.info.start()
	for low, high := int64(1), slotCount(r.info.End.Position); low < high; {
		middle := (low + high) / 2
		p, err := r.slot(middle)
		var damage *DamageError
		switch {
		case errors.As(err, &damage):
			high = middle // What lies before the damage can still be found.
		case err != nil:
			return p, err
		case past(p):
			high = middle
		default:
			found, low = p, middle+1
		}
	}
	return found, nil
}
