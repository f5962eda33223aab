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
	resp.ClusterID, resp.ControllerID = new(c.session.ClusterID()), c.controller(resp.Brokers)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = c.session.Operations(cluster.ClusterResource, "")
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
		missing.ErrorCode, missing.TopicID = metadataErrorCode(err), ref.ID
		if ref.ID == [16]byte{} {
			missing.Topic = &ref.Name
		}
		resp.Topics[i] = missing
	}
	return resp
}

func metadataErrorCode(err error) int16 {
	if errors.Is(err, replica.ErrNotLeader) {
		return kerr.LeaderNotAvailable.Code
	}
	return errorCode(err)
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
	topic.Topic, topic.TopicID = &t.Name, t.PublicID()
	if req.IncludeTopicAuthorizedOperations {
		topic.AuthorizedOperations = c.session.Operations(cluster.TopicResource, t.Name)
	}
	topic.Partitions = c.partitionsOf(t, reachable)
	for i := range topic.Partitions {
		if p := &topic.Partitions[i]; p.ErrorCode == kerr.ListenerNotFound.Code && req.Version < 6 {
			p.ErrorCode = kerr.LeaderNotAvailable.Code
		}
	}
	return topic
}

func (c *client) partitionsOf(t *cluster.Topic, reachable brokers) []kmsg.MetadataResponseTopicPartition {
	states := c.session.Describe(t)
	partitions := make([]kmsg.MetadataResponseTopicPartition, len(states))
	for i, state := range states {
		p := &partitions[i]
		p.Partition, p.Leader, p.LeaderEpoch = int32(i), c.listener.shows(state.Node), c.listener.showsEpoch(state.Epoch)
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
			if p.Leader != cluster.NoNode && !slices.Contains(state.Offline, p.Leader) {
				p.ErrorCode = kerr.ListenerNotFound.Code
			}
			p.Leader = cluster.NoNode
		}
	}
	return partitions
}

var onlyVirtualBroker = []int32{virtualBroker}
