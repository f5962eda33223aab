package record

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Builder packs records into a batch. The zero value is ready, and does not compress.
type Builder struct {
	Codec Codec

	buf                         []byte // room for the header, then the records
	count                       int
	baseTimestamp, maxTimestamp int64
}

// Add copies r into the batch. Its offset is ignored: offsets count from 0.
func (b *Builder) Add(r Record) {
	if b.count == 0 {
		b.baseTimestamp = r.Timestamp
	}
	b.add(r, int64(b.count))
}

func (b *Builder) add(r Record, offsetDelta int64) {
	if b.count == 0 || r.Timestamp > b.maxTimestamp {
		b.maxTimestamp = r.Timestamp
	}
	timestampDelta := r.Timestamp - b.baseTimestamp

	size := 1 + varintSize(timestampDelta) + varintSize(offsetDelta) +
		fieldSize(len(r.Key)) + fieldSize(len(r.Value)) + varintSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += fieldSize(len(h.Key)) + fieldSize(len(h.Value))
	}

	buf := slices.Grow(b.buf, b.Size()-len(b.buf)+fieldSize(size))[:b.Size()]
	buf = binary.AppendVarint(buf, int64(size))
	buf = append(buf, 0) // attributes
	buf = binary.AppendVarint(buf, timestampDelta)
	buf = binary.AppendVarint(buf, offsetDelta)
	buf = appendNullable(buf, r.Key)
	buf = appendNullable(buf, r.Value)
	buf = binary.AppendVarint(buf, int64(len(r.Headers)))
	for _, h := range r.Headers {
		buf = append(binary.AppendVarint(buf, int64(len(h.Key))), h.Key...)
		buf = appendNullable(buf, h.Value)
	}
	b.buf = buf
	b.count++
}

// Len is the number of records added since the last Batch.
func (b *Builder) Len() int { return b.count }

// Size is the length of the batch so far, before compression.
func (b *Builder) Size() int { return max(len(b.buf), HeaderSize) }

// Batch hands over the batch, which has no producer, and empties the builder.
// It panics without a record.
func (b *Builder) Batch() Batch {
	if b.count == 0 {
		panic("record: a batch needs a record")
	}
	batch := Batch(b.buf)
	if b.Codec != None {
		batch = codecs[b.Codec].encode(make([]byte, HeaderSize), b.buf[HeaderSize:])
	}
	batch.Stamp(0, NoEpoch)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-leaderEpochAt))
	batch[magicAt] = magic
	binary.BigEndian.PutUint16(batch[attributesAt:], uint16(b.Codec))
	binary.BigEndian.PutUint32(batch[lastOffsetDeltaAt:], uint32(b.count-1))
	binary.BigEndian.PutUint64(batch[baseTimestampAt:], uint64(b.baseTimestamp))
	binary.BigEndian.PutUint64(batch[maxTimestampAt:], uint64(b.maxTimestamp))
	binary.BigEndian.PutUint32(batch[countAt:], uint32(b.count))
	batch.SetProducer(NoProducer, -1, -1)
	*b = Builder{Codec: b.Codec}
	return batch
}

// SetProducer names the idempotent producer of a whole batch, and renews its checksum.
func (b Batch) SetProducer(id int64, epoch int16, sequence int32) {
	binary.BigEndian.PutUint64(b[producerIDAt:], uint64(id))
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(epoch))
	binary.BigEndian.PutUint32(b[baseSequenceAt:], uint32(sequence))
	b.seal()
}

func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// fieldSize holds for null too, since -1 and 0 both take one byte.
func fieldSize(n int) int { return varintSize(int64(n)) + n }

func varintSize(v int64) int {
	zigzag := uint64(v<<1) ^ uint64(v>>63)
	return (bits.Len64(zigzag|1) + 6) / 7
}
