package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/coordinator/group"
)

// offsetFetch serves OffsetFetch 1 to 10. Version 2 added "all topics" and an
// error for the whole group, 5 the leader epoch, 7 stable offsets (KIP-447), 8 many
// groups at once (KIP-709), 9 the member epoch (KIP-848) and 10 topic ids.
func offsetFetch(ctx context.Context, c *client, req *kmsg.OffsetFetchRequest) kmsg.Response {
	if req.Version < 8 {
		return c.fetchOneGroup(ctx, req)
	}
	resp := kmsg.NewPtrOffsetFetchResponse()
	name := func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }
	resp.Groups = answerGroups(req.Groups, name, func(g kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
		answer := kmsg.OffsetFetchResponseGroup{Group: g.Group}
		offsets, err := c.fetchOffsets(ctx, g, req.RequireStable)
		if answer.ErrorCode = errorCode(err); err == nil {
			answer.Topics = c.offsetsByTopic(offsets)
		}
		return answer
	})
	return resp
}

// fetchOneGroup translates the older layout to the newer one and back.
func (c *client) fetchOneGroup(ctx context.Context, req *kmsg.OffsetFetchRequest) kmsg.Response {
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: group.NoGeneration}
	if req.Topics != nil || req.Version < 2 {
		g.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		g.Topics[i].Topic, g.Topics[i].Partitions = t.Topic, t.Partitions
	}
	offsets, err := c.fetchOffsets(ctx, g, req.RequireStable)

	resp := kmsg.NewPtrOffsetFetchResponse()
	if resp.ErrorCode = errorCode(err); err != nil {
		if req.Version >= 2 {
			return resp
		}
		for i := range offsets {
			offsets[i].Err = err
		}
	}
	for _, t := range c.offsetsByTopic(offsets) {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (c *client) fetchOffsets(ctx context.Context, g kmsg.OffsetFetchRequestGroup, stable bool) ([]broker.GroupOffset, error) {
	q := group.Query{Stable: stable}
	if member := emptyIfNull(g.MemberID); member != "" || g.MemberEpoch >= 0 {
		q.Member = new(groupCaller(member, nil, g.MemberEpoch))
	}
	if g.Topics == nil {
		return c.session.GroupOffsets(ctx, g.Group, q)
	}
	var offsets []broker.GroupOffset
	first := firstTimes[broker.GroupOffset]()
	for _, t := range g.Topics {
		for _, p := range t.Partitions {
			o := broker.GroupOffset{Topic: broker.TopicRef{Name: t.Topic, ID: t.TopicID}, Partition: p, Position: group.NoPosition}
			if first(o) {
				offsets = append(offsets, o)
			}
		}
	}
	return offsets, c.session.FetchOffsets(ctx, g.Group, q, offsets)
}

func (c *client) offsetsByTopic(offsets []broker.GroupOffset) (topics []kmsg.OffsetFetchResponseGroupTopic) {
	for i, o := range offsets {
		if i == 0 || o.Topic != offsets[i-1].Topic {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: o.Topic.Name, TopicID: o.Topic.ID})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: o.Partition, Offset: int64(o.Offset), LeaderEpoch: c.listener.showsEpoch(o.LeaderEpoch),
			Metadata: &offsets[i].Metadata, ErrorCode: errorCode(o.Err),
		})
	}
	return topics
}
