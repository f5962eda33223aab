package record

import (
	"encoding/binary"
	"slices"
)

// DeleteHorizon is when compaction may remove the batch's tombstones or its
// marker, in Unix milliseconds (KIP-534). It is NoTimestamp until compaction sets it.
func (b Batch) DeleteHorizon() int64 {
	if b.int16At(attributesAt)&deleteHorizonBit == 0 {
		return NoTimestamp
	}
	return b.int64At(baseTimestampAt)
}

// Thin returns a new batch with the records that keep chooses, and with the given
// DeleteHorizon. It spans the same offsets and sequences, and has the same codec,
// unless the longer timestamps take it past what may be expanded.
func (b Batch) Thin(horizon int64, keep func(Record) bool) (Batch, error) {
	builder := Builder{Codec: b.Codec(), baseTimestamp: horizon}
	for r, err := range b.Records() {
		if err != nil {
			return nil, err
		}
		if keep(r) {
			if builder.count == 0 && horizon == NoTimestamp {
				builder.baseTimestamp = r.Timestamp
			}
			builder.add(r, int64(r.Offset-b.BaseOffset()))
		}
	}
	if builder.count == 0 {
		return b.Emptied(), nil
	}
	if builder.Size()-HeaderSize > MaxUncompressed {
		builder.Codec = None
	}
	thin := builder.Batch()
	thin.Stamp(b.BaseOffset(), b.LeaderEpoch())
	copy(thin[attributesAt:baseTimestampAt], b[attributesAt:baseTimestampAt])
	thin[attributesAt+1] = thin[attributesAt+1]&^(codecMask|deleteHorizonBit) | byte(builder.Codec)
	if horizon != NoTimestamp {
		thin[attributesAt+1] |= deleteHorizonBit
	}
	thin.SetProducer(b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	return thin, nil
}

// Emptied returns a new batch that spans the same offsets and has no record, which moves a reader past them.
func (b Batch) Emptied() Batch {
	empty := slices.Clone(b[:HeaderSize])
	binary.BigEndian.PutUint32(empty[lengthAt:], HeaderSize-leaderEpochAt)
	binary.BigEndian.PutUint32(empty[countAt:], 0)
	empty[attributesAt+1] &^= codecMask | deleteHorizonBit
	empty.seal()
	return empty
}
