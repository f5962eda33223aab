package kafka_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) deleteRecords(topic string, partition int32, before int64) kmsg.DeleteRecordsResponseTopicPartition {
	c.t.Helper()
	req := &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: before}},
	}}}
	return c.roundTrip(req).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0]
}

func (c *conn) startOffset(topic string) int64 {
	c.t.Helper()
	return listed(c.roundTrip(listOffsetsRequest(topic, -2))).Offset
}

func TestDeleteRecords(t *testing.T) {
	n := startNode(t)
	c := dial(t, n.addr)
	c.createTopic("orders", 1)
	c.produce("orders", batchOf("0", "1"))
	c.produce("orders", batchOf("2", "3", "4"))
	for _, step := range []struct {
		topic         string
		partition     int32
		before, start int64
		code          *kerr.Error
	}{
		{"orders", 0, 6, -1, kerr.OffsetOutOfRange},
		{"orders", 0, -2, -1, kerr.OffsetOutOfRange},
		{"orders", 1, 0, -1, kerr.UnknownTopicOrPartition},
		{"missing", 0, 0, -1, kerr.UnknownTopicOrPartition},
		{"orders", 0, 3, 3, nil},
		{"orders", 0, 1, 3, nil},
	} {
		answer := c.deleteRecords(step.topic, step.partition, step.before)
		wantCode(t, answer.ErrorCode, step.code)
		equal(t, "start", answer.LowWatermark, step.start)
	}

	n.restart()
	c = dial(t, n.addr)
	equal(t, "start", c.startOffset("orders"), 3)
	wantCode(t, c.fetch(fetchRequest("orders", 2))[0].ErrorCode, kerr.OffsetOutOfRange)
	if values := valuesIn(t, c.fetch(fetchRequest("orders", 3))[0]); !slices.Contains(values, "3") {
		t.Errorf("from the start: %q", values)
	}
	equal(t, "start after deleting all", c.deleteRecords("orders", 0, -1).LowWatermark, 5)
	c.produce("orders", batchOf("5"))
	equal(t, "end", c.endOffset("orders"), 6)
}

func TestRetention(t *testing.T) {
	n := startNode(t)
	c := dial(t, n.addr)
	c.createTopic("kept", 1)
	c.createTopic("brief", 1, "retention.ms", "1")
	c.createTopic("shortened", 1)
	c.createTopic("small", 1, "retention.bytes", "50000")
	event := strings.Repeat("x", 10_000)
	for range 20 {
		for _, topic := range []string{"kept", "brief", "shortened", "small"} {
			c.produce(topic, batchOf(event))
		}
	}
	wantCode(t, c.alter(topicEdit("shortened", setTo("retention.ms", "1")))[0].ErrorCode, nil)

	eventually(t, "retention has run", func() bool {
		return c.startOffset("brief") == 20 && c.startOffset("shortened") == 20 && c.startOffset("small") >= 14
	})
	n.restart()
	c = dial(t, n.addr)
	equal(t, "start with the default retention", c.startOffset("kept"), 0)
	equal(t, "start of the emptied topic", c.startOffset("brief"), 20)
	equal(t, "end of the emptied topic", c.endOffset("brief"), 20)
	if start := c.startOffset("small"); start < 14 || start > 15 {
		t.Errorf("50,000 bytes take 5 of these events, and %d are left", 20-start)
	}
}
