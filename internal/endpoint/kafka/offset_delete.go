package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
)

// offsetDelete serves OffsetDelete 0 (KIP-496).
func offsetDelete(ctx context.Context, c *client, req *kmsg.OffsetDeleteRequest) kmsg.Response {
	var offsets []broker.GroupOffset
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, broker.GroupOffset{Topic: broker.TopicRef{Name: t.Topic}, Partition: p.Partition})
		}
	}
	resp := kmsg.NewPtrOffsetDeleteResponse()
	if err := c.session.DeleteOffsets(ctx, req.Group, offsets); err != nil {
		resp.ErrorCode = errorCode(err)
		return resp
	}
	for _, t := range req.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, o := range offsets[:len(t.Partitions)] {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{
				Partition: o.Partition, ErrorCode: errorCode(o.Err),
			})
		}
		offsets = offsets[len(t.Partitions):]
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
