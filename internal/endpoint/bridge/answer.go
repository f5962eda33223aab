package bridge

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"

	"caudal/internal/cluster"
	"caudal/internal/memory"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// growth is about the most that a batch's bytes come to while they are turned into JSON.
const growth = 3

var errFull = errors.New("the answer is full")

// place names a record.
type place struct {
	Topic     string        `json:"topic"`
	Partition int32         `json:"partition"`
	Offset    record.Offset `json:"offset"`
}

type polledRecord struct {
	place
	Key       any      `json:"key"`
	Value     any      `json:"value"`
	Timestamp int64    `json:"timestamp"`
	Headers   []header `json:"headers,omitempty"`
}

// answer is the JSON array that a poll returns.
type answer struct {
	lease memory.Lease
	// room bounds the body, but for a first record. strict, unless negative, bounds that too.
	room   int
	strict int64

	body      bytes.Buffer
	records   int
	delivered map[*cluster.Topic]*traffic
}

type traffic struct{ events, bytes int64 }

func (a *answer) reset() {
	a.body, a.records, a.delivered = bytes.Buffer{}, 0, map[*cluster.Topic]*traffic{}
	a.lease.Shrink(0)
}

func (a *answer) close() []byte {
	if a.records == 0 {
		return []byte("[]")
	}
	return append(a.body.Bytes(), ']')
}

// take adds a read's records, and notes in the cursor how far it has come, also beside an error.
func (a *answer) take(in *instance, read *peer.Read, k *cursor) error {
	if err := a.lease.Grow(in.ctx, growth*read.Events.Len()); err != nil {
		return err
	}
	data := memory.Get(read.Events.Len())
	defer memory.Put(data)
	if err := read.Events.Fill(data, 0); err != nil {
		return refuse(http.StatusServiceUnavailable, "The records were removed while they were read. Poll again.")
	}
	t, err := in.session.Topic(read.Topic)
	if err != nil {
		return err
	}
	counted := cmp.Or(a.delivered[t], &traffic{})
	a.delivered[t] = counted
	at, sieve := place{Topic: t.Name, Partition: k.Partition}, read.Sieve()
	for batch, err := range record.Split(data) {
		if err != nil {
			return err
		}
		if sieve.Passes(batch) {
			for r, err := range batch.Records() {
				if err != nil {
					return err
				}
				if at.Offset = r.Offset; r.Offset < k.Next {
					continue
				}
				if err := a.add(in.Format, at, &r); err != nil {
					return err
				}
				k.Ahead = r.Offset + 1 - k.Next
				counted.events, counted.bytes = counted.events+1, counted.bytes+int64(len(r.Key)+len(r.Value))
			}
		}
		k.Ahead = max(k.Ahead, batch.NextOffset()-k.Next)
	}
	return nil
}

func (a *answer) add(f format, at place, r *record.Record) error {
	key, keyFits := f.fromBytes(r.Key)
	value, valueFits := f.fromBytes(r.Value)
	if !keyFits || !valueFits {
		part := "value"
		if !keyFits {
			part = "key"
		}
		return at.refuse(http.StatusNotAcceptable, "has a "+part+" that is not valid "+string(f))
	}
	polled := polledRecord{place: at, Key: key, Value: value, Timestamp: r.Timestamp}
	for _, h := range r.Headers {
		polled.Headers = append(polled.Headers, header(h))
	}
	before, separator := a.body.Len(), byte(',')
	if a.records == 0 {
		separator = '['
	}
	a.body.WriteByte(separator)
	err := newEncoder(&a.body).Encode(polled)
	switch size := a.body.Len() + len("]"); {
	case err != nil:
	case a.records > 0 && size > a.room:
		err = errFull
	case a.strict >= 0 && int64(size) > a.strict:
		err = at.refuse(http.StatusUnprocessableEntity, "exceeds the maximum number of bytes the consumer can receive")
	default:
		a.records++
		return nil
	}
	a.body.Truncate(before)
	return err
}

func (p place) refuse(status int, reason string) error {
	f := refuse(status, "The record at offset %d of partition %d of %s %s. To pass it, seek to offset %d.",
		p.Offset, p.Partition, p.Topic, reason, p.Offset+1)
	f.place = &p
	return f
}
