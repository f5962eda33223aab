package cluster

import (
	"bytes"
	"cmp"
	"iter"
	"strings"
)

// DefaultNamespace exists from the first start.
const DefaultNamespace = "default"

// View is the metadata at one moment. Neither it nor anything that it returns
// may be changed, so any number of goroutines can share it.
type View struct {
	header
	topics table[path, *Topic]
	byID   table[ID, *Topic]
	// lookalikes names each topic under its lookalikeOf.
	lookalikes table[path, string]
	rules      table[path, *Rule]
	partitions int // of all topics but the internal ones
}

// header is the part of a view that is stored as it stands.
type header struct {
	ClusterID  ID       `json:"cluster_id"`
	Nodes      []Node   `json:"nodes"`
	Namespaces []string `json:"namespaces"`

	// These only rise, so no id ever names two things.
	NextGroup    uint64 `json:"next_group"`
	NextReplica  uint64 `json:"next_replica"`
	NextProducer int64  `json:"next_producer"`
}

// path names a topic, or a rule on a topic or on a namespace.
type path struct{ namespace, topic, rule string }

func (a path) less(b path) bool {
	if a.namespace != b.namespace {
		return a.namespace < b.namespace
	}
	return cmp.Or(strings.Compare(a.topic, b.topic), strings.Compare(a.rule, b.rule)) < 0
}

func newView() *View {
	return &View{
		topics:     newTable[path, *Topic](path.less),
		byID:       newTable[ID, *Topic](func(a, b ID) bool { return bytes.Compare(a[:], b[:]) < 0 }),
		lookalikes: newTable[path, string](path.less),
		rules:      newTable[path, *Rule](path.less),
	}
}

// Topic returns the topic of that name, or nil.
func (v *View) Topic(namespace, name string) *Topic {
	return v.topics.get(path{namespace: namespace, topic: name})
}

// TopicByID returns the topic with that id, whatever its namespace, or nil.
func (v *View) TopicByID(id [16]byte) *Topic { return v.byID.get(id) }

// Topics yields the topics of a namespace in order of name.
func (v *View) Topics(namespace string) iter.Seq[*Topic] {
	return v.topics.run(path{namespace: namespace}, func(p path) bool { return p.namespace == namespace })
}

// Rule returns a topic's rule, or the namespace's own if topic is empty, or nil.
func (v *View) Rule(namespace, topic, name string) *Rule {
	return v.rules.get(path{namespace, topic, name})
}

// Rules yields a topic's rules in order of name, or the namespace's own if
// topic is empty.
func (v *View) Rules(namespace, topic string) iter.Seq[*Rule] {
	return v.rules.run(path{namespace: namespace, topic: topic}, func(p path) bool {
		return p.namespace == namespace && p.topic == topic
	})
}

func (v *View) founded() bool { return v.ClusterID != ID{} }

// freeze returns a copy that later changes to v do not reach.
func (v *View) freeze() *View {
	frozen := *v
	frozen.topics, frozen.byID = v.topics.clone(), v.byID.clone()
	frozen.lookalikes, frozen.rules = v.lookalikes.clone(), v.rules.clone()
	return &frozen
}

// putTopic adds a topic, or replaces the one with its id.
func (v *View) putTopic(t *Topic) {
	v.partitions += t.counted() - v.byID.get(t.ID).counted()
	v.topics.set(t.path(), t)
	v.byID.set(t.ID, t)
	if lookalike, ok := lookalikeOf(t.path()); ok {
		v.lookalikes.set(lookalike, t.Name)
	}
}

func (v *View) removeTopic(t *Topic) {
	v.partitions -= t.counted()
	v.topics.remove(t.path())
	v.byID.remove(t.ID)
	if lookalike, ok := lookalikeOf(t.path()); ok {
		v.lookalikes.remove(lookalike)
	}
}
