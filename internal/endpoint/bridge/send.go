package bridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/event"
	"caudal/internal/partition"
	"caudal/internal/record"
)

const (
	maxSendBody = 8 << 20
	maxRecords  = 100_000 // in a request
	// copies is about how often a request's body is in memory at once.
	copies = 5
	// recordFraming is more than a batch adds to a record or to a header.
	recordFraming = 32

	anyPartition = -1
)

type sentRecord struct {
	Key       json.RawMessage     `json:"key"`
	Value     json.RawMessage     `json:"value"`
	Partition *int32              `json:"partition"`
	Timestamp *int64              `json:"timestamp"`
	Headers   web.Headers[header] `json:"headers"`
}

// parcel is a batch for one partition.
type parcel struct {
	partition int32
	records   record.Builder
	append    *partition.Append
	err       error // why it was not begun
	refusal   *failure
}

// packing gathers a request's records into parcels.
type packing struct {
	format format
	topic  *cluster.Topic
	// inPath is the partition that the path names, and keyless where records without a key go otherwise.
	inPath, keyless int32
	now             int64

	parcels []*parcel
	open    map[int32]*parcel
	slots   []slot // in the order of the records
}

type slot struct {
	*parcel
	index int
}

type sentAt struct {
	Partition int32         `json:"partition"`
	Offset    record.Offset `json:"offset"`
}

// send answers once the records are durable, even with async=true.
func (c *call) send() error {
	p, err := c.beginPacking()
	if err != nil {
		return err
	}
	flight := web.NewFlight(c.Budget)
	if err = c.pack(p, flight); err == nil {
		c.dispatch(p, flight)
	}
	// A parcel's own error has its own entry.
	if landed := flight.Wait(c.ctx); err != nil || landed != nil && c.ctx.Err() != nil {
		return cmp.Or(err, landed)
	}
	var failed error
	for _, parcel := range p.parcels {
		parcel.err = cmp.Or(parcel.err, parcel.append.Err)
		failed = cmp.Or(failed, parcel.err)
	}
	if strings.EqualFold(c.r.URL.Query().Get("async"), "true") {
		return c.finish(failed)
	}
	return c.report(p, failed)
}

func (c *call) beginPacking() (*packing, error) {
	name := c.topicRef().Name
	if err := c.session.Authorize(access.Produce, name); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(formats, func(f format) bool { return f.isIn(c.r.Header.Get("Content-Type")) })
	if at < 0 {
		return nil, malformed("Content-Type must be %s", format("{json,binary,text}").mediaType())
	}
	t, err := c.session.TopicForUse(c.ctx, name)
	if err != nil {
		return nil, err
	}
	if err := c.session.Admit(c.ctx, t); err != nil {
		return nil, err
	}
	p := &packing{
		format: formats[at], topic: t, inPath: anyPartition, keyless: c.Gate.Broker.Place(t, nil),
		now: time.Now().UnixMilli(), open: map[int32]*parcel{},
	}
	if c.r.PathValue("partition") != "" {
		p.inPath, err = c.partitionInPath(t)
	}
	return p, err
}

// pack decodes one record at a time, so that many tiny ones take no more memory than a few large ones.
func (c *call) pack(p *packing, flight *web.Flight) error {
	if err := web.LeaseBody(c.ctx, c.r, &flight.Lease, maxSendBody, copies); err != nil {
		return err
	}
	var body struct {
		Records json.RawMessage `json:"records"`
	}
	if err := web.Decode(c.r, maxSendBody, &body); err != nil {
		return err
	}
	list := json.NewDecoder(bytes.NewReader(body.Records))
	list.DisallowUnknownFields()
	if first, _ := list.Token(); first != json.Delim('[') {
		return malformed("records must be an array")
	}
	for i := 0; list.More(); i++ {
		if i == maxRecords {
			return fmt.Errorf("%w: the limit is %d records", web.ErrTooLarge, maxRecords)
		}
		var sent sentRecord
		if err := list.Decode(&sent); err != nil {
			return malformed("records[%d]: %v", i, err)
		}
		if err := p.add(i, &sent); err != nil {
			return err
		}
	}
	return nil
}

func (p *packing) add(i int, sent *sentRecord) (err error) {
	r := record.Record{Timestamp: *cmp.Or(sent.Timestamp, &p.now)}
	switch {
	case sent.Value == nil:
		return malformed("records[%d] has no value", i)
	case sent.Partition != nil && p.inPath != anyPartition:
		return malformed("records[%d] names a partition, and so does the path", i)
	case r.Timestamp < 0:
		return malformed("records[%d].timestamp is negative", i)
	}
	if r.Key, err = p.format.toBytes(sent.Key); err != nil {
		return refuse(http.StatusUnprocessableEntity, "records[%d].key %v", i, err)
	}
	if r.Value, err = p.format.toBytes(sent.Value); err != nil {
		return refuse(http.StatusUnprocessableEntity, "records[%d].value %v", i, err)
	}
	size := recordFraming + len(r.Key) + len(r.Value)
	for _, h := range sent.Headers {
		r.Headers = append(r.Headers, record.Header(h))
		size += recordFraming + len(h.Key) + len(h.Value)
	}

	index := p.keyless
	switch {
	case p.inPath != anyPartition:
		index = p.inPath
	case sent.Partition != nil:
		index = *sent.Partition
	case r.Key != nil:
		index = event.KafkaPartition(r.Key, len(p.topic.Partitions))
	}
	into := p.open[index]
	if into == nil || into.records.Size()+size > p.topic.Config.MaxMessageBytes {
		into = &parcel{partition: index}
		p.open[index], p.parcels = into, append(p.parcels, into)
	}
	p.slots = append(p.slots, slot{into, into.records.Len()})
	into.records.Add(r)
	return nil
}

func (c *call) dispatch(p *packing, flight *web.Flight) {
	for _, parcel := range p.parcels {
		parcel.append = flight.Add(parcel.records.Batch())
		if parcel.err = c.session.Produce(broker.TopicRef{ID: p.topic.ID}, parcel.partition, parcel.append); parcel.err != nil {
			flight.Done()
		}
	}
}

// report gives each record's outcome. If none was stored and all may be sent again, the status says so too.
func (c *call) report(p *packing, failed error) error {
	entries := make([]any, len(p.slots))
	again := failed != nil
	for i, s := range p.slots {
		if s.err == nil {
			entries[i], again = sentAt{s.partition, s.append.Offset + record.Offset(s.index)}, false
			continue
		}
		if s.refusal == nil { // Describing may log.
			s.refusal = c.describe(s.err)
		}
		f := s.refusal
		entries[i], again = f, again && (f.Code == http.StatusTooManyRequests || f.Code == http.StatusServiceUnavailable)
	}
	if again {
		return failed
	}
	return c.answer(map[string]any{"offsets": entries})
}
