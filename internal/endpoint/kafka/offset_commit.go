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
			offsets = append(offsets, broker.GroupOffset{
				Topic: broker.TopicRef{Name: t.Topic, ID: t.TopicID}, Partition: p.Partition,
				Position: group.Position{
					Offset: record.Offset(p.Offset), LeaderEpoch: record.Epoch(p.LeaderEpoch), Metadata: emptyIfNull(p.Metadata),
				},
			})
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
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, o := range offsets[:len(t.Partitions)] {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{
				Partition: o.Partition, ErrorCode: errorCode(cmp.Or(o.Err, err)),
			})
		}
		offsets = offsets[len(t.Partitions):]
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
