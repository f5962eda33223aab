package browse

import (
	"bytes"

	"caudal/internal/record"
)

const (
	// MaxEventBytes is how much of one event a page holds.
	MaxEventBytes = 2 << 20
	// overhead is what an event or a header counts for, beyond its bytes.
	overhead = 32
)

// Event is a copy of a record.
type Event struct {
	Partition int32
	record.Record
	// Bytes is the size of its key, value and headers. Cut says that they are not all here.
	Bytes int
	Cut   bool

	size int
	walk *walk
	// scannedBefore is what its walk had scanned when it came to it.
	scannedBefore int
}

// measure gives a record's own bytes, and what it counts for in a page.
func measure(r *record.Record) (own, size int) {
	own = len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		own += len(h.Key) + len(h.Value)
	}
	return own, own + overhead*(1+len(r.Headers))
}

// keep copies a borrowed record, as far as MaxEventBytes go.
func (e *Event) keep(r *record.Record) {
	room := MaxEventBytes
	take := func(data []byte) []byte {
		n := min(len(data), room)
		room, e.Cut = room-n, e.Cut || n < len(data)
		return bytes.Clone(data[:n])
	}
	e.Key = take(r.Key)
	for _, h := range r.Headers {
		if room < len(h.Key)+overhead {
			e.Cut = true
			break
		}
		room -= len(h.Key) + overhead
		e.Headers = append(e.Headers, record.Header{Key: h.Key, Value: take(h.Value)})
	}
	e.Value = take(r.Value)
}
