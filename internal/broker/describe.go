package broker

import (
	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/record"
)

// NoLeader is the Leader of a partition that does not serve at present.
const NoLeader int32 = -1

// TopicDescription is a topic with the present state of its partitions.
type TopicDescription struct {
	*cluster.Topic
	States []PartitionState // by partition index
}

// PartitionState is a partition at one moment. Without a leader, only Replicas
// is known.
type PartitionState struct {
	Leader           int32
	Epoch            record.Epoch
	Replicas, InSync []int32 // node ids
	Start, End       record.Offset
	Bytes            int64
}

// Topics returns, in order of name, the topics that the session may see.
func (s *Session) Topics() []*cluster.Topic {
	var topics []*cluster.Topic
	for t := range s.broker.cluster.View().Topics(s.Namespace()) {
		if s.May(access.DescribeTopic, t.Name) {
			topics = append(topics, t)
		}
	}
	return topics
}

// Topic returns one topic.
func (s *Session) Topic(ref TopicRef) (*cluster.Topic, error) {
	return s.topic(access.DescribeTopic, ref)
}

// Describe adds the state of the partitions to a topic that the session has returned.
func (s *Session) Describe(t *cluster.Topic) TopicDescription {
	states := make([]PartitionState, len(t.Partitions))
	for i, placement := range t.Partitions {
		state := &states[i]
		*state = PartitionState{Leader: NoLeader, Epoch: record.NoEpoch, Replicas: placement.Nodes()}
		p := s.broker.cluster.Partition(placement)
		if p == nil {
			continue
		}
		if status := p.Status(); status.Leading {
			// The leader is the only copy, since a cluster has one node.
			state.Leader, state.InSync = s.broker.nodeID, state.Replicas
			state.Epoch, state.Start, state.End, state.Bytes = status.Epoch, status.Start, status.End, p.Bytes()
		}
	}
	return TopicDescription{t, states}
}

// Defaults are how the node treats topics whose creators leave it the choice.
type Defaults struct {
	Partitions        int32
	ReplicationFactor int
	AutoCreate        bool
}

// Defaults returns the node's defaults.
func (s *Session) Defaults() (Defaults, error) {
	if err := s.authorize(access.DescribeCluster, ""); err != nil {
		return Defaults{}, err
	}
	b := s.broker
	return Defaults{b.defaultPartitions, b.cluster.View().DefaultFactor(), b.dev}, nil
}
