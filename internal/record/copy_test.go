package record_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"caudal/internal/record"
)

func threeAt(base record.Offset, codec record.Codec) record.Batch {
	builder := record.Builder{Codec: codec}
	for i := range byte(3) {
		builder.Add(record.Record{Timestamp: int64(100 + i), Value: []byte{i}})
	}
	b := builder.Batch()
	b.Stamp(base, 1)
	return b
}

func TestFromKeepsOffsetsAndTimes(t *testing.T) {
	tail, err := threeAt(10, record.Gzip).From(11)
	if err := errors.Join(err, tail.CheckCopy()); err != nil || tail.BaseOffset() != 11 || tail.NextOffset() != 13 {
		t.Fatalf("offsets %d to %d, %v", tail.BaseOffset(), tail.NextOffset(), err)
	}
	var got []int64
	for r := range tail.Records() {
		got = append(got, int64(r.Offset), r.Timestamp, int64(r.Value[0]))
	}
	if want := []int64{11, 101, 1, 12, 102, 2}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestCheckCopyRefusesWhatNoLogCouldHold(t *testing.T) {
	for name, spoil := range map[string]func(record.Batch){
		"a negative offset":           func(b record.Batch) { b.Stamp(-1, 0) },
		"an offset near the limit":    func(b record.Batch) { b.Stamp(1<<63-2, 0) },
		"no span":                     func(b record.Batch) { binary.BigEndian.PutUint32(b[23:], 1<<32-1) },
		"more records than offsets":   func(b record.Batch) { b[60] = 4 },
		"an unknown codec":            func(b record.Batch) { b[22] = 7 },
		"a transaction of nobody":     func(b record.Batch) { b[22] = 0x10 },
		"control without a producer":  func(b record.Batch) { b[22] = 0x20 },
		"events posing as a marker":   func(b record.Batch) { b.SetProducer(1, 0, 0); b[22] = 0x30 },
		"fewer records than it holds": func(b record.Batch) { b[60] = 2 },
		"records that do not expand":  func(b record.Batch) { b[22] = byte(record.Gzip) },
		"a record past its end":       func(b record.Batch) { b[len(b)-5] = 3 << 1 },
		"a record that goes back":     func(b record.Batch) { b[len(b)-5] = 1 << 1 },
		"an old format":               func(b record.Batch) { b[16] = 1 },
	} {
		b := threeAt(10, record.None)
		spoil(b)
		binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
		if b.CheckCopy() == nil {
			t.Errorf("%s passes", name)
		}
	}
	if err := errors.Join(record.Filler(7).CheckCopy(), threeAt(10, record.Zstd).Emptied().CheckCopy()); err != nil {
		t.Fatal(err)
	}
}
