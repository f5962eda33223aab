package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/replica"
)

// metadata serves versions 0 to 13. Version 1 tells no topics from all of them,
// 4 lets the client forbid creation, 7 adds epochs, 8 authorized operations, 10
// topic ids, and 12 lookups by id.
//
// Unlike Kafka, it shows a topic that it creates on first use in the same answer.
func metadata(ctx context.Context, c *client, req *kmsg.MetadataRequest) kmsg.Response {
	resp := kmsg.NewPtrMetadataResponse()
	resp.Brokers = c.brokers()
	resp.ClusterID, resp.ControllerID = new(c.server.broker.ClusterID()), c.controller(resp.Brokers)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = c.permitted(clusterOperations, "")
	}

	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		topics := c.session.Topics()
		resp.Topics = make([]kmsg.MetadataResponseTopic, len(topics))
		for i, t := range topics {
			resp.Topics[i] = c.topicMetadata(req, t, resp.Brokers)
		}
		return resp
	}

	wanted, _ := distinct(req.Topics, metadataRef)
	resp.Topics = make([]kmsg.MetadataResponseTopic, len(wanted))
	for i, w := range wanted {
		ref := metadataRef(w)
		t, err := c.findForMetadata(ctx, req, ref)
		if err == nil {
			resp.Topics[i] = c.topicMetadata(req, t, resp.Brokers)
			continue
		}
		missing := kmsg.NewMetadataResponseTopic()
		missing.ErrorCode, missing.TopicID = errorCode(err), ref.ID
		if errors.Is(err, replica.ErrNotLeader) {
			missing.ErrorCode = kerr.LeaderNotAvailable.Code
		}
		if ref.ID == [16]byte{} {
			missing.Topic = &ref.Name
		}
		resp.Topics[i] = missing
	}
	return resp
}

// metadataRef prefers the id, as Kafka does: Java sends an empty name beside it.
func metadataRef(t kmsg.MetadataRequestTopic) broker.TopicRef {
	if t.TopicID != [16]byte{} || t.Topic == nil {
		return broker.TopicRef{ID: t.TopicID}
	}
	return broker.TopicRef{Name: *t.Topic}
}

func (c *client) findForMetadata(ctx context.Context, req *kmsg.MetadataRequest, ref broker.TopicRef) (*cluster.Topic, error) {
	if ref.ID != [16]byte{} {
		if req.Version < 12 {
			return nil, errNonsense
		}
		return c.session.Topic(ref)
	}
	if err := cluster.CheckTopicName(ref.Name); err != nil {
		return nil, err
	}
	if req.Version >= 4 && !req.AllowAutoTopicCreation {
		return c.session.Topic(ref)
	}
	t, err := c.session.TopicForUse(ctx, ref.Name)
	if err != nil && !errors.Is(err, access.ErrDenied) && !errors.Is(err, cluster.ErrInvalidTopic) && !errors.Is(err, replica.ErrNotLeader) {
		// Clients expect no other code from a topic that could not be created.
		return nil, cluster.ErrUnknownTopic
	}
	return t, err
}

func (c *client) topicMetadata(req *kmsg.MetadataRequest, t *cluster.Topic, reachable brokers) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID = &t.Name, t.ID
	if req.IncludeTopicAuthorizedOperations {
		topic.AuthorizedOperations = c.permitted(topicOperations, t.Name)
	}
	states := c.session.Describe(t)
	topic.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(states))
	for i, state := range states {
		p := &topic.Partitions[i]
		p.Partition, p.Leader, p.LeaderEpoch = int32(i), c.listener.shows(state.Node), int32(state.Epoch)
		p.Replicas, p.ISR, p.OfflineReplicas = state.Replicas, state.InSync, state.Offline
		if c.listener.SingleEndpoint {
			p.Replicas, p.ISR, p.OfflineReplicas = onlyVirtualBroker, onlyVirtualBroker, nil
			// Requests wait here through an election, which is quicker than a client's next Metadata.
			if electable := 2*len(state.Offline) < len(state.Replicas); electable {
				p.Leader = virtualBroker
			}
		}
		if reachable.find(p.Leader) == nil {
			p.ErrorCode = kerr.LeaderNotAvailable.Code
			if p.Leader != cluster.NoNode && req.Version >= 6 && !slices.Contains(state.Offline, p.Leader) {
				p.ErrorCode = kerr.ListenerNotFound.Code
			}
			p.Leader = cluster.NoNode
		}
	}
	return topic
}

var onlyVirtualBroker = []int32{virtualBroker}

// What each of Kafka's ACL operations comes to here (KIP-430).
var (
	topicOperations = map[kmsg.ACLOperation]access.Operation{
		kmsg.ACLOperationRead:            access.Consume,
		kmsg.ACLOperationWrite:           access.Produce,
		kmsg.ACLOperationCreate:          access.CreateTopic,
		kmsg.ACLOperationDelete:          access.DeleteTopic,
		kmsg.ACLOperationAlter:           access.AlterTopic,
		kmsg.ACLOperationDescribe:        access.DescribeTopic,
		kmsg.ACLOperationDescribeConfigs: access.DescribeTopic,
		kmsg.ACLOperationAlterConfigs:    access.AlterTopic,
	}
	clusterOperations = map[kmsg.ACLOperation]access.Operation{
		kmsg.ACLOperationCreate:          access.CreateTopic,
		kmsg.ACLOperationDescribe:        access.DescribeCluster,
		kmsg.ACLOperationDescribeConfigs: access.DescribeCluster,
		kmsg.ACLOperationIdempotentWrite: access.NewProducer,
	}
)

// permitted has a bit for each of the operations that the client may do.
func (c *client) permitted(operations map[kmsg.ACLOperation]access.Operation, resource string) (bits int32) {
	for bit, op := range operations {
		if c.session.May(op, resource) {
			bits |= 1 << bit
		}
	}
	return bits
}
