package record

import (
	"context"
	"encoding/binary"

	"caudal/internal/memory"
)

// NewBuilder returns a builder whose first batch lies in buf, if it fits.
func NewBuilder(buf []byte) Builder { return Builder{buf: buf[:0]} }

// Expanded hands over, in a buffer from memory.Get, a compressed batch as it
// would be without compression. It serves Records, and has no valid checksum.
func (b Batch) Expanded() (Batch, error) {
	records, turn, err := b.expand()
	if err != nil {
		return nil, err
	}
	defer turn.leave()
	defer memory.Put(records)
	plain := Batch(memory.Get(HeaderSize + len(records)))
	copy(plain[copy(plain, b[:HeaderSize]):], records)
	binary.BigEndian.PutUint32(plain[lengthAt:], uint32(len(plain)-leaderEpochAt))
	plain[attributesAt+1] &^= codecMask
	return plain, nil
}

// ExpandedWithin is Expanded, and adds the buffer's capacity to the lease. Its size shows
// only afterwards, so where memory is short it is dropped, and made again once there is room.
func (b Batch) ExpandedWithin(ctx context.Context, lease *memory.Lease) (Batch, error) {
	plain, err := b.Expanded()
	if err != nil || lease.GrowIfSpare(cap(plain)) {
		return plain, err
	}
	size := cap(plain)
	memory.Put(plain)
	if err := lease.Grow(ctx, size); err != nil {
		return nil, err
	}
	return b.Expanded()
}
