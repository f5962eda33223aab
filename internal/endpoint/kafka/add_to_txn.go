package kafka

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/coordinator/txn"
)

// addPartitionsToTxn serves AddPartitionsToTxn 0 to 3, for the classic protocol.
func addPartitionsToTxn(ctx context.Context, c *client, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	var partitions []broker.TopicPartition
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			partitions = append(partitions, broker.TopicPartition{Topic: t.Topic, Partition: index})
		}
	}
	refused, err := c.session.AddPartitions(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, partitions)
	if len(refused) > 0 {
		err = kerr.OperationNotAttempted
	}
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, t := range req.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			own := refused[broker.TopicPartition{Topic: t.Topic, Partition: index}]
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{
				Partition: index, ErrorCode: coordinatorCode(cmp.Or(own, err), req.Version >= 2),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// addOffsetsToTxn serves AddOffsetsToTxn 0 to 4, for the classic protocol.
func addOffsetsToTxn(ctx context.Context, c *client, req *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	err := c.session.AddGroup(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Group)
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: coordinatorCode(err, req.Version >= 2)}
}
