package bridge

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"caudal/internal/cluster"
	"caudal/internal/memory"
	"caudal/internal/peer"
	"caudal/internal/record"
)

const (
	// growth is about how often a record's JSON is in memory while it is added to an answer.
	growth = 3
	// leaseStep spares small records a call to the budget each.
	leaseStep = 64 << 10
	// recordFields and headerFields are more than JSON puts around a record and a header.
	recordFields, headerFields = 512, 32
)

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

	body bytes.Buffer
	// covered is the part of the lease that is for the body.
	covered int
	// taken is the size of the records as they were written, which JSON's blanks can make far larger than the body.
	taken     int
	records   int
	delivered map[*cluster.Topic]*traffic
}

type traffic struct{ events, bytes int64 }

func (a *answer) reset() {
	a.body, a.covered, a.taken, a.records, a.delivered = bytes.Buffer{}, 0, 0, 0, map[*cluster.Topic]*traffic{}
	a.lease.Shrink(0)
}

// close gives back the memory that only making the body took.
func (a *answer) close() []byte {
	a.lease.Shrink(a.body.Cap())
	if a.records == 0 {
		return []byte("[]")
	}
	return append(a.body.Bytes(), ']')
}

// take adds a read's records, and notes in the cursor how far it has come, also beside an error.
func (a *answer) take(in *instance, read *peer.Read, k *cursor) error {
	if err := a.lease.Grow(in.ctx, memory.Capacity(read.Events.Len())); err != nil {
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
		if err == nil {
			err = batch.Verify() // Unlike a Kafka client, this one cannot.
		}
		if err != nil {
			return fmt.Errorf("read partition %d of %s: %w", at.Partition, at.Topic, err)
		}
		if sieve.Passes(batch) {
			before := a.records
			err := a.addBatch(in, at, batch, k)
			events := int64(a.records - before)
			counted.events += events
			counted.bytes += int64(len(batch)) * events / int64(max(batch.Count(), 1))
			if err != nil {
				return err
			}
		}
		k.Ahead = max(k.Ahead, batch.NextOffset()-k.Next)
	}
	return nil
}

func (a *answer) addBatch(in *instance, at place, batch record.Batch, k *cursor) (err error) {
	if batch.Codec() != record.None {
		if batch, err = batch.ExpandedWithin(in.ctx, &a.lease); err != nil {
			return err
		}
		defer a.lease.Release(cap(batch))
		defer memory.Put(batch)
	}
	for r, err := range batch.Records() {
		if err != nil {
			return err
		}
		if at.Offset = r.Offset; r.Offset < k.Next {
			continue
		}
		if err := a.makeRoom(in, &r); err != nil {
			return err
		}
		if err := a.add(in.Format, at, &r); err != nil {
			return err
		}
		k.Ahead = r.Offset + 1 - k.Next
	}
	return nil
}

// makeRoom leases what adding a record can take, which the size of a compressed read does not tell.
func (a *answer) makeRoom(in *instance, r *record.Record) error {
	size := len(r.Key) + len(r.Value)
	encoded := recordFields + in.Format.widening()*size
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
		encoded += headerFields + textFormat.widening()*len(h.Key) + binaryFormat.widening()*len(h.Value)
	}
	if a.taken += size; a.records > 0 && a.taken > a.room {
		return errFull
	}
	lacking := growth*(a.body.Len()+encoded) - a.covered
	if lacking <= 0 {
		return nil
	}
	a.covered += lacking + leaseStep
	return a.lease.Grow(in.ctx, lacking+leaseStep)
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
