package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
)

// describeProducers serves DescribeProducers 0 (KIP-664). Only a leader answers.
func describeProducers(ctx context.Context, c *client, req *kmsg.DescribeProducersRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeProducersResponse()
	first := firstTimes[broker.TopicPartition]()
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			at := broker.TopicPartition{Topic: t.Topic, Partition: index}
			if !first(at) {
				continue
			}
			producers, err := c.session.Producers(ctx, at)
			answer := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: errorCode(err)}
			for _, p := range producers {
				answer.ActiveProducers = append(answer.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: int64(p.TransactionStart),
				})
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
