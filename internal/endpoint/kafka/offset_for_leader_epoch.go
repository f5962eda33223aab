package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/record"
)

// offsetForLeaderEpoch serves OffsetForLeaderEpoch 0 to 4, with which a consumer
// checks that its position outlived a change of leader (KIP-320).
func offsetForLeaderEpoch(_ context.Context, c *client, req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			epoch, end := record.NoEpoch, record.Offset(-1)
			log, err := c.session.Offsets(broker.TopicRef{Name: t.Topic}, p.Partition, record.Epoch(p.CurrentLeaderEpoch))
			if err == nil {
				epoch, end = log.EndOfEpoch(record.Epoch(p.LeaderEpoch))
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errorCode(err), LeaderEpoch: int32(epoch), EndOffset: int64(end),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
