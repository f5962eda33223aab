package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// offsetForLeaderEpoch serves OffsetForLeaderEpoch 0 to 4, with which a consumer
// checks that its position outlived a change of leader (KIP-320).
func offsetForLeaderEpoch(ctx context.Context, c *client, req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	var queries []peer.Query
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			queries = append(queries, peer.Query{
				Topic: broker.TopicRef{Name: t.Topic}, Partition: p.Partition, Epoch: record.Epoch(p.CurrentLeaderEpoch),
				Ask: peer.AskEndOfEpoch, OfEpoch: record.Epoch(p.LeaderEpoch),
			})
		}
	}
	c.session.Lookup(ctx, queries)
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, q := range queries[:len(t.Partitions)] {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: q.Partition, ErrorCode: errorCode(q.Err), LeaderEpoch: int32(q.Position.Epoch), EndOffset: int64(q.Position.Offset),
			})
		}
		queries = queries[len(t.Partitions):]
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
