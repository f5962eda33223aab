package cluster

import (
	"bytes"
	"cmp"
	"iter"
)

// The two sides of a pair go by one host name, and their topics by the same ids.

type aliasKey struct{ alias, namespace string }

func (a aliasKey) less(b aliasKey) bool {
	return cmp.Or(cmp.Compare(a.alias, b.alias), cmp.Compare(a.namespace, b.namespace)) < 0
}

// Paired yields the namespaces that are a side of a pair.
func (p *policy) Paired() iter.Seq[*Namespace] { return p.aliases.all() }

// sidesOf yields two namespaces only if a pair is within this cluster.
func (p *policy) sidesOf(alias string) iter.Seq[*Namespace] {
	return p.aliases.run(aliasKey{alias: alias}, func(k aliasKey) bool { return k.alias == alias })
}

// SideAt returns the namespace that an alias names, or nil. Of two, it is the one that has taken over last.
func (p *policy) SideAt(alias string) (side *Namespace) {
	for n := range p.sidesOf(alias) {
		if side == nil || n.Pair.Term > side.Pair.Term || n.Pair.Term == side.Pair.Term && n.Pair.Role.Serves() {
			side = n
		}
	}
	return side
}

// PublicID is the id by which Kafka clients know the topic. A client that sees
// another id under the same name takes the topic for deleted.
func (t *Topic) PublicID() ID { return cmp.Or(t.Shared, t.ID) }

type sharedKey struct {
	id        ID
	namespace string
}

func (a sharedKey) less(b sharedKey) bool {
	return cmp.Or(bytes.Compare(a.id[:], b.id[:]), cmp.Compare(a.namespace, b.namespace)) < 0
}

// TopicKnownAs returns a namespace's topic with that ID or PublicID, or nil.
func (v *View) TopicKnownAs(namespace string, id ID) *Topic {
	if t := v.byID.get(id); t != nil && t.Namespace == namespace {
		return t
	}
	return v.byShared.get(sharedKey{id, namespace})
}
