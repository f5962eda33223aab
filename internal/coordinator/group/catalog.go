package group

import "caudal/internal/cluster"

// A topic is what groups need to know of one.
type topic struct {
	id         [16]byte
	name       string
	partitions int32
}

// A catalog looks up topics as they are now. It decides which offsets are
// deleted, so no position may enter a machine before its topic is in the catalog.
type catalog interface {
	byID(id [16]byte) (topic, bool)
	byName(namespace, name string) (topic, bool)
	// version is never 0, and changes whenever a topic may have.
	version() uint64
	// maxGroups is 0 for a namespace without a limit.
	maxGroups(namespace string) int
}

type clusterCatalog struct{ *cluster.Cluster }

func (c clusterCatalog) byID(id [16]byte) (topic, bool) { return topicOf(c.View().TopicByID(id)) }

func (c clusterCatalog) byName(namespace, name string) (topic, bool) {
	return topicOf(c.View().Topic(namespace, name))
}

func (c clusterCatalog) version() uint64 { return c.View().Version() }

func (c clusterCatalog) maxGroups(namespace string) int {
	return c.View().Namespace(namespace).Limits().KafkaGroups
}

func topicOf(t *cluster.Topic) (topic, bool) {
	if t == nil {
		return topic{}, false
	}
	return topic{t.ID, t.Name, int32(len(t.Partitions))}, true
}

func (m *machine) topicExists(id [16]byte) bool {
	_, exists := m.topics.byID(id)
	return exists
}
