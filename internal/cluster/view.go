package cluster

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"strings"
)

// DefaultNamespace exists from the first start.
const DefaultNamespace = "default"

// View is the metadata at one moment. Neither it nor anything that it returns
// may be changed, so any number of goroutines can share it.
type View struct {
	header
	policy
	topics   table[path, *Topic]
	byID     table[ID, *Topic]
	byShared table[sharedKey, *Topic]
	// lookalikes names each topic under its lookalikeOf.
	lookalikes table[path, string]
	rules      table[path, *Rule]
	partitions int            // of all topics but the internal ones
	loads      map[int32]load // by node
	// index is that of the last command in the metadata's log that the view reflects.
	index uint64
}

// header is the part of a view that is stored as it stands.
type header struct {
	ClusterID  ID       `json:"cluster_id"`
	Nodes      []Node   `json:"nodes"`
	Quorum     quorum   `json:"quorum"`
	Namespaces []string `json:"namespaces"`

	// These only rise, so no id ever names two things.
	NextNode     int32  `json:"next_node"`
	NextGroup    uint64 `json:"next_group"`
	NextSerial   uint64 `json:"next_serial"` // of a replica's id
	NextProducer int64  `json:"next_producer"`

	Deleted deletedTopics `json:"deleted,omitempty"`

	NamespacesDeleted uint64 `json:"namespaces_deleted,omitempty"`
	// Vacating are deleted namespaces whose groups and transactions may still be stored.
	Vacating []Vacancy `json:"vacating,omitempty"`

	Mirrors        []*Mirror `json:"mirrors,omitempty"`
	MirrorsCreated int64     `json:"mirrors_created,omitempty"`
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
		policy:     newPolicy(),
		topics:     newTable[path, *Topic](path.less),
		byID:       newTable[ID, *Topic](func(a, b ID) bool { return bytes.Compare(a[:], b[:]) < 0 }),
		byShared:   newTable[sharedKey, *Topic](sharedKey.less),
		lookalikes: newTable[path, string](path.less),
		rules:      newTable[path, *Rule](path.less),
		loads:      map[int32]load{},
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

// Operator returns the OperatorRule.
func (v *View) Operator() *Rule { return v.Rule(OperatorRule.Namespace, "", OperatorRule.Name) }

// Rules yields a topic's rules in order of name, or the namespace's own if
// topic is empty.
func (v *View) Rules(namespace, topic string) iter.Seq[*Rule] {
	return v.rules.run(path{namespace: namespace, topic: topic}, func(p path) bool {
		return p.namespace == namespace && p.topic == topic
	})
}

// placements yields every partition, those of internal topics first.
func (v *View) placements() iter.Seq2[PartitionRef, Placement] {
	return func(yield func(PartitionRef, Placement) bool) {
		for t := range v.topics.all() {
			for i, p := range t.Partitions {
				if !yield(PartitionRef{t.ID, int32(i)}, p) {
					return
				}
			}
		}
	}
}

func (v *View) founded() bool { return v.ClusterID != ID{} }

// freeze returns a copy that later changes to v do not reach.
func (v *View) freeze() *View {
	frozen := *v
	frozen.topics, frozen.byID, frozen.byShared = v.topics.clone(), v.byID.clone(), v.byShared.clone()
	frozen.lookalikes, frozen.rules = v.lookalikes.clone(), v.rules.clone()
	frozen.loads, frozen.policy = maps.Clone(v.loads), v.clonePolicy()
	return &frozen
}

// putTopic adds a topic, or replaces the one with its id.
func (v *View) putTopic(t *Topic) {
	if former := v.byID.get(t.ID); former != nil {
		v.tally(former, -1)
	}
	v.tally(t, 1)
	v.topics.set(t.path(), t)
	v.byID.set(t.ID, t)
	if t.Shared != (ID{}) {
		v.byShared.set(sharedKey{t.Shared, t.Namespace}, t)
	}
	if lookalike, ok := lookalikeOf(t.path()); ok {
		v.lookalikes.set(lookalike, t.Name)
	}
}

func (v *View) removeTopic(t *Topic) {
	v.tally(t, -1)
	v.topics.remove(t.path())
	v.byID.remove(t.ID)
	v.byShared.remove(sharedKey{t.Shared, t.Namespace})
	if lookalike, ok := lookalikeOf(t.path()); ok {
		v.lookalikes.remove(lookalike)
	}
}

// tally adds a topic to the counts, or with -1 takes it out.
func (v *View) tally(t *Topic, n int) {
	if t.Namespace != internalNamespace {
		v.partitions += n * len(t.Partitions)
	}
	for _, p := range t.Partitions {
		for i, id := range p.Replicas {
			l := v.loads[id.Node()]
			l.add(i, n)
			if v.loads[id.Node()] = l; l == (load{}) {
				delete(v.loads, id.Node())
			}
		}
	}
}
