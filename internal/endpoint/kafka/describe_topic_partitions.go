package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// maxPagePartitions is Kafka's max.request.partition.size.limit.
const maxPagePartitions = 2000

// describeTopicPartitions serves version 0 (KIP-966), which is Metadata in pages. No
// copy is ever an eligible leader outside the in-sync set: Raft elects by itself.
func describeTopicPartitions(_ context.Context, c *client, req *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}
	names := c.namesToDescribe(req)
	from, listed := slices.BinarySearch(names, cursor.Topic)
	if req.Cursor != nil && (cursor.Partition < 0 || len(req.Topics) > 0 && !listed) {
		for _, t := range req.Topics {
			resp.Topics = append(resp.Topics, undescribedTopic(t.Topic, kerr.InvalidRequest.Code))
		}
		return resp
	}

	reachable, room := c.brokers(), int(max(min(req.ResponsePartitionLimit, maxPagePartitions), 1))
	for _, name := range names[from:] {
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		t, err := c.topicByName(name)
		if err != nil {
			if len(req.Topics) > 0 {
				resp.Topics = append(resp.Topics, undescribedTopic(name, metadataErrorCode(err)))
			}
			continue
		}
		first := 0
		if name == cursor.Topic {
			first = min(int(cursor.Partition), len(t.Partitions))
		}
		end := min(first+room, len(t.Partitions))
		resp.Topics, room = append(resp.Topics, c.topicPage(t, first, end, reachable)), room-(end-first)
		if end < len(t.Partitions) {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: int32(end)}
			break
		}
	}
	return resp
}

// namesToDescribe is in order, and has each name once.
func (c *client) namesToDescribe(req *kmsg.DescribeTopicPartitionsRequest) (names []string) {
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	if len(names) == 0 {
		for _, t := range c.session.Topics() {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *client) topicByName(name string) (*cluster.Topic, error) {
	if err := cluster.CheckTopicName(name); err != nil {
		return nil, err
	}
	return c.session.Topic(broker.TopicRef{Name: name})
}

func undescribedTopic(name string, code int16) kmsg.DescribeTopicPartitionsResponseTopic {
	topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
	topic.Topic, topic.ErrorCode = &name, code
	return topic
}

func (c *client) topicPage(t *cluster.Topic, first, end int, reachable brokers) kmsg.DescribeTopicPartitionsResponseTopic {
	topic := kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: &t.Name, TopicID: t.PublicID(), AuthorizedOperations: c.session.Operations(cluster.TopicResource, t.Name),
	}
	for _, p := range c.partitionsOf(t, reachable)[first:end] {
		topic.Partitions = append(topic.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: p.Partition, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{}, OfflineReplicas: p.OfflineReplicas,
		})
	}
	return topic
}
