package kafka

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/txn"
	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/record"
)

// Produce 3 to 13. acks=1 means the same as acks=all: the reply follows the sync.
// With acks=0 there is no reply, and an error closes the connection so that the
// client refreshes its metadata. The request's timeout is not used, since an
// append that cannot commit fails when its leader steps down.
const (
	firstProduceVersion      = 3 // record batches
	firstProduceStorageError = 4
	firstProduceLogStart     = 5
	firstProduceZstd         = 7 // KIP-110
	firstProduceMessage      = 8 // KIP-467
	firstFlexibleProduce     = 9
	firstProduceLeaderHint   = 10 // KIP-951
	firstProduceAbortable    = 11 // KIP-890
	firstProduceEnrolling    = 12 // KIP-890's second version: a batch adds its partition to the transaction
	firstProduceTopicID      = 13 // KIP-516

	acksNone, acksLeader, acksAll = 0, 1, -1
)

var (
	errInvalidAcks  = fmt.Errorf("acks must be 0, 1 or -1: %w", kerr.InvalidRequiredAcks)
	errEarlyZstd    = fmt.Errorf("%w: zstd needs Produce version %d", record.ErrCodec, firstProduceZstd)
	errTooManyParts = fmt.Errorf("%w: it names more than %d topics or partitions", errProtocol, maxRequestPartitions)
)

// produceState is a Produce in flight. Its slices are reused with the call.
type produceState struct {
	acks    int16
	topics  []produceTopic
	parts   []producePart // of all topics, in order
	pending atomic.Int32  // appends that are not done
	pinned  atomic.Bool   // a failed append may still refer to the request's bytes
	charged int           // for topics and parts

	transactionalID []byte // in the request's bytes
}

type produceTopic struct {
	ref   broker.TopicRef
	parts int
}

type producePart struct {
	partition.Append
	index int32
	call  *call
}

func (p *produceState) reset() {
	clear(p.topics)
	clear(p.parts)
	p.topics, p.parts, p.charged = p.topics[:0], p.parts[:0], 0
	p.transactionalID = nil
	p.pinned.Store(false)
}

func (call *call) decodeProduce(d *decoder) error {
	p := &call.produce
	p.transactionalID = d.text()
	p.acks = d.Int16()
	d.Int32() // timeout

	topics := d.arrayLen()
	if err := call.makeRoom(topics, 0); err != nil {
		return err
	}
	for ; topics > 0 && d.Ok(); topics-- {
		var topic produceTopic
		if call.version >= firstProduceTopicID {
			topic.ref.ID = d.Uuid()
		} else {
			name := d.text()
			if len(name) > maxTopicBytes {
				return errLongTopic
			}
			topic.ref.Name = string(name)
			p.charged += len(name) // It outlasts the body, whose share of the lease goes on covering it.
		}
		topic.parts = d.arrayLen()
		if err := call.makeRoom(0, topic.parts); err != nil {
			return err
		}
		for range topic.parts {
			index, batch := d.Int32(), d.bytes()
			d.skipTags()
			p.parts = append(p.parts, producePart{Append: partition.Append{Batch: batch, Start: -1}, index: index, call: call})
		}
		d.skipTags()
		p.topics = append(p.topics, topic)
	}
	d.skipTags()
	if !d.Ok() {
		return errMalformed
	}
	return nil
}

// makeRoom accounts for entries before they exist, since each is many times
// larger in memory than the least that it can be on the wire.
func (call *call) makeRoom(topics, parts int) error {
	p := &call.produce
	if topics > maxRequestPartitions || len(p.parts)+parts > maxRequestPartitions {
		return errTooManyParts
	}
	if call.leased {
		n := topics*int(unsafe.Sizeof(produceTopic{})) + parts*int(unsafe.Sizeof(producePart{}))
		if err := call.charge(n); err != nil {
			return err
		}
		p.charged += n
	}
	p.topics, p.parts = slices.Grow(p.topics, topics), slices.Grow(p.parts, parts)
	return nil
}

