package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
	"caudal/internal/record"
)

// txnOffsetCommit serves TxnOffsetCommit 0 to 6. Version 3 names the member
// (KIP-447), 5 adds the group to the transaction (KIP-890), and 6 has topic ids
// and finer codes (KIP-1319).
func txnOffsetCommit(ctx context.Context, c *client, req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	var offsets []broker.GroupOffset
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, broker.GroupOffset{
				Topic: broker.TopicRef{Name: t.Topic, ID: t.TopicID}, Partition: p.Partition,
				Position: group.Position{
					Offset: record.Offset(p.Offset), LeaderEpoch: record.Epoch(p.LeaderEpoch), Metadata: emptyIfNull(p.Metadata),
				},
			})
		}
	}
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	transaction, err := c.session.GroupTransaction(ctx, req.TransactionalID, producer, req.Group, req.Version >= 5)
	if err == nil {
		err = c.session.CommitInTransaction(ctx, req.Group, groupCaller(req.MemberID, req.InstanceID, req.Generation), transaction, offsets)
	}
	if req.Version < 6 && (errors.Is(err, group.ErrNotFound) || errors.Is(err, group.ErrStaleEpoch)) {
		err = group.ErrIllegalGeneration
	}
	err = writeRefusal(err, req.Version >= 4)

	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, t := range req.Topics {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, o := range offsets[:len(t.Partitions)] {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{
				Partition: o.Partition, ErrorCode: errorCode(cmp.Or(o.Err, err)),
			})
		}
		offsets = offsets[len(t.Partitions):]
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
