package kafka_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/record"
)

func wantValues(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got events %.20q, want %.20q", got, want)
	}
}

// edited returns the batch after a change, with a length and checksum that hold.
func edited(t testing.TB, batch []byte, change func(*kmsg.RecordBatch)) []byte {
	var b kmsg.RecordBatch
	must(t, b.ReadFrom(batch))
	change(&b)
	b.Length = int32(record.HeaderSize - 12 + len(b.Records))
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

// bomb is a batch of under 100 KB that expands beyond the limit.
func bomb(t testing.TB) []byte {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, err := w.Write(make([]byte, 1<<20))
	must(t, err)
	must(t, w.Close())
	return edited(t, batchOf("x"), func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = int16(record.Gzip), bytes.Repeat(member.Bytes(), record.MaxUncompressed>>20+1)
	})
}

func TestProduceAtEveryVersion(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	id := c.createTopic("orders", 2)
	var want []string
	for version := int16(3); version <= 13; version++ {
		value := fmt.Sprint("version ", version)
		req := produceRequest("orders", batchOf(value), batchOf("a", "b"), batchOf("no such partition"))
		req.Version, req.Acks, req.Topics[0].TopicID = version, []int16{1, -1}[version%2], id
		parts := produced(c.roundTrip(req))
		for i, offset := range []int{len(want), 2 * len(want), -1} {
			equal(t, "partition", parts[i].Partition, int32(i))
			equal(t, "offset", parts[i].BaseOffset, int64(offset))
			equal(t, "append time", parts[i].LogAppendTime, -1)
		}
		wantCode(t, parts[0].ErrorCode, nil)
		wantCode(t, parts[2].ErrorCode, kerr.UnknownTopicOrPartition)
		equal(t, "has a message", parts[2].ErrorMessage != nil, version >= 8)
		equal(t, "has the log's start", parts[0].LogStartOffset == 0, version >= 5)
		want = append(want, value)
	}
	wantValues(t, c.values("orders"), want...)
}

func TestBadBatchIsRefusedAlone(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 2, "max.message.bytes", "100000",
		"message.timestamp.before.max.ms", "3600000", "message.timestamp.after.max.ms", "3600000")
	now, day := time.Now().UnixMilli(), (24 * time.Hour).Milliseconds()
	flipped := batchOf("event")
	flipped[len(flipped)-2] ^= 1
	edit := func(change func(*kmsg.RecordBatch)) []byte { return edited(t, batchOf("a", "b"), change) }

	for name, bad := range map[string]struct {
		batch []byte
		want  *kerr.Error
	}{
		"wrong checksum":    {flipped, kerr.CorruptMessage},
		"count too high":    {edit(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), kerr.InvalidRecord},
		"count too low":     {edit(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }), kerr.InvalidRecord},
		"cut short":         {batchOf("event")[:record.HeaderSize], kerr.InvalidRecord},
		"null":              {nil, kerr.InvalidRecord},
		"two batches":       {slices.Concat(batchOf("a"), batchOf("b")), kerr.InvalidRecord},
		"control":           {edit(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kerr.InvalidRecord},
		"oversized":         {batchOf(strings.Repeat("x", 100_000)), kerr.MessageTooLarge},
		"bomb":              {bomb(t), kerr.MessageTooLarge},
		"too old":           {batchAt(record.None, now, now-day), kerr.InvalidTimestamp},
		"too old and unset": {batchAt(record.LZ4, -1, now-day), kerr.InvalidTimestamp},
		"too new":           {batchAt(record.None, now+day, now), kerr.InvalidTimestamp},
		"transactional without an id": {edit(func(b *kmsg.RecordBatch) {
			b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = 0x10, 7, 0, 0
		}), kerr.TransactionalIDAuthorizationFailed},
	} {
		parts := produced(c.roundTrip(produceRequest("orders", bad.batch, batchOf("good"))))
		equal(t, name, kerr.TypedErrorForCode(parts[0].ErrorCode), bad.want)
		wantCode(t, parts[1].ErrorCode, nil)
		equal(t, "events stored by "+name, c.endOffset("orders"), 0)
	}
	c.produce("orders", batchAt(record.None, -1, now))
}

