package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// describeLogDirs serves versions 0 to 4. Version 3 adds an error for the whole
// request, and 4 the disk's size (KIP-827), of which only the free part is told.
// A node has one folder, and so no copy on its way from one to another.
func describeLogDirs(ctx context.Context, c *client, req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	resp, dir := kmsg.NewPtrDescribeLogDirsResponse(), kmsg.NewDescribeLogDirsResponseDir()
	var err error
	if dir.Dir, dir.UsableBytes, err = c.session.Disk(); err != nil {
		resp.ErrorCode = errorCode(err)
		return resp
	}
	asked := selectionOf(req.Topics, func(t kmsg.DescribeLogDirsRequestTopic) (string, []int32) { return t.Topic, t.Partitions })
	sizes := c.sizesHere
	if c.listener.SingleEndpoint {
		sizes = c.sizesAtLeaders
	}
	for _, t := range c.session.TopicsFor(access.DescribePlacement) {
		if partitions := sizes(ctx, t, asked); partitions != nil {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name, Partitions: partitions})
		}
	}
	resp.Dirs = append(resp.Dirs, dir)
	return resp
}

func (c *client) sizesHere(_ context.Context, t *cluster.Topic, asked selection) (sizes []kmsg.DescribeLogDirsResponseDirTopicPartition) {
	for i, p := range asked.in(t) {
		if bytes, here := c.session.BytesHere(p); here {
			sizes = append(sizes, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: i, Size: bytes})
		}
	}
	return sizes
}

// sizesAtLeaders is for the virtual broker, which holds one copy of everything.
func (c *client) sizesAtLeaders(ctx context.Context, t *cluster.Topic, asked selection) (sizes []kmsg.DescribeLogDirsResponseDirTopicPartition) {
	var queries []peer.Query
	for i := range asked.in(t) {
		queries = append(queries, peer.Query{Topic: broker.TopicRef{Name: t.Name}, Partition: i, Epoch: record.NoEpoch, Ask: peer.AskSize})
	}
	c.session.Lookup(ctx, queries)
	for _, q := range queries {
		if q.Err == nil {
			sizes = append(sizes, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: q.Partition, Size: q.Bytes})
		}
	}
	return sizes
}