// startAppends runs on the reader, which keeps a connection's batches in order.
func (call *call) startAppends() {
	p := &call.produce
	p.pending.Store(int32(len(p.parts)) + 1) // the extra one keeps the call ours until the loop ends
	var writes []broker.Write
	parts := p.parts
	for _, topic := range p.topics {
		for i := range parts[:topic.parts] {
			part := &parts[i]
			part.Append.Done = part
			err := call.checkPart(part)
			switch {
			case err != nil:
			case len(p.transactionalID) > 0:
				writes = append(writes, broker.Write{Topic: topic.ref, Partition: part.index, Append: &part.Append})
			default:
				err = call.client.session.Produce(topic.ref, part.index, &part.Append)
			}
			if err != nil {
				part.Err = err
				p.pending.Add(-1)
			}
		}
		parts = parts[topic.parts:]
	}
	if writes != nil {
		call.startInTransaction(writes)
	}
	call.throttleMillis = max(call.throttleMillis, call.client.unitsPause(cluster.Producing))
	call.appendDone()
}

// startInTransaction holds the reader up while the coordinator is asked, as it is
// for a transaction's first batch in each partition.
func (call *call) startInTransaction(writes []broker.Write) {
	c, p := call.client, &call.produce
	c.session.ProduceInTransaction(c.ctx, string(p.transactionalID), call.version >= firstProduceEnrolling, writes)
	for _, w := range writes {
		if w.Err != nil {
			c.session.CountRefused(w.Topic, w.Err)
			w.Append.Err = produceRefusal(w.Err, call.version)
			p.pending.Add(-1)
		}
	}
}

// produceRefusal gives a coordinator's refusal a code that producers know in a Produce.
func produceRefusal(err error, version int16) error {
	if errors.Is(err, coordinator.ErrUnavailable) || errors.Is(err, txn.ErrConcurrent) && version < firstProduceEnrolling {
		return recoded{err, kerr.NotEnoughReplicas} // retried, without a search for leaders
	}
	return writeRefusal(err, version >= firstProduceAbortable)
}

func (call *call) checkPart(part *producePart) error {
	p := &call.produce
	switch {
	case p.acks != acksNone && p.acks != acksLeader && p.acks != acksAll:
		return errInvalidAcks
	case call.version < firstProduceZstd && len(part.Batch) >= record.HeaderSize && part.Batch.Codec() == record.Zstd:
		return errEarlyZstd
	}
	return nil
}

// Done is called by the partition.
func (part *producePart) Done() {
	if part.Err != nil {
		part.call.produce.pinned.Store(true)
	}
	part.call.appendDone()
}

// appendDone frees the request's bytes after its last append, and not with its
// reply, which a client can put off for as long as it does not read.
func (call *call) appendDone() {
	p := &call.produce
	if p.pending.Add(-1) > 0 {
		return
	}
	if !p.pinned.Load() {
		memory.Put(call.body)
	}
	call.body = nil
	for i := range p.parts {
		p.parts[i].Batch = nil
	}
	call.keepCharged(p.charged)
	call.markReady()
}

func answerProduce(c *client, call *call) error {
	p := &call.produce
	if p.acks == acksNone {
		for i := range p.parts {
			if err := p.parts[i].Err; err != nil {
				return fmt.Errorf("a Produce with acks=0 failed: %w", err)
			}
		}
		return nil
	}
	start := c.beginReply(call.header)
	e := encoder{buf: c.out, flexible: call.flexible}
	e.length(len(p.topics))
	var hints leaderHints
	parts := p.parts
	for _, topic := range p.topics {
		e.topic(topic.ref, call.version >= firstProduceTopicID)
		e.length(topic.parts)
		for i := range parts[:topic.parts] {
			part := &parts[i]
			part.encode(&e, call.version)
			var leader []byte
			if call.version >= firstProduceLeaderHint {
				leader = hints.leader(c, topic.ref, part.index, part.Err)
			}
			e.endStructWith(leader)
		}
		parts = parts[topic.parts:]
		e.endStruct()
	}
	e.int32(call.throttleMillis)
	e.endStructWith(hints.endpoints())
	c.out = e.buf
	c.endReply(start, 0)
	return nil
}

func (part *producePart) encode(e *encoder, version int16) {
	offset, appendTime := part.Offset, part.AppendTime
	if part.Err != nil {
		offset, appendTime = -1, record.NoTimestamp
	}
	e.int32(part.index)
	e.int16(logErrorCode(part.Err, version >= firstProduceStorageError))
	e.int64(int64(offset))
	e.int64(appendTime)
	if version >= firstProduceLogStart {
		e.int64(int64(part.Start)) // also with an error: it tells a producer why it is unknown
	}
	if version >= firstProduceMessage {
		e.length(0) // errors of single records
		e.text(errorMessage(part.Err))
	}
}
