package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
)

// GroupOffset is a group's position in one partition. Calls that take a list of
// them set Err in each that they refuse, and return what fails the whole call.
type GroupOffset struct {
	Topic     TopicRef
	Partition int32
	group.Position
	Err error
}

// groupPartition asks only that the partition exists. Another node may lead it.
func (s *Session) groupPartition(op access.Operation, ref TopicRef, index int32) (*cluster.Topic, group.Partition, error) {
	t, err := s.topicWith(op, ref, index)
	if err != nil {
		return nil, group.Partition{}, forGroup(err)
	}
	return t, group.Partition{Topic: t.ID, Index: index}, nil
}

// CommitOffsets stores, in one step, the offsets that it does not refuse. They
// take the place of c's positions.
func (s *Session) CommitOffsets(ctx context.Context, name string, c group.Commit, offsets []GroupOffset) error {
	id, err := s.groupToMove(ctx, name)
	if err != nil {
		return err
	}
	c.Positions = s.checkPositions(offsets)
	if _, err = s.broker.groups.commit.call(ctx, s, id, c); err != nil {
		return err
	}
	// A failover that has begun meanwhile may have copied the offsets already.
	if err := s.confirmSide(); err != nil {
		return forGroup(err)
	}
	return forGroup(s.checkSide(access.UseGroup))
}

func (o *GroupOffset) fill(fetched group.Fetched) {
	if o.Position = fetched.Position; fetched.Unstable {
		o.Err = group.ErrUnstable
	}
}

func (s *Session) checkPositions(offsets []GroupOffset) map[group.Partition]group.Position {
	accepted := map[group.Partition]group.Position{}
	for i := range offsets {
		o := &offsets[i]
		_, p, err := s.groupPartition(access.Consume, o.Topic, o.Partition)
		if o.Err = cmp.Or(err, o.Check()); o.Err == nil {
			accepted[p] = o.Position
		}
	}
	return accepted
}

// FetchOffsets fills in the positions of offsets, which take the place of q's partitions. As in
// Kafka, nothing is committed in a partition that does not exist, and only an unknown topic id is an error.
func (s *Session) FetchOffsets(ctx context.Context, name string, q group.Query, offsets []GroupOffset) error {
	id, err := s.group(access.DescribeGroup, name)
	if err != nil {
		return err
	}
	q.Partitions = make([]group.Partition, len(offsets))
	for i := range offsets {
		o := &offsets[i]
		_, q.Partitions[i], o.Err = s.groupPartition(access.DescribeTopic, o.Topic, o.Partition)
		if errors.Is(o.Err, cluster.ErrUnknownTopic) || errors.Is(o.Err, cluster.ErrUnknownPartition) {
			o.Err = nil
		} else if errors.Is(o.Err, ErrUnconfirmed) {
			return o.Err
		}
	}
	positions, err := s.broker.groups.positions.call(ctx, s, id, q)
	for i, p := range q.Partitions {
		position, ok := positions[p]
		if !ok {
			position.Position = group.NoPosition
		}
		offsets[i].fill(position)
	}
	return err
}

// GroupOffsets gives all that a group has committed in the topics that the
// session may see, in order of topic name and partition.
func (s *Session) GroupOffsets(ctx context.Context, name string, q group.Query) ([]GroupOffset, error) {
	id, err := s.group(access.DescribeGroup, name)
	if err != nil {
		return nil, err
	}
	positions, err := s.broker.groups.positions.call(ctx, s, id, q)
	if err != nil {
		return nil, err
	}
	var offsets []GroupOffset
	for p, position := range positions {
		t, err := s.listedTopic(TopicRef{ID: p.Topic})
		if errors.Is(err, ErrUnconfirmed) {
			return nil, forGroup(err)
		}
		if err == nil {
			o := GroupOffset{Topic: TopicRef{Name: t.Name, ID: t.PublicID()}, Partition: p.Index}
			o.fill(position)
			offsets = append(offsets, o)
		}
	}
	slices.SortFunc(offsets, func(a, b GroupOffset) int {
		return cmp.Or(cmp.Compare(a.Topic.Name, b.Topic.Name), cmp.Compare(a.Partition, b.Partition))
	})
	return offsets, nil
}

// DeleteOffsets forgets the group's positions in these partitions, but not in a
// topic that it is subscribed to. The topics must be given by name.
func (s *Session) DeleteOffsets(ctx context.Context, name string, offsets []GroupOffset) error {
	id, err := s.group(access.DeleteGroup, name)
	if err != nil {
		return err
	}
	topics := map[string][]group.Partition{}
	for i := range offsets {
		o := &offsets[i]
		var p group.Partition
		if _, p, o.Err = s.groupPartition(access.Consume, o.Topic, o.Partition); o.Err == nil {
			topics[o.Topic.Name] = append(topics[o.Topic.Name], p)
		}
	}
	spared, err := s.broker.groups.deletePositions.call(ctx, s, id, topics)
	for i := range offsets {
		if o := &offsets[i]; o.Err == nil && spared[o.Topic.Name] {
			o.Err = group.ErrSubscribed
		}
	}
	maps.DeleteFunc(topics, func(topic string, _ []group.Partition) bool { return spared[topic] })
	if err == nil && len(topics) > 0 {
		s.audit("group offsets deleted", "group", name, "topics", slices.Sorted(maps.Keys(topics)))
	}
	return err
}
