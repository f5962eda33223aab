package peer

import (
	"errors"
	"fmt"
	"io"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/segment"
)

// Events is a run of whole committed batches. Those of this node stay in their
// segment until they are copied, which fails with replica.ErrNotLeader if it has gone since.
type Events struct {
	span segment.Span

	// Those from another node.
	data []byte
	end  record.Offset
}

// Len is the size in bytes.
func (e *Events) Len() int { return e.span.Len() + len(e.data) }

// End is the offset after the last batch.
func (e *Events) End() record.Offset { return max(e.span.End(), e.end) }

// Fill copies len(dst) bytes, starting skip bytes into the events.
func (e *Events) Fill(dst []byte, skip int) error {
	if e.data == nil {
		return passing(e.span.Fill(dst, skip))
	}
	copy(dst, e.data[skip:skip+len(dst)])
	return nil
}

// CopyTo writes the events to w. A socket gets what is in a file by sendfile.
func (e *Events) CopyTo(w io.Writer) error {
	if e.data == nil {
		return passing(e.span.CopyTo(w))
	}
	_, err := w.Write(e.data)
	return err
}

// passing gives a lost race with compaction or retention the error after which every reader reads again.
func passing(err error) error {
	if errors.Is(err, segment.ErrGone) {
		return fmt.Errorf("%w: %w", replica.ErrNotLeader, err)
	}
	return err
}

// eventsIn takes the batches of data that fit in maxBytes. With atLeastOne, the
// first may exceed that.
func eventsIn(data []byte, maxBytes int, atLeastOne bool) (e Events) {
	for rest := data; len(rest) >= record.HeaderSize; rest = data[len(e.data):] {
		batch := record.Batch(rest)
		size := len(e.data) + batch.Size()
		if batch.Size() < record.HeaderSize || size > len(data) || size > maxBytes && (!atLeastOne || e.data != nil) {
			break
		}
		e.data, e.end = data[:size], batch.NextOffset()
	}
	return e
}
