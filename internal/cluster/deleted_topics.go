package cluster

import "slices"

// maxDeletedTopics is part of the format, since every node must forget alike.
const maxDeletedTopics = 1000

// deletedTopics are the newest deletions, oldest first. Producers outlive a topic
// and go on counting, so its successor cannot expect them to start at sequence 0.
type deletedTopics []deletedTopic

type deletedTopic struct {
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	NextProducer int64  `json:"next_producer"`
}

// with returns a new list, since frozen views share the old one.
func (list deletedTopics) with(t *Topic, nextProducer int64) deletedTopics {
	kept := list[max(len(list)+1-maxDeletedTopics, 0):]
	return append(slices.Clip(kept), deletedTopic{t.Namespace, t.Name, nextProducer})
}

func (list deletedTopics) priorProducers(t *Topic) int64 {
	for _, d := range slices.Backward(list) {
		if d.Namespace == t.Namespace && d.Name == t.Name {
			return d.NextProducer
		}
	}
	return 0
}
