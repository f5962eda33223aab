package kafka

import (
	"iter"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// A selection is the partitions that a request names. Nil stands for all.
type selection map[broker.TopicPartition]bool

func selectionOf[Topic any](topics []Topic, fields func(Topic) (string, []int32)) selection {
	if topics == nil {
		return nil
	}
	s := selection{}
	for _, t := range topics {
		name, partitions := fields(t)
		for _, p := range partitions {
			s[broker.TopicPartition{Topic: name, Partition: p}] = true
		}
	}
	return s
}

// in yields the selected partitions of a topic.
func (s selection) in(t *cluster.Topic) iter.Seq2[int32, cluster.Placement] {
	return func(yield func(int32, cluster.Placement) bool) {
		for i, p := range t.Partitions {
			if (s == nil || s[broker.TopicPartition{Topic: t.Name, Partition: int32(i)}]) && !yield(int32(i), p) {
				return
			}
		}
	}
}
