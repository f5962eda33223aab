package record

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAClientReadsThinnedBatchesAndMarkers(t *testing.T) {
	for codec := range Zstd + 1 {
		builder := Builder{Codec: codec}
		for i := range int64(4) {
			builder.Add(Record{Timestamp: 100 + i, Key: []byte{byte(i)}, Headers: []Header{{"h", []byte{byte(i)}}}})
		}
		whole := builder.Batch()
		whole.Stamp(10, 3)
		whole.SetProducer(7, 1, 20)
		thin, err := whole.Thin(5000, func(r Record) bool { return r.Offset == 11 })
		if err != nil || thin.Codec() != codec || thin.DeleteHorizon() != 5000 || thin.MaxTimestamp() != 101 || thin.LastSequence() != 23 {
			t.Fatalf("%v: got %x, %v", codec, thin, err)
		}
		sent := Marker{ProducerID: 7, ProducerEpoch: 1, Commit: true, CoordinatorEpoch: 2, Serial: 9}
		end, empty := sent.Batch(200), whole.Emptied()
		end.Stamp(14, 3)
		empty.Stamp(15, 3)
		if got, err := end.Marker(); got != sent || err != nil {
			t.Errorf("the marker is %+v, %v", got, err)
		}

		got, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: 10},
			&kmsg.FetchResponseTopicPartition{RecordBatches: append(append(thin, end...), empty...)}, kgo.DefaultDecompressor(), nil)
		if got.Err != nil || next != 19 || len(got.Records) != 1 {
			t.Fatalf("%v: %d records up to offset %d, %v", codec, len(got.Records), next, got.Err)
		}
		if r := got.Records[0]; r.Offset != 11 || r.Timestamp.UnixMilli() != 101 || r.Value != nil || r.Headers[0].Value[0] != 1 {
			t.Errorf("%v: got %+v", codec, r)
		}
	}
}

func TestTheLargestBatchCanStillBeReadWithAHorizon(t *testing.T) {
	const framing = 18
	builder := Builder{Codec: LZ4}
	builder.Add(Record{Key: []byte("k")})
	builder.Add(Record{Value: make([]byte, MaxUncompressed-framing-5)})
	thin, err := builder.Batch().Thin(1<<50, func(Record) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	read := 0
	for _, err := range thin.Records() {
		if read++; err != nil {
			t.Fatal(err)
		}
	}
	if read != 2 || thin.Verify() != nil || thin.DeleteHorizon() != 1<<50 {
		t.Errorf("it has %d records, and the horizon %d", read, thin.DeleteHorizon())
	}
}