func TestProduceRequestErrors(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	for want, change := range map[*kerr.Error]func(*kmsg.ProduceRequest){
		kerr.InvalidRequiredAcks:        func(r *kmsg.ProduceRequest) { r.Acks = 2 },
		kerr.UnsupportedCompressionType: func(r *kmsg.ProduceRequest) { r.Version = 6 },
		kerr.UnknownTopicOrPartition:    func(r *kmsg.ProduceRequest) { r.Topics[0].Topic = "other" },
		kerr.UnknownTopicID:             func(r *kmsg.ProduceRequest) { r.Version, r.Topics[0].TopicID = 13, [16]byte{1} },
	} {
		req := produceRequest("orders", batchAt(record.Zstd, 1))
		change(req)
		wantCode(t, produced(c.roundTrip(req))[0].ErrorCode, want)
	}
	equal(t, "events stored", c.endOffset("orders"), 0)
}

func TestAppendTimeReplacesAnyTimestamp(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1, "message.timestamp.type", "LogAppendTime", "message.timestamp.before.max.ms", "1")
	before := time.Now().UnixMilli()
	p := produced(c.roundTrip(produceRequest("orders", batchAt(record.Snappy, 5))))[0]
	wantCode(t, p.ErrorCode, nil)
	equal(t, "append time is recent", p.LogAppendTime >= before, true)
	equal(t, "stored timestamp", listed(c.roundTrip(listOffsetsRequest("orders", 0))).Timestamp, p.LogAppendTime)
}

func TestMinInsyncReplicasIsCappedAtTheReplicaCount(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1, "min.insync.replicas", "2")
	c.produce("orders", batchOf("as Apache Kafka 4 does"))
}

func TestAcksZeroGetsNoReplyAndAnErrorCloses(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	req := produceRequest("orders", batchOf("quiet"))
	req.Acks = 0
	c.send(req, req)
	wantValues(t, c.values("orders"), "quiet", "quiet")
	req.Topics[0].Topic = "other"
	c.send(req)
	c.wantClosed()
}

func (c *conn) initProducer(req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	c.t.Helper()
	return c.roundTrip(req).(*kmsg.InitProducerIDResponse)
}

func TestInitProducerID(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	seen := map[int64]bool{}
	for range 2 {
		c := dial(t, n.addr)
		for version := range int16(6) {
			resp := c.initProducer(&kmsg.InitProducerIDRequest{Version: version, ProducerID: 0, ProducerEpoch: 3})
			wantCode(t, resp.ErrorCode, nil)
			equal(t, "epoch", resp.ProducerEpoch, 0)
			equal(t, "id is new", resp.ProducerID >= 0 && !seen[resp.ProducerID], true)
			seen[resp.ProducerID] = true
		}
		n.restart()
	}
	c := dial(t, n.addr)
	wantCode(t, c.initProducer(&kmsg.InitProducerIDRequest{Version: 4, ProducerID: 5, ProducerEpoch: -1}).ErrorCode, kerr.InvalidRequest)
	wantCode(t, c.initProducer(&kmsg.InitProducerIDRequest{TransactionalID: new("")}).ErrorCode, kerr.InvalidRequest)
}

func TestIdempotence(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	c := dial(t, n.addr)
	c.createTopic("orders", 1)
	producer := c.initProducer(&kmsg.InitProducerIDRequest{}).ProducerID
	request := func(epoch int16, sequence int32) kmsg.Request {
		batch := batchOf(fmt.Sprint(epoch, "/", sequence))
		batch.SetProducer(producer, epoch, sequence)
		return produceRequest("orders", batch)
	}
	type step struct {
		epoch    int16
		sequence int32
		offset   int64
		err      *kerr.Error
	}
	pipeline := func(steps ...step) {
		t.Helper()
		var reqs []kmsg.Request
		for _, s := range steps {
			reqs = append(reqs, request(s.epoch, s.sequence))
		}
		c.send(reqs...)
		for i, s := range steps {
			p := produced(c.receive(reqs[i]))[0]
			equal(t, "outcome", step{s.epoch, s.sequence, p.BaseOffset, kerr.TypedErrorForCode(p.ErrorCode)}, s)
		}
	}
	pipeline(step{0, 0, 0, nil}, step{0, 1, 1, nil}, step{0, 0, 0, nil}, step{0, 3, -1, kerr.OutOfOrderSequenceNumber}, step{0, 2, 2, nil})
	n.restart()
	c = dial(t, n.addr)
	pipeline(step{0, 1, 1, nil}, step{0, 4, -1, kerr.OutOfOrderSequenceNumber}, step{0, 3, 3, nil},
		step{1, 4, -1, kerr.OutOfOrderSequenceNumber}, step{1, 0, 4, nil}, step{0, 4, -1, kerr.InvalidProducerEpoch})
	wantValues(t, c.values("orders"), "0/0", "0/1", "0/2", "0/3", "1/0")
}
