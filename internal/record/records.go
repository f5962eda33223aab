package record

import (
	"fmt"
	"iter"

	"caudal/internal/memory"
)

// Header is one of a record's headers. Keys may repeat.
type Header struct {
	Key   string
	Value []byte
}

// Record is one event. A nil key or value is null, which differs from empty.
type Record struct {
	Offset Offset
	// Timestamp is in Unix milliseconds.
	Timestamp  int64
	Key, Value []byte
	Headers    []Header
}

// Records yields the records of a whole batch, with append time applied. Their
// slices are borrowed until the next step. An error is the last step.
func (b Batch) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := b.eachRecord(yield); err != nil {
			yield(Record{}, err)
		}
	}
}

func (b Batch) eachRecord(yield func(Record, error) bool) error {
	records := cursor{data: b[HeaderSize:]}
	if b.Codec() != None {
		expanded, turn, err := b.expand()
		if err != nil {
			return err
		}
		// The caller may block, or read another batch, between steps.
		turn.leave()
		defer memory.Put(expanded)
		records.data = expanded
	}
	var f fields
	var headers []Header
	for i := range b.Count() {
		if err := records.record(i, &f); err != nil {
			return err
		}
		r := Record{
			Offset:    b.BaseOffset() + Offset(f.offsetDelta),
			Timestamp: b.int64At(baseTimestampAt) + f.timestampDelta,
			Key:       f.key,
			Value:     f.value,
		}
		if b.HasAppendTime() {
			r.Timestamp = b.MaxTimestamp()
		}
		if f.headerCount > 0 {
			headers = f.appendHeaders(headers[:0])
			r.Headers = headers
		}
		if !yield(r, nil) {
			return nil
		}
	}
	return records.finish()
}

func (f *fields) appendHeaders(dst []Header) []Header {
	encoded := cursor{data: f.headers}
	for range f.headerCount {
		dst = append(dst, Header{Key: string(encoded.bytes()), Value: encoded.bytes()})
	}
	return dst
}

// Split yields the consecutive batches in data, borrowed from it. It follows
// their lengths and leaves checksums to Verify. A batch that is cut short gives
// ErrCorrupt as the last step.
func Split(data []byte) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		for rest := Batch(data); len(rest) > 0; {
			if len(rest) < HeaderSize || rest.Size() < HeaderSize || rest.Size() > len(rest) {
				yield(nil, fmt.Errorf("%w: no whole batch starts at byte %d of %d", ErrCorrupt, len(data)-len(rest), len(data)))
				return
			}
			size := rest.Size()
			if !yield(rest[:size:size], nil) {
				return
			}
			rest = rest[size:]
		}
	}
}
