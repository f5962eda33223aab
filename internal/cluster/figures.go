package cluster

import (
	"iter"
	"time"
)

// TimeSyncs is replica.Host.TimeSyncs.
func (c *Cluster) TimeSyncs(observe func(time.Duration)) { c.host.TimeSyncs(observe) }

// InternalTopics yields the topics that belong to no namespace.
func (v *View) InternalTopics() iter.Seq[*Topic] { return v.Topics(internalNamespace) }

// UnderReplicated reports whether a partition has fewer copies in sync than it should.
func (v *View) UnderReplicated(t *Topic, p Placement, l Leader) bool {
	return len(l.InSync) < v.wantedCopies(t, p)
}
