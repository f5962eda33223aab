package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// deleteTopics serves versions 0 to 6. Version 5 adds messages, and 6 ids.
func deleteTopics(ctx context.Context, c *client, req *kmsg.DeleteTopicsRequest) kmsg.Response {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	topics, count := distinct(req.Topics, deletionRef)
	// A topic that is named and also given by its id occurs twice.
	for _, t := range topics {
		if ref := deletionRef(t); ref.Name == "" {
			if found, err := c.session.Topic(ref); err == nil && count[broker.TopicRef{Name: found.Name}] > 0 {
				count[ref]++
				count[broker.TopicRef{Name: found.Name}]++
			}
		}
	}
	remove := func(ctx context.Context, t kmsg.DeleteTopicsRequestTopic) (*cluster.Topic, error) {
		switch ref := deletionRef(t); {
		case (t.Topic == nil) == (t.TopicID == [16]byte{}):
			return nil, fmt.Errorf("%w: it must give either a topic's name or its id", errNonsense)
		case count[ref] > 1:
			return nil, errNamedTwice
		default:
			return c.session.DeleteTopic(ctx, ref)
		}
	}

	resp := kmsg.NewPtrDeleteTopicsResponse()
	resp.Topics = changeEach(ctx, topics, func(ctx context.Context, t kmsg.DeleteTopicsRequestTopic) kmsg.DeleteTopicsResponseTopic {
		deleted, err := remove(ctx, t)
		if err != nil {
			return kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
		}
		return kmsg.DeleteTopicsResponseTopic{Topic: &deleted.Name, TopicID: deleted.PublicID()}
	})
	return resp
}

func deletionRef(t kmsg.DeleteTopicsRequestTopic) broker.TopicRef {
	ref := broker.TopicRef{ID: t.TopicID}
	if t.Topic != nil {
		ref.Name = *t.Topic
	}
	return ref
}
