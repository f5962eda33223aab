package record

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// varints encodes numbers as a record does.
func varints(values ...int64) []byte {
	var out []byte
	for _, v := range values {
		out = binary.AppendVarint(out, v)
	}
	return out
}

// rawRecord is a record made of numbers alone: attributes, timestamp delta,
// offset delta, key length, value length, header count and whatever follows.
func rawRecord(fields ...int64) []byte {
	body := varints(fields...)
	return append(varints(int64(len(body))), body...)
}

var twoRecords = slices.Concat(rawRecord(0, 0, 0, -1, -1, 0), rawRecord(0, 5, 1, 0, 0, 0))

// rawBatch wraps a payload in a header for two records, with franz-go's encoder.
func rawBatch(codec Codec, payload []byte, change func(*kmsg.RecordBatch)) Batch {
	header := kmsg.RecordBatch{
		Length: int32(HeaderSize - leaderEpochAt + len(payload)), PartitionLeaderEpoch: -1, Magic: 2,
		Attributes: int16(codec), LastOffsetDelta: 1, FirstTimestamp: 1000, MaxTimestamp: 1005,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 2, Records: payload,
	}
	if change != nil {
		change(&header)
	}
	b := Batch(header.AppendTo(nil))
	b.seal()
	return b
}

func withHeader(change func(*kmsg.RecordBatch)) Batch { return rawBatch(None, twoRecords, change) }

func withSecondRecord(second []byte) Batch {
	return rawBatch(None, append(rawRecord(0, 0, 0, -1, -1, 0), second...), nil)
}

func compressed(codec Codec, records []byte) []byte { return codecs[codec].encode(nil, records) }

func flipped(data []byte, at int, bits byte) []byte {
	data[at] ^= bits
	return data
}

type fault struct {
	name string
	data []byte
	want error
}

