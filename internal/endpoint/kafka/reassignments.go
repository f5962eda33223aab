package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

var errHiddenNodes = fmt.Errorf("%w: this address shows the cluster as one broker; reassign through a listener that shows the nodes", cluster.ErrInvalidAssignment)

// alterPartitionReassignments serves versions 0 and 1 (KIP-455), of which 1 can
// forbid a change of the replication factor.
func alterPartitionReassignments(ctx context.Context, c *client, req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	ctx, cancel := changeContext(ctx)
	defer cancel()
	var wanted []broker.Reassignment
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			wanted = append(wanted, broker.Reassignment{TopicPartition: broker.TopicPartition{Topic: t.Topic, Partition: p.Partition}, Nodes: p.Replicas})
		}
	}
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.Version == 0 || req.AllowReplicationFactorChange
	denial := c.session.AuthorizePlacing()
	resp.ErrorCode, resp.ErrorMessage = errorCode(denial), errorMessage(denial)
	refusals := slices.Repeat([]error{cmp.Or(denial, errHiddenNodes)}, len(wanted))
	if denial == nil && !c.listener.SingleEndpoint {
		refusals = c.session.Reassign(ctx, wanted, !resp.AllowReplicationFactorChange)
	}
	for _, t := range req.Topics {
		topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for i, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errorCode(refusals[i]), ErrorMessage: errorMessage(refusals[i]),
			})
		}
		resp.Topics, refusals = append(resp.Topics, topic), refusals[len(t.Partitions):]
	}
	return resp
}

// listPartitionReassignments serves version 0. It lists the controller's own moves too.
func listPartitionReassignments(_ context.Context, c *client, req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	if err := c.session.Authorize(access.DescribeCluster, ""); err != nil {
		resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
		return resp
	}
	if c.listener.SingleEndpoint {
		return resp // Nothing ever leaves the virtual broker.
	}
	asked := selectionOf(req.Topics, func(t kmsg.ListPartitionReassignmentsRequestTopic) (string, []int32) { return t.Topic, t.Partitions })
	for _, t := range c.session.TopicsFor(access.DescribePlacement) {
		topic := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Name}
		for i, p := range asked.in(t) {
			if adding, removing := p.Adding(), p.Removing(); len(adding)+len(removing) > 0 {
				topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: i, Replicas: p.Nodes(), AddingReplicas: adding, RemovingReplicas: removing,
				})
			}
		}
		if topic.Partitions != nil {
			resp.Topics = append(resp.Topics, topic)
		}
	}
	return resp
}
