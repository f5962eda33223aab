package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// createPartitions serves versions 0 to 3, which all mean the same.
func createPartitions(ctx context.Context, c *client, req *kmsg.CreatePartitionsRequest) kmsg.Response {
	topics, count := distinct(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	added := 0
	for _, t := range topics {
		if present, err := c.session.Topic(broker.TopicRef{Name: t.Topic}); err == nil {
			added += max(int(t.Count)-len(present.Partitions), 0)
		}
	}
	grow := func(ctx context.Context, t kmsg.CreatePartitionsRequestTopic) error {
		switch {
		case count[t.Topic] > 1:
			return errNamedTwice
		case added > cluster.MaxPartitionsPerTopic:
			return errTooManyNew
		}
		growth := broker.Growth{Total: t.Count, DryRun: req.ValidateOnly}
		// An empty list, which Kafka refuses, counts as none.
		for _, a := range t.Assignment {
			growth.Assignment = append(growth.Assignment, a.Replicas)
		}
		_, err := c.session.GrowTopic(ctx, t.Topic, growth)
		return err
	}

	resp := kmsg.NewPtrCreatePartitionsResponse()
	resp.Topics = changeEach(ctx, topics, func(ctx context.Context, t kmsg.CreatePartitionsRequestTopic) kmsg.CreatePartitionsResponseTopic {
		err := grow(ctx, t)
		return kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
	})
	return resp
}
