package segment_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/record"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

const dir = "/logs/7"

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// fixture is a log beside the plain list of batches that it should hold.
type fixture struct {
	disk    *vfs.Mem
	log     *segment.Log
	rolling segment.Rolling
	batches []record.Batch
	end     record.Offset
}

func newFixture(t fataler, segmentBytes int64) *fixture {
	f := &fixture{disk: vfs.NewMem(), rolling: segment.Rolling{Bytes: segmentBytes, Age: time.Hour}}
	must(t, errors.Join(f.disk.MkdirAll("/logs"), f.disk.SyncDir("/")))
	f.log = segment.Open(f.disk, dir, 7, segment.State{})
	f.log.SetRolling(f.rolling)
	return f
}

func (f *fixture) add(t fataler, records, size int, timestamp int64, how segment.Placement) {
	var builder record.Builder
	for range records {
		builder.Add(record.Record{Timestamp: timestamp, Value: bytes.Repeat([]byte{byte(len(f.batches))}, size)})
	}
	b := builder.Batch()
	b.Stamp(f.end, 1)
	f.log.Stage(uint64(len(f.batches)), b, how, time.UnixMilli(1000))
	if how == segment.InPlace {
		must(t, f.log.SyncStaged())
	}
	f.log.Commit(b)
	f.batches, f.end = append(f.batches, b), b.NextOffset()
}

// restart cuts the power, which may tear the index, since it is never synced.
func (f *fixture) restart(t fataler, keep float64) {
	state := f.log.State()
	must(t, f.log.Sync())
	f.disk = f.disk.Crash(rand.New(rand.NewPCG(1, uint64(f.end))), keep)
	f.log = segment.Open(f.disk, dir, 7, state)
	f.log.SetRolling(f.rolling)
}

func (f *fixture) from(offset record.Offset) []record.Batch {
	i := slices.IndexFunc(f.batches, func(b record.Batch) bool { return b.NextOffset() > offset })
	if i < 0 {
		return nil
	}
	return f.batches[i:]
}

func (f *fixture) checkRead(t fataler, offset record.Offset, maxBytes int, atLeastOne bool) record.Offset {
	span, err := f.log.Read(offset, maxBytes, atLeastOne)
	must(t, err)
	var want []byte
	for i, b := range f.from(offset) {
		startsSegment := slices.ContainsFunc(f.log.State().Segments, func(s segment.Info) bool { return s.Base == b.BaseOffset() })
		if (i > 0 && startsSegment) || (len(want)+len(b) > maxBytes && (i > 0 || !atLeastOne)) {
			break
		}
		want, offset = append(want, b...), b.NextOffset()
	}
	var copied bytes.Buffer
	filled := make([]byte, span.Len())
	half := len(filled) / 2
	must(t, errors.Join(span.CopyTo(&copied), span.Fill(filled[:half], 0), span.Fill(filled[half:], half)))
	if !bytes.Equal(copied.Bytes(), want) || !bytes.Equal(filled, want) || (len(want) > 0 && span.End() != offset) {
		t.Fatalf("read %d bytes to offset %d, want %d to %d", span.Len(), span.End(), len(want), offset)
	}
	return offset
}

func TestLogMatchesAListOfBatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, rapid.SampledFrom([]int64{2000, 150_000, 1 << 30}).Draw(t, "segmentBytes"))
		var start record.Offset
		offsets := func(t *rapid.T) record.Offset {
			return record.Offset(rapid.Int64Range(int64(start), int64(f.end)).Draw(t, "offset"))
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				size := rapid.SampledFrom([]int{0, 100, 3000, 30_000}).Draw(t, "size")
				for range rapid.IntRange(1, 8).Draw(t, "batches") {
					f.add(t, rapid.IntRange(1, 3).Draw(t, "records"), size, rapid.Int64Range(0, 50).Draw(t, "time"),
						rapid.SampledFrom([]segment.Placement{0, 0, segment.InPlace}).Draw(t, "how"))
				}
			},
			"gap":     func(t *rapid.T) { f.end += 5; f.add(t, 1, 10, 0, 0) },
			"sync":    func(t *rapid.T) { must(t, f.log.Sync()) },
			"restart": func(t *rapid.T) { f.restart(t, rapid.Float64Range(0, 1).Draw(t, "keep")) },
			"trim": func(t *rapid.T) {
				start = offsets(t)
				f.log.SetStart(start)
				f.log.Drop()
				must(t, f.log.Tidy())
				if _, err := f.log.Read(start-1, 1, true); !errors.Is(err, segment.ErrOutOfRange) {
					t.Fatalf("a read before the start gave %v", err)
				}
			},
			"read": func(t *rapid.T) {
				offset, maxBytes := offsets(t), rapid.SampledFrom([]int{0, 200, 40_000, 1 << 20}).Draw(t, "maxBytes")
				for range 3 {
					offset = f.checkRead(t, offset, maxBytes, rapid.Bool().Draw(t, "atLeastOne"))
				}
			},
			"scan since": func(t *rapid.T) {
				since := rapid.Int64Range(0, 51).Draw(t, "since")
				want := slices.DeleteFunc(slices.Clone(f.from(start)), func(b record.Batch) bool { return b.MaxTimestamp() < since })
				for b, err := range f.log.ScanSince(since) {
					if must(t, err); len(want) == 0 || !bytes.Equal(b, want[0]) {
						t.Fatalf("unexpected batch at %d", b.BaseOffset())
					}
					want = want[1:]
				}
				if len(want) > 0 {
					t.Fatalf("missed the batch at %d", want[0].BaseOffset())
				}
			},
			"keep bytes": func(t *rapid.T) {
				keep := rapid.Int64Range(0, 300_000).Draw(t, "keep")
				want, kept := f.end, int64(0)
				for _, b := range slices.Backward(f.from(start)) {
					if kept < keep {
						want, kept = b.BaseOffset(), kept+int64(len(b))
					}
				}
				got, err := f.log.StartKeeping(keep)
				if must(t, err); len(f.from(got)) != len(f.from(want)) {
					t.Fatalf("keeping %d bytes starts at %d, want %d", keep, got, want)
				}
			},
		})
	})
}

func TestDamageIsReportedAndNeverServed(t *testing.T) {
	const second = 28 + 170
	for name, damage := range map[string]func(vfs.File) error{
		"record":      flip(second + 100),
		"length":      flip(second + 10),
		"base offset": flip(second + 7),
		"last offset": flip(second + 26),
		"short file":  func(f vfs.File) error { return f.Truncate(second + 80) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1<<30)
			for range 3 {
				f.add(t, 1, 100, 0, 0)
			}
			f.restart(t, 1)
			file, err := f.disk.OpenWrite(dir + "/00000000000000000000.seg")
			must(t, err)
			must(t, errors.Join(damage(file), file.Close()))

			if span, err := f.log.Read(0, 1<<20, true); err != nil || span.Len() != len(f.batches[0]) {
				t.Fatalf("got %d bytes, %v; want the batch before the damage", span.Len(), err)
			}
			var report *segment.DamageError
			if _, err := f.log.Read(1, 1<<20, true); !errors.As(err, &report) || report.Offset != 1 || report.Position != second {
				t.Fatalf("got %v, want damage at offset 1", err)
			}
		})
	}
}

func flip(at int64) func(vfs.File) error {
	return func(f vfs.File) error {
		b := []byte{0}
		if _, err := f.ReadAt(b, at); err != nil {
			return err
		}
		_, err := f.WriteAt([]byte{b[0] ^ 2}, at)
		return err
	}
}

