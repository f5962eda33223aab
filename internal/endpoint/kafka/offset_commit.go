package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/coordinator/group"
	"caudal/internal/record"
)

// maxOffsetRetention keeps a client's "for ever" from overflowing.
const maxOffsetRetention = 100 * 365 * 24 * time.Hour

// offsetCommit serves OffsetCommit 2 to 10. Version 6 added the leader epoch, 7
// static members, 9 member epochs and a code for an unknown group, and 10 topic ids.
// Versions 2 to 4 may ask for a retention time of their own.
func offsetCommit(ctx context.Context, c *client, req *kmsg.OffsetCommitRequest) kmsg.Response {
	var offsets []broker.GroupOffset
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, offsetToCommit(broker.TopicRef{Name: t.Topic, ID: t.TopicID}, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata))
		}
	}
	err := c.session.CommitOffsets(ctx, req.Group, group.Commit{
		Caller:    groupCaller(req.MemberID, req.InstanceID, req.Generation),
		Classic:   req.Version < 9,
		Retention: time.Duration(min(max(req.RetentionTimeMillis, 0), maxOffsetRetention.Milliseconds())) * time.Millisecond,
	}, offsets)
	if req.Version < 9 && errors.Is(err, group.ErrNotFound) {
		err = group.ErrIllegalGeneration
	}

	resp := kmsg.NewPtrOffsetCommitResponse()
	for _, t := range req.Topics {
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{
			Topic: t.Topic, TopicID: t.TopicID,
			Partitions: takeOutcomes[kmsg.OffsetCommitResponseTopicPartition](&offsets, len(t.Partitions), err),
		})
	}
	return resp
}

func offsetToCommit(topic broker.TopicRef, partition int32, offset int64, epoch int32, metadata *string) broker.GroupOffset {
	return broker.GroupOffset{Topic: topic, Partition: partition, Position: group.Position{
		Offset: record.Offset(offset), LeaderEpoch: record.Epoch(epoch), Metadata: emptyIfNull(metadata),
	}}
}

// takeOutcomes answers for the next n offsets. An offset's own error goes before that of the whole commit.
func takeOutcomes[P kmsg.OffsetCommitResponseTopicPartition | kmsg.TxnOffsetCommitResponseTopicPartition](
	offsets *[]broker.GroupOffset, n int, err error,
) (outcomes []P) {
	for _, o := range (*offsets)[:n] {
		outcomes = append(outcomes, P(kmsg.OffsetCommitResponseTopicPartition{Partition: o.Partition, ErrorCode: errorCode(cmp.Or(o.Err, err))}))
	}
	*offsets = (*offsets)[n:]
	return outcomes
}
