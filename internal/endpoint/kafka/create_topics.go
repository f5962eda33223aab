package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// useDefault stands for a number of partitions or a factor that is left to the server.
const useDefault = -1

// createTopics serves versions 0 to 7. Version 1 adds dry runs, 4 defaults
// (KIP-464), 5 the resulting settings (KIP-525), and 7 the topic's id.
func createTopics(ctx context.Context, c *client, req *kmsg.CreateTopicsRequest) kmsg.Response {
	topics, count := distinct(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	added := 0
	for _, t := range topics {
		added += max(int(t.NumPartitions), len(t.ReplicaAssignment), 1)
	}
	create := func(ctx context.Context, t kmsg.CreateTopicsRequestTopic) (*cluster.Topic, error) {
		switch {
		case count[t.Topic] > 1:
			return nil, errNamedTwice
		case added > cluster.MaxPartitionsPerTopic:
			return nil, errTooManyNew
		}
		wanted, err := newTopicOf(t)
		if err != nil {
			return nil, err
		}
		wanted.DryRun = req.ValidateOnly
		return c.session.CreateTopic(ctx, wanted)
	}

	resp := kmsg.NewPtrCreateTopicsResponse()
	resp.Topics = changeEach(ctx, topics, func(ctx context.Context, t kmsg.CreateTopicsRequestTopic) kmsg.CreateTopicsResponseTopic {
		created, err := create(ctx, t)
		answer := kmsg.NewCreateTopicsResponseTopic()
		answer.Topic, answer.ErrorCode, answer.ErrorMessage = t.Topic, errorCode(err), errorMessage(err)
		if err != nil {
			return answer
		}
		answer.TopicID = created.ID
		if !c.session.May(access.DescribeTopicSettings, t.Topic) {
			answer.ConfigErrorCode = errorCode(access.ErrTopicDenied)
			return answer
		}
		answer.NumPartitions, answer.ReplicationFactor = int32(len(created.Partitions)), int16(created.ReplicationFactor())
		for _, setting := range cluster.Settings {
			value, source := settingOf(created, setting)
			answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: setting.Name, Value: value, Source: int8(source)})
		}
		return answer
	})
	return resp
}

func newTopicOf(t kmsg.CreateTopicsRequestTopic) (broker.NewTopic, error) {
	wanted := broker.NewTopic{Name: t.Topic, Settings: map[string]string{}}
	for _, config := range t.Configs {
		if config.Value == nil {
			return wanted, fmt.Errorf("%w: %.100q has a null value", cluster.ErrInvalidConfig, config.Name)
		}
		wanted.Settings[config.Name] = *config.Value
	}

	if len(t.ReplicaAssignment) > 0 {
		if t.NumPartitions != useDefault || t.ReplicationFactor != useDefault {
			return wanted, fmt.Errorf("%w: beside an assignment, the partitions and the replication factor must be -1", errNonsense)
		}
		wanted.Assignment = make(cluster.Assignment, len(t.ReplicaAssignment))
		for _, a := range t.ReplicaAssignment {
			if a.Partition < 0 || int(a.Partition) >= len(wanted.Assignment) || wanted.Assignment[a.Partition] != nil {
				return wanted, fmt.Errorf("%w: it must list each partition once, counting from 0", cluster.ErrInvalidAssignment)
			}
			wanted.Assignment[a.Partition] = a.Replicas
		}
		return wanted, nil
	}

	switch {
	case t.ReplicationFactor < 1 && t.ReplicationFactor != useDefault:
		return wanted, fmt.Errorf("%w: it must be 1 or more, or -1 for the default", cluster.ErrInvalidReplicationFactor)
	case t.NumPartitions < 1 && t.NumPartitions != useDefault:
		return wanted, fmt.Errorf("%w: it must be 1 or more, or -1 for the default", cluster.ErrInvalidPartitions)
	}
	wanted.Partitions, wanted.ReplicationFactor = max(t.NumPartitions, 0), max(t.ReplicationFactor, 0)
	return wanted, nil
}
