package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/record"
)

// deleteRecords serves versions 0 to 2, which all mean the same.
func deleteRecords(ctx context.Context, c *client, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, t := range req.Topics {
		trim := func(ctx context.Context, p kmsg.DeleteRecordsRequestTopicPartition) kmsg.DeleteRecordsResponseTopicPartition {
			start, err := c.session.DeleteRecords(ctx, t.Topic, p.Partition, record.Offset(p.Offset))
			if err != nil {
				start = -1
			}
			return kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: int64(start), ErrorCode: errorCode(err)}
		}
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: changeEach(ctx, t.Partitions, trim)})
	}
	return resp
}
