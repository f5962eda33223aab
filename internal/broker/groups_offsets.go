package broker

import (
	"cmp"
	"context"
	"errors"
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

// CommitOffsets stores, in one step, the offsets that it does not refuse.
func (s *Session) CommitOffsets(ctx context.Context, name string, caller group.Caller, offsets []GroupOffset) error {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return err
	}
	_, err = s.broker.groups.commit.call(ctx, s, id, commit{caller, s.checkPositions(offsets)})
	return err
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

// FetchOffsets fills in the positions. As in Kafka, nothing is committed in a
// partition that does not exist, and only an unknown topic id is an error.
func (s *Session) FetchOffsets(ctx context.Context, name string, offsets []GroupOffset) error {
	id, err := s.group(access.DescribeGroup, name)
	if err != nil {
		return err
	}
	partitions := make([]group.Partition, len(offsets))
	for i := range offsets {
		o := &offsets[i]
		_, partitions[i], o.Err = s.groupPartition(access.DescribeTopic, o.Topic, o.Partition)
		if errors.Is(o.Err, cluster.ErrUnknownTopic) || errors.Is(o.Err, cluster.ErrUnknownPartition) {
			o.Err = nil
		} else if errors.Is(o.Err, ErrUnconfirmed) {
			return o.Err
		}
	}
	positions, err := s.broker.groups.positions.call(ctx, s, id, partitions)
	for i, p := range partitions {
		position, ok := positions[p]
		if !ok {
			position = group.NoPosition
		}
		offsets[i].Position = position
	}
	return err
}

// GroupOffsets gives all that a group has committed in the topics that the
// session may see, in order of topic name and partition.
func (s *Session) GroupOffsets(ctx context.Context, name string) ([]GroupOffset, error) {
	id, err := s.group(access.DescribeGroup, name)
	if err != nil {
		return nil, err
	}
	positions, err := s.broker.groups.positions.call(ctx, s, id, nil)
	if err != nil {
		return nil, err
	}
	var offsets []GroupOffset
	for p, position := range positions {
		t, err := s.topic(access.DescribeTopic, TopicRef{ID: p.Topic})
		if errors.Is(err, ErrUnconfirmed) {
			return nil, forGroup(err)
		}
		if err == nil {
			offsets = append(offsets, GroupOffset{Topic: TopicRef{Name: t.Name, ID: t.ID}, Partition: p.Index, Position: position})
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
	return err
}
