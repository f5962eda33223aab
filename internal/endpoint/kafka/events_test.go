package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/record"
)

// Requests and replies of the data path, at the last versions that name topics.

func batchOf(values ...string) record.Batch {
	var b record.Builder
	for _, value := range values {
		b.Add(record.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)})
	}
	return b.Batch()
}

func batchAt(codec record.Codec, timestamps ...int64) record.Batch {
	b := record.Builder{Codec: codec}
	for _, timestamp := range timestamps {
		b.Add(record.Record{Timestamp: timestamp, Value: []byte("event")})
	}
	return b.Batch()
}

// produceRequest sends the first batch to partition 0, the next to 1, and so on.
func produceRequest(topic string, batches ...[]byte) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: topic}
	for i, batch := range batches {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch})
	}
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{t}}
}

func produced(resp kmsg.Response) []kmsg.ProduceResponseTopicPartition {
	return resp.(*kmsg.ProduceResponse).Topics[0].Partitions
}

// produce fails the test unless every batch is stored.
func (c *conn) produce(topic string, batches ...[]byte) {
	c.t.Helper()
	for _, p := range produced(c.roundTrip(produceRequest(topic, batches...))) {
		wantCode(c.t, p.ErrorCode, nil)
	}
}

// fetchRequest reads partition 0 at the first offset, 1 at the next, and so on, without waiting.
func fetchRequest(topic string, offsets ...int64) *kmsg.FetchRequest {
	t := kmsg.FetchRequestTopic{Topic: topic}
	for i, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(i), offset, 16<<20
		t.Partitions = append(t.Partitions, p)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.Topics = 12, 1, []kmsg.FetchRequestTopic{t}
	return req
}

// longPoll is a fetchRequest that would outwait the test.
func longPoll(topic string, offsets ...int64) *kmsg.FetchRequest {
	req := fetchRequest(topic, offsets...)
	req.MaxWaitMillis = int32((2 * patience).Milliseconds())
	return req
}

func fetched(resp kmsg.Response) (parts []kmsg.FetchResponseTopicPartition) {
	for _, t := range resp.(*kmsg.FetchResponse).Topics {
		parts = append(parts, t.Partitions...)
	}
	return parts
}

func (c *conn) fetch(req *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return fetched(c.roundTrip(req))
}

func valuesIn(t testing.TB, p kmsg.FetchResponseTopicPartition) (values []string) {
	t.Helper()
	wantCode(t, p.ErrorCode, nil)
	for batch, err := range record.Split(p.RecordBatches) {
		must(t, err)
		must(t, batch.Verify())
		for r, err := range batch.Records() {
			must(t, err)
			values = append(values, string(r.Value))
		}
	}
	return values
}

// values returns what partition 0 holds.
func (c *conn) values(topic string) []string {
	c.t.Helper()
	return valuesIn(c.t, c.fetch(fetchRequest(topic, 0))[0])
}

func listOffsetsRequest(topic string, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 11, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
}

func listed(resp kmsg.Response) kmsg.ListOffsetsResponseTopicPartition {
	return resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
}

// logEnd returns the next offset and the leader epoch of partition 0.
func (c *conn) logEnd(topic string) (offset int64, epoch int32) {
	c.t.Helper()
	p := listed(c.roundTrip(listOffsetsRequest(topic, -1)))
	wantCode(c.t, p.ErrorCode, nil)
	return p.Offset, p.LeaderEpoch
}

func (c *conn) endOffset(topic string) int64 {
	c.t.Helper()
	offset, _ := c.logEnd(topic)
	return offset
}
