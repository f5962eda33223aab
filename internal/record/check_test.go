package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCheckRefusesFaults(t *testing.T) {
	for _, f := range faults() {
		t.Run(f.name, func(t *testing.T) {
			before := slices.Clone(f.data)
			if _, _, err := Check(f.data); !errors.Is(err, f.want) {
				t.Errorf("got %v, want %v", err, f.want)
			}
			if !bytes.Equal(f.data, before) {
				t.Error("the refused batch was changed")
			}
		})
	}
}

// zstdFrame stores data in one raw block, under a header that claims a window of 2^windowLog.
func zstdFrame(windowLog byte, data []byte) []byte {
	return append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3, byte(len(data)<<3 | 1), 0, 0}, data...)
}

func TestCheckAcceptsWhatClientsSend(t *testing.T) {
	for name, batch := range map[string]Batch{
		"plain":                 withHeader(nil),
		"max timestamp unset":   withHeader(func(h *kmsg.RecordBatch) { h.MaxTimestamp = -1 }),
		"append time claimed":   withHeader(func(h *kmsg.RecordBatch) { h.Attributes = appendTimeBit }),
		"idempotent":            withHeader(func(h *kmsg.RecordBatch) { h.ProducerID, h.ProducerEpoch, h.FirstSequence = 0, 0, 0 }),
		"raw snappy":            rawBatch(Snappy, snappy.Encode(nil, twoRecords), nil),
		"two gzip members":      rawBatch(Gzip, append(compressed(Gzip, twoRecords[:3]), compressed(Gzip, twoRecords[3:])...), nil),
		"zstd level 22's frame": rawBatch(Zstd, zstdFrame(27, twoRecords), nil),
	} {
		t.Run(name, func(t *testing.T) {
			b, summary, err := Check(batch)
			if err != nil {
				t.Fatal(err)
			}
			if want := (Summary{MinTimestamp: 1000, MaxTimestamp: 1005, Keyless: true}); summary != want {
				t.Errorf("summary is %+v, want %+v", summary, want)
			}
			if err := b.Verify(); err != nil || b.MaxTimestamp() != 1005 || b.HasAppendTime() {
				t.Errorf("header has max timestamp %d, append time %t, checksum error %v", b.MaxTimestamp(), b.HasAppendTime(), err)
			}
		})
	}
}

func TestCheckAllocatesNothingWithoutCompression(t *testing.T) {
	batch := sampleBatch(None, 100)
	allocations := testing.AllocsPerRun(10, func() {
		if _, _, err := Check(batch); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestClaimedSizesAllocateLittle(t *testing.T) {
	for name, batch := range map[string]Batch{
		"zstd window":   rawBatch(Zstd, zstdFrame(27, twoRecords[:9]), nil),
		"snappy length": rawBatch(Snappy, append(binary.AppendUvarint(nil, 60<<20), twoRecords...), nil),
	} {
		var err error
		if got := allocatedBy(func() { _, _, err = Check(batch) }); got > 1<<20 || !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: allocated %d bytes and got %v", name, got, err)
		}
	}
}

func TestRecordsThatOutgrowTheFirstBuffer(t *testing.T) {
	for codec := Gzip; codec <= Zstd; codec++ {
		for size := smallestBuffer - 100; size < 2*ordinaryBuffer; size += size / 2 {
			builder := Builder{Codec: codec}
			value := bytes.Repeat([]byte("ab"), size/2)
			builder.Add(Record{Value: value})
			if !bytes.Equal(readAll(t, builder.Batch())[0].Value, value) {
				t.Errorf("%s changed a value of %d bytes", codec, size)
			}
		}
	}
}

func TestExpansionLimit(t *testing.T) {
	// The overhead is the record's length, its value's length and five one-byte fields.
	builder := Builder{}
	builder.Add(Record{Value: make([]byte, MaxUncompressed-13)})
	largest := builder.Batch()[HeaderSize:]
	if len(largest) != MaxUncompressed {
		t.Fatalf("the record has %d bytes", len(largest))
	}
	oneRecord := func(h *kmsg.RecordBatch) { h.NumRecords, h.LastOffsetDelta = 1, 0 }
	if _, _, err := Check(rawBatch(Zstd, compressed(Zstd, largest), oneRecord)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	bomb := append(largest, 0)
	var wg sync.WaitGroup
	for codec := Gzip; codec <= Zstd; codec++ {
		wg.Go(func() {
			if _, _, err := Check(rawBatch(codec, compressed(codec, bomb), oneRecord)); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%s, one byte past the limit: %v", codec, err)
			}
		})
	}
	wg.Wait()
	if len(hugeLane)+len(ordinaryLane) != 0 {
		t.Error("a lane was not left")
	}
}

func TestHeaderLimit(t *testing.T) {
	for count, want := range map[int]error{MaxHeaders: nil, MaxHeaders + 1: ErrTooLarge} {
		var builder Builder
		builder.Add(Record{Headers: make([]Header, count)})
		if _, _, err := Check(builder.Batch()); !errors.Is(err, want) {
			t.Errorf("%d headers: got %v, want %v", count, err, want)
		}
	}
}

// FuzzCheck seals its input, or hardly any would get past the checksum.
func FuzzCheck(f *testing.F) {
	for _, fault := range faults() {
		f.Add(fault.data)
	}
	for codec := None; codec <= Zstd; codec++ {
		f.Add([]byte(sampleBatch(codec, 3)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b := Batch(slices.Clone(data))
		for part, err := range Split(b) {
			if err == nil && len(part) != part.Size() {
				t.Fatalf("Split gave %d bytes of a batch of %d", len(part), part.Size())
			}
		}
		if len(b) >= HeaderSize {
			binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
			b.seal()
			_ = b.CheckCopy() // It must not panic.
		}
		if _, _, err := Check(b); err != nil {
			return
		}
		if records := readAll(t, b); len(records) != b.Count() {
			t.Fatalf("read %d of %d records", len(records), b.Count())
		}
	})
}

func sampleBatch(codec Codec, count int) Batch {
	builder := Builder{Codec: codec}
	for i := range count {
		builder.Add(Record{
			Timestamp: int64(i), Key: []byte("customer"), Value: bytes.Repeat([]byte("an order. "), 10),
			Headers: []Header{{"trace", []byte{byte(i)}}},
		})
	}
	return builder.Batch()
}

func BenchmarkCheck(b *testing.B) {
	for codec := None; codec <= Zstd; codec++ {
		b.Run(codec.String(), func(b *testing.B) {
			batch := sampleBatch(codec, 1000)
			b.SetBytes(int64(len(sampleBatch(None, 1000))))
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := Check(batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
