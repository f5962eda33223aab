package cluster

import "cmp"

// These let a client foresee the refusals that need no knowledge of the rest of the cluster.

// CheckAlone reports what no cluster would take of the namespace's labels, units, IP rules and roles.
func (n *Namespace) CheckAlone() error {
	return cmp.Or(n.SKU.check(), n.checkLabels(), n.Units.check(n.SKU), n.Access.check())
}

// CheckTopicAlone reports why the namespace could have no topic with those partitions and settings.
func (n *Namespace) CheckTopicAlone(name string, partitions int32, settings map[string]string) error {
	t := &Topic{Name: name, Partitions: make([]Placement, partitions)}
	if err := t.reconfigure(SetAll(settings)); err != nil || n.SKU == "" {
		return err
	}
	return n.checkTopic(t)
}
