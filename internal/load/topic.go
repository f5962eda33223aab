package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const pollInterval = 50 * time.Millisecond

// create outlasts an interrupt, which would leave it unknown whether there is a topic to delete.
func (g *Generator) create(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.Patience)
	defer cancel()
	// The protocol's -1 asks for the server's default.
	topic := kmsg.CreateTopicsRequestTopic{Topic: g.Topic, NumPartitions: g.workload.Partitions, ReplicationFactor: cmp.Or(g.Copies, -1)}
	for name, value := range g.Settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	if g.Place != nil {
		topic.NumPartitions = -1
		for p := range g.workload.Partitions {
			topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: g.Place(p)})
		}
	}
	request := kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: int32(min(g.Patience, time.Hour).Milliseconds())}
	response, err := request.RequestWith(ctx, g.control)
	if err != nil {
		return err
	}
	for _, created := range response.Topics {
		if err = kerr.ErrorForCode(created.ErrorCode); err != nil && created.ErrorMessage != nil {
			return fmt.Errorf("%s (%w)", *created.ErrorMessage, err)
		}
	}
	return err
}

// Admin is the generator's own connection, until Close.
func (g *Generator) Admin() *kadm.Client { return g.admin }

// Verify fails unless the topic holds exactly as many events as were acknowledged.
func (g *Generator) Verify(ctx context.Context) error {
	ends, err := g.Ends(ctx)
	var stored int64
	for _, end := range ends {
		stored += end
	}
	if err == nil && stored != g.acknowledged {
		return fmt.Errorf("topic %s holds %d events, and %d were acknowledged", g.Topic, stored, g.acknowledged)
	}
	return err
}

// Ends has each partition's next offset. It fails unless every partition answers.
func (g *Generator) Ends(ctx context.Context) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, g.Patience)
	defer cancel()
	listed, err := g.admin.ListEndOffsets(ctx, g.Topic)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("list the offsets of %s: %w", g.Topic, err)
	}
	ends := make([]int64, g.workload.Partitions)
	for p := range ends {
		end, ok := listed.Lookup(g.Topic, int32(p))
		if !ok {
			return nil, fmt.Errorf("topic %s does not list its partition %d", g.Topic, p)
		}
		ends[p] = end.Offset
	}
	return ends, nil
}

// awaitLeaders is for Kafka, which confirms a topic before its partitions serve.
func (g *Generator) awaitLeaders(ctx context.Context) error {
	return g.poll(ctx, func(ctx context.Context) error {
		_, err := g.Ends(ctx)
		return err
	})
}

// poll tries until there is no error, or patience has run out.
func (g *Generator) poll(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, g.Patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}
