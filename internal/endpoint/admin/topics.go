package admin

import (
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// Topic is a topic's size. Kafka's protocol carries its settings.
type Topic struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Bytes   int64     `json:"bytes"`
	// Partitions is in order, and left out of a list of topics.
	Partitions []Partition `json:"partitions,omitempty"`
}

// Partition is a partition's extent. While it has no leader, the offsets are -1.
type Partition struct {
	Partition   int   `json:"partition"`
	StartOffset int64 `json:"start_offset"`
	EndOffset   int64 `json:"end_offset"`
	Bytes       int64 `json:"bytes"`
}

// measure asks the partitions' leaders for their sizes.
func (r request) measure(topics ...*cluster.Topic) []Topic {
	var sizes []peer.Query
	for _, t := range topics {
		for i := range t.Partitions {
			sizes = append(sizes, peer.Query{Topic: broker.TopicRef{ID: t.ID}, Partition: int32(i), Epoch: record.NoEpoch, Ask: peer.AskSize})
		}
	}
	r.session.Lookup(r.Context(), sizes)
	measured := make([]Topic, len(topics))
	for i, t := range topics {
		topic := Topic{Name: t.Name, Created: t.Created.UTC()}
		for index, size := range sizes[:len(t.Partitions)] {
			partition := Partition{index, -1, -1, 0}
			if size.Err == nil {
				partition = Partition{index, int64(size.Status.Start), int64(size.Status.End), size.Bytes}
			}
			topic.Bytes += partition.Bytes
			topic.Partitions = append(topic.Partitions, partition)
		}
		measured[i], sizes = topic, sizes[len(t.Partitions):]
	}
	return measured
}

func (s *Server) listTopics(r request) (any, error) {
	topics := r.measure(r.session.Topics()...)
	for i := range topics {
		topics[i].Partitions = nil
	}
	return map[string][]Topic{"topics": topics}, nil
}

func (s *Server) getTopic(r request) (any, error) {
	t, err := r.session.Topic(broker.TopicRef{Name: r.PathValue("topic")})
	if err != nil {
		return nil, err
	}
	return r.measure(t)[0], nil
}
