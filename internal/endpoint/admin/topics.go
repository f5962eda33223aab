package admin

import (
	"time"

	"caudal/internal/broker"
)

// Topic is a topic's size. Kafka's protocol carries its settings.
type Topic struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Bytes   int64     `json:"bytes"`
	// Partitions is in order, and left out of a list of topics.
	Partitions []Partition `json:"partitions,omitempty"`
}

// Partition is a partition's extent.
type Partition struct {
	Partition   int   `json:"partition"`
	StartOffset int64 `json:"start_offset"`
	EndOffset   int64 `json:"end_offset"`
	Bytes       int64 `json:"bytes"`
}

func newTopic(described broker.TopicDescription) Topic {
	topic := Topic{Name: described.Name, Created: described.Created.UTC()}
	for i, state := range described.States {
		topic.Bytes += state.Bytes
		topic.Partitions = append(topic.Partitions, Partition{i, int64(state.Start), int64(state.End), state.Bytes})
	}
	return topic
}

func (s *Server) listTopics(r request) (any, error) {
	topics := []Topic{}
	for _, t := range r.session.Topics() {
		topic := newTopic(r.session.Describe(t))
		topic.Partitions = nil
		topics = append(topics, topic)
	}
	return map[string][]Topic{"topics": topics}, nil
}

func (s *Server) getTopic(r request) (any, error) {
	t, err := r.session.Topic(broker.TopicRef{Name: r.PathValue("topic")})
	if err != nil {
		return nil, err
	}
	return newTopic(r.session.Describe(t)), nil
}
