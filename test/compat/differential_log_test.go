package compat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	transactionalBatch = 0x10
	controlBatch       = 0x20
	maxBatchBytes      = 1000
)

// A place is a partition that may not exist.
type place struct {
	topic     string
	id        [16]byte
	partition int32
}

// sequenceTopic is a sequence's own topic.
type sequenceTopic struct {
	*sequence
	id   [16]byte
	ends []int64 // by partition, near enough
}

func (s *sequence) newTopic(partitions int32, settings ...string) *sequenceTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: s.name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	created := s.change(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: adminTimeout, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	return &sequenceTopic{s, created.(*kmsg.CreateTopicsResponse).Topics[0].TopicID, make([]int64, partitions)}
}

func (t *sequenceTopic) realPlace() place { return place{t.name, t.id, t.Int32N(int32(len(t.ends)))} }

func (t *sequenceTopic) place() place {
	return mostly(t.sequence, t.realPlace(), place{t.name, t.id, 9}, place{"missing", unknownTopicID, 0})
}

// offset is in the log, or just outside.
func (t *sequenceTopic) offset(p place) int64 {
	end := t.ends[int(p.partition)%len(t.ends)]
	return mostly(t.sequence, t.Int64N(end+1), -5, end+100)
}

func (t *sequenceTopic) leaderEpoch() int32 { return mostly[int32](t.sequence, -1, 1000) }

// A writer is a producer's id, epoch and next sequence numbers.
type writer struct {
	id    int64
	epoch int16
	next  map[int32]int32
}

func (t *sequenceTopic) newBatch(w writer, sequence int32) (b kmsg.RecordBatch) {
	b = kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, NumRecords: 1 + t.Int32N(3), FirstTimestamp: epoch + t.Int64N(1000),
		ProducerID: w.id, ProducerEpoch: w.epoch, FirstSequence: sequence,
	}
	for i := range b.NumRecords {
		t.addRecord(&b, i, fmt.Append(nil, "key-", t.IntN(5)), pick(t.sequence, []byte("value"), []byte{}, nil))
	}
	return b
}

func (t *sequenceTopic) addRecord(b *kmsg.RecordBatch, delta int32, key, value []byte) {
	r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: t.Int64N(100), Key: key, Value: value}
	body := r.AppendTo(nil)[1:] // without its length
	b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
	b.LastOffsetDelta, b.NumRecords, b.MaxTimestamp = delta, max(b.NumRecords, delta+1), max(b.MaxTimestamp, b.FirstTimestamp+r.TimestampDelta64)
}

func sealBatch(b kmsg.RecordBatch) []byte {
	b.Length = int32(batchHeaderEnd - batchLengthEnd + len(b.Records))
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[batchChecksum:], batchSum(data))
	return data
}

// produce reports whether the batch was accepted.
func (t *sequenceTopic) produce(version int16, transaction *string, p place, batch []byte) bool {
	acks := pick[int16](t.sequence, 1, -1)
	if transaction == nil { // Kafka lets a transaction begin before it looks at acks.
		acks = mostly(t.sequence, acks, 2)
	}
	return t.produceWith(acks, version, transaction, p, batch)
}

func (t *sequenceTopic) produceWith(acks, version int16, transaction *string, p place, batch []byte) bool {
	answer := t.ask(&kmsg.ProduceRequest{
		Version: version, TransactionID: transaction, Acks: acks, TimeoutMillis: adminTimeout,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: p.topic, TopicID: p.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.partition, Records: batch}},
		}},
	}).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if answer.ErrorCode == 0 {
		t.ends[p.partition] = max(t.ends[p.partition], answer.BaseOffset+1)
	}
	return answer.ErrorCode == 0
}

func (t *sequenceTopic) producePlain() {
	b, p := t.newBatch(writer{id: -1, epoch: -1}, -1), t.place()
	flaw := mostly(t.sequence, "", "a wrong checksum", "two batches")
	if !t.flawed && t.sometimes() {
		t.flawed = true
		flaw = pick(t.sequence, "no key", "too large", "a future time", "a wrong count", "a skipped offset", "a control batch", "no records", "zstd")
	}
	switch flaw {
	case "no key":
		t.addRecord(&b, b.NumRecords, nil, nil)
	case "too large":
		t.addRecord(&b, b.NumRecords, []byte("key"), make([]byte, maxBatchBytes))
	case "a future time":
		b.FirstTimestamp, b.MaxTimestamp = b.FirstTimestamp+1e9, b.MaxTimestamp+1e9
	case "a wrong count":
		b.NumRecords++
	case "a skipped offset":
		t.addRecord(&b, b.NumRecords+1, []byte("key"), nil)
		b.NumRecords--
	case "a control batch":
		b.Attributes |= controlBatch
	case "no records":
		b.Records, b.NumRecords, b.LastOffsetDelta = nil, 0, -1
	case "zstd":
		compressor, _ := kgo.DefaultCompressor(kgo.ZstdCompression()) // It fails only for an unknown codec.
		records, codec := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = records, int16(codec)
	}
	batch := sealBatch(b)
	switch t.remark = flaw; flaw {
	case "a wrong checksum":
		batch[batchChecksum]++
	case "two batches":
		batch = slices.Concat(batch, batch)
	}
	t.produce(t.version(kmsg.Produce, 3), nil, p, batch)
}

