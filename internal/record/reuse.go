package record

import (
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