func TestMissingSegmentIsDamageAndMissingIndexIsRebuilt(t *testing.T) {
	f := newFixture(t, 1<<30)
	for range 40 {
		f.add(t, 1, 5000, 0, 0)
	}
	f.restart(t, 1)
	index := dir + "/00000000000000000000.idx"
	before, err := vfs.ReadFile(f.disk, index)
	must(t, errors.Join(err, f.disk.RemoveAll(index)))
	f.checkRead(t, 33, 12_000, true)
	if after, err := vfs.ReadFile(f.disk, index); err != nil || !bytes.Equal(before, after) {
		t.Fatalf("the index was not rebuilt: %v", err)
	}

	must(t, f.disk.RemoveAll(strings.Replace(index, ".idx", ".seg", 1)))
	var report *segment.DamageError
	if _, err := f.log.Read(3, 1000, true); !errors.As(err, &report) {
		t.Fatalf("got %v, want damage", err)
	}
}

func TestSlotsThatACrashHasLostAreMadeFromTheEndOfTheSegmentAlone(t *testing.T) {
	f := newFixture(t, 1<<30)
	for i := range 300 {
		if f.add(t, 1, 20_000, 0, 0); i%7 == 0 {
			must(t, f.log.SyncEvents())
		}
	}
	must(t, f.log.SyncEvents())
	index := dir + "/00000000000000000000.idx"
	short, err := vfs.ReadFile(f.disk, index)
	must(t, err)
	state, crashed := f.log.State(), f.disk.Clone()
	must(t, f.log.Sync())
	whole, err := vfs.ReadFile(f.disk, index)
	if err != nil || len(short) >= len(whole) {
		t.Fatalf("SyncEvents wrote %d bytes of an index of %d: %v", len(short), len(whole), err)
	}

	// A walk from the segment's start would stop here.
	file, err := crashed.OpenWrite(strings.Replace(index, ".idx", ".seg", 1))
	must(t, err)
	_, err = file.WriteAt([]byte("damage"), 1000)
	must(t, errors.Join(err, file.Close()))
	f.disk, f.log = crashed, segment.Open(crashed, dir, 7, state)
	f.checkRead(t, 299, 30_000, true)
	if after, err := vfs.ReadFile(f.disk, index); err != nil || !bytes.Equal(after, whole) {
		t.Fatalf("the index has %d bytes, want %d: %v", len(after), len(whole), err)
	}
}

func TestStartAfterAge(t *testing.T) {
	for name, test := range map[string]struct {
		timestamps      []int64
		cutoff, settled int64
		want            record.Offset
	}{
		"stops at the first young batch":      {[]int64{10, 20, 90, 30}, 50, 1000, 2},
		"empties the log":                     {[]int64{10, 20}, 50, 1000, 2},
		"spares a segment just made":          {[]int64{10, 20}, 50, 999, 0},
		"dates an untimed batch by its write": {[]int64{-1, 20}, 50, 1000, 0},
		"expires an untimed batch":            {[]int64{-1, 20}, 1001, 1000, 2},
	} {
		f := newFixture(t, 1<<30)
		for _, timestamp := range test.timestamps {
			f.add(t, 1, 10, timestamp, 0)
		}
		if got, err := f.log.StartAfterAge(test.cutoff, test.settled); got != test.want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, test.want)
		}
	}
}

func TestTidyCutsWhatACrashLeftPastTheEnd(t *testing.T) {
	f := newFixture(t, 1000)
	f.add(t, 1, 100, 0, segment.InPlace)
	state := f.log.State()
	f.add(t, 1, 100, 0, segment.InPlace)
	f.add(t, 1, 900, 0, segment.InPlace)

	must(t, segment.Open(f.disk, dir, 7, state).Tidy())
	names, err := f.disk.List(dir)
	if must(t, err); len(names) != 1 {
		t.Fatalf("files left: %v", names)
	}
	if data, err := vfs.ReadFile(f.disk, dir+"/"+names[0]); err != nil || int64(len(data)) != state.Segments[0].End.Position {
		t.Fatalf("the segment has %d bytes, %v", len(data), err)
	}
}