func (t *sequenceTopic) fetch(sizes ...int32) {
	request, part, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition(), t.place()
	part.Partition, part.FetchOffset, part.CurrentLeaderEpoch = p.partition, t.offset(p), t.leaderEpoch()
	part.PartitionMaxBytes = pick(t.sequence, sizes...)
	request.Version, request.IsolationLevel = t.version(kmsg.Fetch), pick[int8](t.sequence, 0, 1)
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, TopicID: p.id, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	// Only the leader lists offsets. A follower would serve the Fetch, and may lag.
	t.caudal.call(offsetsRequest(1, 0, p, -1, -1))
	t.ask(request)
}

func offsetsRequest(version int16, isolation int8, p place, leaderEpoch int32, time int64) kmsg.Request {
	return &kmsg.ListOffsetsRequest{
		Version: version, ReplicaID: -1, IsolationLevel: isolation, TimeoutMillis: adminTimeout,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: p.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
			{Partition: p.partition, CurrentLeaderEpoch: leaderEpoch, Timestamp: time},
		}}},
	}
}

func (t *sequenceTopic) listOffsets(times ...int64) {
	t.ask(offsetsRequest(t.version(kmsg.ListOffsets), pick[int8](t.sequence, 0, 1), t.place(), t.leaderEpoch(), pick(t.sequence, times...)))
}

func (t *sequenceTopic) deleteRecords() {
	p := t.place()
	t.ask(&kmsg.DeleteRecordsRequest{
		Version: t.version(kmsg.DeleteRecords), TimeoutMillis: adminTimeout,
		Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: p.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{
			{Partition: p.partition, Offset: mostly(t.sequence, t.offset(p), -1)},
		}}},
	})
}

func (t *sequenceTopic) describeProducers() {
	p := t.place()
	t.ask(&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: p.topic, Partitions: []int32{p.partition}}}})
}

// idempotentWriter also keeps its accepted batches, to send them again.
type idempotentWriter struct {
	*sequenceTopic
	writer
	accepted []func()
}

func (t *sequenceTopic) newIdempotentWriter() *idempotentWriter {
	given := t.ask(&kmsg.InitProducerIDRequest{Version: t.version(kmsg.InitProducerID), ProducerID: -1, ProducerEpoch: -1}).(*kmsg.InitProducerIDResponse)
	return &idempotentWriter{sequenceTopic: t, writer: writer{given.ProducerID, given.ProducerEpoch, map[int32]int32{}}}
}

func (w *idempotentWriter) write() {
	p, as := w.realPlace(), w.writer
	sequence, known := w.next[p.partition]
	if known {
		as.epoch = mostly(w.sequence, w.epoch, w.epoch+1, max(w.epoch-1, 0))
		sequence = mostly(w.sequence, sequence, sequence+1, sequence+100, 0)
	}
	b := w.newBatch(as, sequence)
	send := func() bool { return w.produce(w.version(kmsg.Produce, 3), nil, p, sealBatch(b)) }
	if send() {
		w.next[p.partition], w.accepted = sequence+b.NumRecords, append(w.accepted, func() { send() })
	}
}

func (w *idempotentWriter) repeat() {
	if len(w.accepted) > 0 {
		pick(w.sequence, w.accepted...)()
	}
}

func (w *idempotentWriter) raiseEpoch() {
	w.epoch++
	for partition := range w.next {
		w.next[partition] = 0
	}
}

func logMoves(s *sequence) []func() {
	const appendTime = "message.timestamp.type=LogAppendTime"
	kind := pick(s, "cleanup.policy=delete", "cleanup.policy=compact,delete", "cleanup.policy=compact", appendTime)
	t := s.newTopic(2, kind, fmt.Sprint("max.message.bytes=", maxBatchBytes))
	list := func() {
		times := []int64{-1, -2, -4, -5, -9, epoch + s.Int64N(1200), epoch + s.Int64N(1200)}
		if kind != appendTime { // where ties for the newest time depend on the clock
			times = append(times, -3, -3)
		}
		t.listOffsets(times...)
	}
	fetch := func() { t.fetch(1, 200, 1<<20, 1<<20) }
	w, other := t.newIdempotentWriter(), t.newIdempotentWriter()
	return []func(){
		t.producePlain, t.producePlain, t.producePlain, w.write, w.write, w.write, w.write, w.repeat, w.repeat, w.raiseEpoch, other.write,
		fetch, fetch, fetch, list, list, list, t.deleteRecords, t.describeProducers,
	}
}
