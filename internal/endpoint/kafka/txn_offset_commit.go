package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
)

// txnOffsetCommit serves TxnOffsetCommit 0 to 6. Version 3 names the member
// (KIP-447), 5 adds the group to the transaction (KIP-890), and 6 has topic ids
// and finer codes (KIP-1319).
func txnOffsetCommit(ctx context.Context, c *client, req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	var offsets []broker.GroupOffset
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, offsetToCommit(broker.TopicRef{Name: t.Topic, ID: t.TopicID}, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata))
		}
	}
	err := c.session.CommitInTransaction(ctx, broker.TransactionalCommit{
		Name: req.TransactionalID, Producer: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		Group: req.Group, Caller: groupCaller(req.MemberID, req.InstanceID, req.Generation), Add: req.Version >= 5,
	}, offsets)
	if req.Version < 6 && (errors.Is(err, group.ErrNotFound) || errors.Is(err, group.ErrStaleEpoch)) {
		err = group.ErrIllegalGeneration
	}
	err = writeRefusal(err, req.Version >= 4)

	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, t := range req.Topics {
		resp.Topics = append(resp.Topics, kmsg.TxnOffsetCommitResponseTopic{
			Topic: t.Topic, TopicID: t.TopicID,
			Partitions: takeOutcomes[kmsg.TxnOffsetCommitResponseTopicPartition](&offsets, len(t.Partitions), err),
		})
	}
	return resp
}