// faults holds the error that Apache Kafka 4.3 gives, with two exceptions. Where
// Kafka answers "unknown server error" (damaged compression, an unknown codec)
// the error here names the fault. And Kafka stores a few batches that are
// refused here: stray bytes at the end, false offset deltas, and negative
// numbers other than -1.
func faults() []fault {
	type header = kmsg.RecordBatch
	repetitive := slices.Concat(varints(0, 0, 0, -1, 4000), bytes.Repeat([]byte("abcd"), 1000), varints(0))
	repetitive = slices.Concat(varints(int64(len(repetitive))), repetitive, rawRecord(0, 5, 1, 0, 0, 0))
	all := []fault{
		{"no bytes", []byte{}, ErrInvalid},
		{"ten bytes", withHeader(nil)[:10], ErrInvalid},
		{"half a header", withHeader(nil)[:30], ErrInvalid},
		{"length too long", withHeader(func(h *header) { h.Length++ }), ErrInvalid},
		{"length too short", withHeader(func(h *header) { h.Length-- }), ErrCorrupt},
		{"length below a header", withHeader(func(h *header) { h.Length = 5 }), ErrCorrupt},
		{"negative length", withHeader(func(h *header) { h.Length = -1 }), ErrCorrupt},
		{"two batches", append(withHeader(nil), withHeader(nil)...), ErrInvalid},
		{"a byte after the batch", append(withHeader(nil), 0), ErrInvalid},
		{"wrong checksum", flipped(withHeader(nil), crcAt, 1), ErrCorrupt},
		{"magic 1", withHeader(func(h *header) { h.Magic = 1 }), ErrInvalid},
		{"magic 3", withHeader(func(h *header) { h.Magic = 3 }), ErrCorrupt},
		{"base offset", withHeader(func(h *header) { h.FirstOffset = 7 }), ErrInvalid},
		{"no records", rawBatch(None, nil, func(h *header) { h.NumRecords, h.LastOffsetDelta = 0, -1 }), ErrInvalid},
		{"count against last delta", withHeader(func(h *header) { h.LastOffsetDelta = 5 }), ErrInvalid},
		{"count too high", withHeader(func(h *header) { h.NumRecords, h.LastOffsetDelta = 3, 2 }), ErrInvalid},
		{"count too low", withHeader(func(h *header) { h.NumRecords, h.LastOffsetDelta = 1, 0 }), ErrInvalid},
		{"control batch", withHeader(func(h *header) { h.Attributes = controlBit }), ErrInvalid},
		{"transaction without producer", withHeader(func(h *header) { h.Attributes = transactionalBit }), ErrInvalid},
		{"producer without sequence", withHeader(func(h *header) { h.ProducerID, h.ProducerEpoch = 900001, 0 }), ErrInvalid},
		{"producer without epoch", withHeader(func(h *header) { h.ProducerID, h.FirstSequence = 900002, 0 }), ErrInvalid},
		{"producer id -2", withHeader(func(h *header) { h.ProducerID = -2 }), ErrInvalid},
		{"codec 5", rawBatch(5, twoRecords, nil), ErrCodec},
		{"repeated offset delta", withSecondRecord(rawRecord(0, 0, 0, -1, -1, 0)), ErrInvalid},
		{"offset gap", withSecondRecord(rawRecord(0, 0, 2, -1, -1, 0)), ErrInvalid},
		{"empty record", withSecondRecord(varints(0)), ErrInvalid},
		{"record past the end", withSecondRecord(varints(99, 0, 0, 1, -1, -1, 0)), ErrInvalid},
		{"slack in a record", withSecondRecord(rawRecord(0, 0, 1, -1, -1, 0, 0)), ErrInvalid},
		{"key past the record", withSecondRecord(rawRecord(0, 0, 1, 50, -1, 0)), ErrInvalid},
		{"key length -2", withSecondRecord(rawRecord(0, 0, 1, -2, -1, 0)), ErrInvalid},
		{"key length past 32 bits", withSecondRecord(rawRecord(0, 0, 1, 1<<40, -1, 0)), ErrInvalid},
		{"negative header count", withSecondRecord(rawRecord(0, 0, 1, -1, -1, -1)), ErrInvalid},
		{"huge header count", withSecondRecord(rawRecord(0, 0, 1, -1, -1, 1<<30)), ErrInvalid},
		{"null header key", withSecondRecord(rawRecord(0, 0, 1, -1, -1, 1, -1, -1)), ErrInvalid},
		{"snappy with S2's extensions", rawBatch(Snappy, s2.EncodeBest(nil, repetitive), nil), ErrInvalid}, //nolint:staticcheck // only S2 makes what must be refused
		{"snappy block past the end", rawBatch(Snappy, flipped(compressed(Snappy, twoRecords), xerialHeaderSize, 0x80), nil), ErrInvalid},
		{"two lz4 frames", rawBatch(LZ4, append(compressed(LZ4, twoRecords[:7]), compressed(LZ4, twoRecords[7:])...), nil), ErrInvalid},
		// Flags for linked blocks of 64 KiB, their checksum, and one stored block.
		{"linked lz4 blocks", rawBatch(LZ4, slices.Concat([]byte("\x04\x22\x4d\x18\x40\x40\xc0\x0e\x00\x00\x80"), twoRecords, make([]byte, 4)), nil), ErrInvalid},
	}
	for codec := Gzip; codec <= Zstd; codec++ {
		whole := compressed(codec, twoRecords)
		for name, payload := range map[string][]byte{
			" that is not compressed": twoRecords,
			" without data":           nil,
			" cut short":              whole[:len(whole)-1],
			" with a byte after it":   append(slices.Clone(whole), 1),
			" with a record too few":  compressed(codec, twoRecords[:7]),
			" with a record too many": compressed(codec, append(slices.Clone(twoRecords), rawRecord(0, 0, 2, -1, -1, 0)...)),
		} {
			all = append(all, fault{codec.String() + name, rawBatch(codec, payload, nil), ErrInvalid})
		}
	}
	return all
}
