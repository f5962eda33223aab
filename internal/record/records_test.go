package record

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

func readAll(t rapid.TB, b Batch) []Record {
	t.Helper()
	var records []Record
	for r, err := range b.Records() {
		if err != nil {
			t.Fatal(err)
		}
		r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
		for i, h := range r.Headers {
			r.Headers[i].Value = bytes.Clone(h.Value)
		}
		records = append(records, r)
	}
	return records
}

// readWithFranz reads a batch as a real consumer does.
func readWithFranz(t rapid.TB, b Batch) []Record {
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatal(fetched.Err)
	}
	var records []Record
	for _, r := range fetched.Records {
		record := Record{Offset: Offset(r.Offset), Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, Header(h))
		}
		records = append(records, record)
	}
	return records
}

var anyField = rapid.OneOf(
	rapid.Just([]byte(nil)),
	rapid.Just([]byte{}),
	rapid.SliceOfN(rapid.Byte(), 1, 70),
	rapid.Map(rapid.IntRange(1, 100_000), func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, n) }),
)

var anyRecord = rapid.Custom(func(t *rapid.T) Record {
	r := Record{
		Timestamp: rapid.Int64Range(0, 1<<42).Draw(t, "timestamp"),
		Key:       anyField.Draw(t, "key"),
		Value:     anyField.Draw(t, "value"),
	}
	for range rapid.IntRange(0, 3).Draw(t, "headers") {
		r.Headers = append(r.Headers, Header{rapid.String().Draw(t, "name"), anyField.Draw(t, "header")})
	}
	return r
})

func TestBuiltBatchesReadBack(t *testing.T) {
	var builder Builder // reused, to show that Batch empties it
	rapid.Check(t, func(t *rapid.T) {
		builder.Codec = Codec(rapid.IntRange(0, int(Zstd)).Draw(t, "codec"))
		want := rapid.SliceOfN(anyRecord, 1, 8).Draw(t, "records")
		wantSummary := Summary{MinTimestamp: want[0].Timestamp}
		for i, r := range want {
			builder.Add(r)
			want[i].Offset = Offset(100 + i)
			wantSummary.MinTimestamp = min(wantSummary.MinTimestamp, r.Timestamp)
			wantSummary.MaxTimestamp = max(wantSummary.MaxTimestamp, r.Timestamp)
			wantSummary.Keyless = wantSummary.Keyless || r.Key == nil
		}
		count, size, b := builder.Len(), builder.Size(), builder.Batch()
		if count != len(want) || b.Codec() != builder.Codec || b.Codec() == None && size != len(b) {
			t.Fatalf("builder had %d records in %d bytes, and made %d bytes of %s", count, size, len(b), b.Codec())
		}
		if b.MaxTimestamp() != wantSummary.MaxTimestamp {
			t.Fatalf("max timestamp is %d", b.MaxTimestamp())
		}
		b.SetProducer(7, 2, 40)
		if _, summary, err := Check(b); err != nil || summary != wantSummary {
			t.Fatalf("Check gave %+v, %v; want %+v", summary, err, wantSummary)
		}
		if b.ProducerID() != 7 || b.ProducerEpoch() != 2 || b.LastSequence() != int32(39+count) {
			t.Fatalf("producer is %d, %d, %d", b.ProducerID(), b.ProducerEpoch(), b.LastSequence())
		}
		b.Stamp(100, 3)
		if !reflect.DeepEqual(readAll(t, b), want) {
			t.Fatal("Records read other records")
		}
		if !reflect.DeepEqual(readWithFranz(t, b), want) {
			t.Fatal("franz-go read other records")
		}
	})
}

func TestRecordsApplyAppendTime(t *testing.T) {
	b := sampleBatch(Gzip, 2)
	b.SetAppendTime(777)
	if got := readAll(t, b); got[0].Timestamp != 777 || got[1].Timestamp != 777 {
		t.Errorf("got %+v", got)
	}
}

func TestRecordsEndWithTheFault(t *testing.T) {
	var errs []error
	for _, err := range withSecondRecord(varints(99)).Records() {
		errs = append(errs, err)
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], ErrInvalid) {
		t.Errorf("got %v", errs)
	}
}

func TestSplit(t *testing.T) {
	first, second := sampleBatch(None, 2), sampleBatch(LZ4, 5)
	for cut := range len(second) {
		var got []Batch
		var last error
		for b, err := range Split(slices.Concat(first, second, second[:cut])) {
			if last = err; err == nil {
				got = append(got, b)
			}
		}
		if !reflect.DeepEqual(got, []Batch{first, second}) || errors.Is(last, ErrCorrupt) != (cut > 0) {
			t.Fatalf("with %d stray bytes: %d batches, then %v", cut, len(got), last)
		}
	}
}
