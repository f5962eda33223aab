package broker

import (
	"slices"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/record"
)

// PartitionState is a partition's nodes at one moment, as far as this one has heard.
type PartitionState struct {
	cluster.Leader
	Replicas, Offline []int32
}

// Topics returns, in order of name, the topics that the session may see.
func (s *Session) Topics() []*cluster.Topic { return s.TopicsFor(access.DescribeTopic) }

// TopicsFor returns those on which it may do op.
func (s *Session) TopicsFor(op access.Operation) []*cluster.Topic {
	// A consumer of a pattern drops a topic that is missing from the list. But it
	// must still be able to find its leaders when the metadata has none.
	s.refresh()
	var topics []*cluster.Topic
	for t := range s.broker.cluster.View().Topics(s.Namespace()) {
		if s.May(op, t.Name) {
			topics = append(topics, t)
		}
	}
	return topics
}

// Topic returns one topic.
func (s *Session) Topic(ref TopicRef) (*cluster.Topic, error) {
	return s.topic(access.DescribeTopic, ref)
}

// TopicSettings is Topic for a client that would see its settings, as they were last changed on any node.
func (s *Session) TopicSettings(name string) (*cluster.Topic, error) {
	s.refresh()
	return s.topic(access.DescribeTopicSettings, TopicRef{Name: name})
}

// Describe gives the state of each partition of a topic that the session has returned.
func (s *Session) Describe(t *cluster.Topic) []PartitionState {
	live := s.broker.LiveNodes()
	states := make([]PartitionState, len(t.Partitions))
	for i, placement := range t.Partitions {
		state := PartitionState{Leader: s.broker.cluster.Leader(placement), Replicas: placement.Nodes()}
		for _, id := range state.Replicas {
			if !slices.ContainsFunc(live, func(n cluster.Node) bool { return n.ID == id }) {
				state.Offline = append(state.Offline, id)
			}
		}
		states[i] = state
	}
	return states
}

// Leader never waits. It names no node for a partition that the session cannot see.
func (s *Session) Leader(ref TopicRef, index int32) cluster.Leader {
	t, err := s.knownTopic(access.DescribeTopic, ref)
	if err != nil || index < 0 || int(index) >= len(t.Partitions) {
		return cluster.Leader{Node: cluster.NoNode, Epoch: record.NoEpoch}
	}
	return s.broker.cluster.Leader(t.Partitions[index])
}

// Defaults are how the node treats topics whose creators leave it the choice.
type Defaults struct {
	Partitions        int32
	ReplicationFactor int
	AutoCreate        bool
}

// Defaults returns the node's defaults.
func (s *Session) Defaults() (Defaults, error) {
	if err := s.authorize(access.DescribeClusterSettings, ""); err != nil {
		return Defaults{}, err
	}
	b := s.broker
	return Defaults{b.defaultPartitions, b.cluster.View().DefaultFactor(), b.dev}, nil
}
