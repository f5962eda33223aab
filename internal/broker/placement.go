package broker

import (
	"context"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// TopicPartition names a partition in the session's namespace.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// Reassignment sends a partition to these nodes. With nil it turns the present move back.
type Reassignment struct {
	TopicPartition
	Nodes []int32
}

// SetReplicationFactor returns once the cluster has set out to give the topic so
// many copies. With 0 the topic follows the cluster's default.
func (s *Session) SetReplicationFactor(ctx context.Context, name string, factor int16, dryRun bool) (copies int, err error) {
	t, err := s.topic(access.AlterPlacement, TopicRef{Name: name})
	if err != nil {
		return 0, err
	}
	if t, err = s.broker.cluster.SetFactor(ctx, t, s.broker.capFactor(factor), dryRun); err != nil {
		return 0, err
	}
	if !dryRun {
		s.audit("replication factor set", "topic", t.Name, "factor", t.RequestedFactor)
	}
	return s.broker.cluster.View().Copies(t), nil
}

// capFactor lets an application that asks for three copies start on a laptop.
func (b *Broker) capFactor(factor int16) int16 {
	if b.dev {
		return min(factor, int16(b.cluster.View().Staying()))
	}
	return factor
}

// AuthorizePlacing reports why the session may move no partition at all.
func (s *Session) AuthorizePlacing() error {
	return s.authorize(access.AlterPlacement, s.principal.Topic)
}

// Reassign starts moves and pins the partitions. It returns a refusal or nil for each.
func (s *Session) Reassign(ctx context.Context, wanted []Reassignment, keepFactor bool) []error {
	return forPermitted(wanted, func(r Reassignment) (cluster.Reassignment, error) {
		ref, err := s.alterable(r.TopicPartition)
		return cluster.Reassignment{PartitionRef: ref, Nodes: r.Nodes, KeepFactor: keepFactor}, err
	}, func(permitted []cluster.Reassignment) []error {
		refusals := s.broker.cluster.Reassign(ctx, permitted)
		s.audit("partitions reassigned", "asked_for", len(permitted))
		return refusals
	})
}

// ElectPreferred hands partitions to their preferred leaders. It returns a refusal or nil for each.
func (s *Session) ElectPreferred(ctx context.Context, partitions []TopicPartition) []error {
	return forPermitted(partitions, s.alterable, func(permitted []cluster.PartitionRef) []error {
		refusals := s.broker.cluster.HandBack(ctx, permitted)
		s.audit("preferred leaders elected", "asked_for", len(permitted))
		return refusals
	})
}

// LeaderToAlter is Leader for a client that would change it.
func (s *Session) LeaderToAlter(p TopicPartition) (cluster.Leader, error) {
	_, err := s.alterable(p)
	return s.Leader(TopicRef{Name: p.Topic}, p.Partition), err
}

// FolderToAlter returns this node's folder, and whether the partition has a copy in it, to
// a client that would move that copy.
func (s *Session) FolderToAlter(p TopicPartition) (folder string, here bool, err error) {
	t, err := s.topicWith(access.AlterPlacement, TopicRef{Name: p.Topic}, p.Partition)
	if err != nil {
		return "", false, err
	}
	folder, _, err = s.broker.cluster.Disk()
	return folder, s.broker.cluster.Partition(t.Partitions[p.Partition]) != nil, err
}

func (s *Session) alterable(p TopicPartition) (cluster.PartitionRef, error) {
	t, err := s.topicWith(access.AlterPlacement, TopicRef{Name: p.Topic}, p.Partition)
	if err != nil {
		return cluster.PartitionRef{}, err
	}
	return cluster.PartitionRef{Topic: t.ID, Partition: p.Partition}, nil
}

// forPermitted acts once on all the items that pass, and returns each item's error.
func forPermitted[Item, Permitted any](items []Item, permit func(Item) (Permitted, error), act func([]Permitted) []error) []error {
	errs := make([]error, len(items))
	var permitted []Permitted
	var places []int
	for i, item := range items {
		var one Permitted
		if one, errs[i] = permit(item); errs[i] == nil {
			permitted, places = append(permitted, one), append(places, i)
		}
	}
	if len(permitted) > 0 {
		for i, err := range act(permitted) {
			errs[places[i]] = err
		}
	}
	return errs
}

// BytesHere is the size of this node's copy of a partition that the session has returned, if it has one.
func (s *Session) BytesHere(p cluster.Placement) (int64, bool) {
	local := s.broker.cluster.Partition(p)
	if local == nil {
		return 0, false
	}
	return local.Bytes(), true
}

// Disk describes where this node keeps its copies. The free bytes would tell what others
// store, so they are -1 for any namespace but the default one.
func (s *Session) Disk() (folder string, freeBytes int64, err error) {
	if err := s.authorize(access.DescribeCluster, ""); err != nil {
		return "", 0, err
	}
	if folder, freeBytes, err = s.broker.cluster.Disk(); s.Namespace() != cluster.DefaultNamespace {
		freeBytes = -1
	}
	return folder, freeBytes, err
}
