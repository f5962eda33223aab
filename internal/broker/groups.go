package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// Groups lists the groups that the session may see, in order of name. After StayHere, those are
// only the ones that this node coordinates, since the client asks every node. It
// fails while any group may have no coordinator, so as to leave none out.
func (s *Session) Groups(ctx context.Context) ([]group.Summary, error) {
	s.refresh()
	b := s.broker
	t := b.cluster.Internal(cluster.GroupsTopic)
	found := make([][]group.Summary, len(t.Partitions))
	var calls errgroup.Group
	for i, placement := range t.Partitions {
		if node := b.cluster.Leader(placement).Node; s.reach == peer.HereOnly && node != b.NodeID() && node != cluster.NoNode {
			continue
		}
		calls.Go(func() (err error) {
			found[i], err = b.groups.list.CallWithin(ctx, s.reach, t, int32(i), s.Namespace())
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, forGroup(err)
	}
	all := slices.DeleteFunc(slices.Concat(found...), func(g group.Summary) bool { return !s.May(access.ListGroup, g.Name) })
	slices.SortFunc(all, func(a, b group.Summary) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// DescribeGroup gives a group's state and members, or group.ErrNotFound.
func (s *Session) DescribeGroup(ctx context.Context, name string) (group.Description, error) {
	id, err := s.group(access.DescribeGroup, name)
	if err != nil {
		return group.Description{}, err
	}
	return s.broker.groups.describe.call(ctx, s, id, none{})
}

// DeleteGroup removes a group and its offsets, or reports group.ErrNotFound or
// group.ErrNotEmpty.
func (s *Session) DeleteGroup(ctx context.Context, name string) error {
	id, err := s.group(access.DeleteGroup, name)
	if err != nil {
		return err
	}
	if _, err := s.broker.groups.delete.call(ctx, s, id, none{}); err != nil {
		return err
	}
	s.audit("group deleted", "group", name)
	return nil
}

// SetGroupOffsets moves a group that has no members, and creates it if need be.
// It stores all of the offsets or none, and reports group.ErrNotEmpty for an
// active group. An offset that names no event's epoch has record.NoEpoch.
func (s *Session) SetGroupOffsets(ctx context.Context, name string, offsets []GroupOffset) error {
	id, err := s.groupToMove(ctx, name)
	if err != nil {
		return err
	}
	positions := s.checkPositions(offsets)
	for _, o := range offsets {
		if o.Err != nil {
			return o.Err
		}
	}
	_, err = s.broker.groups.commit.call(ctx, s, id, group.Commit{Caller: group.Caller{Generation: group.NoGeneration}, Positions: positions})
	switch {
	case errors.Is(err, group.ErrUnknownMember):
		return group.ErrNotEmpty
	case err != nil:
		return err
	}
	s.audit("group offsets set", "group", name, "partitions", len(positions))
	// A failover that has begun meanwhile may have copied the offsets already.
	return forGroup(s.ConfirmPrimary())
}

// GroupReport is a group and its progress. Its Partitions method decodes a
// member's assignment.
type GroupReport struct {
	group.Description
	Progress []GroupProgress // in order of topic and partition
}

// GroupProgress is a partition that a group has committed in, or has assigned.
type GroupProgress struct {
	Topic      string
	Partition  int32
	MemberID   string        // who reads it, if anyone
	Committed  record.Offset // -1 if nothing is
	Start, End record.Offset // of the partition's log; -1 if its leader does not answer
	Lag        int64         // End less Committed, at least 0; -1 if either is
}

// ReportGroup is DescribeGroup with the lag in each partition that the session may see.
func (s *Session) ReportGroup(ctx context.Context, name string) (GroupReport, error) {
	described, err := s.DescribeGroup(ctx, name)
	if err != nil {
		return GroupReport{}, err
	}
	offsets, err := s.GroupOffsets(ctx, name, group.Query{})
	if err != nil {
		return GroupReport{}, err
	}
	report := GroupReport{Description: described}
	rows := slices.Collect(maps.Values(joinAssignments(described, offsets)))
	ends := make([]peer.Query, len(rows))
	for i, row := range rows {
		ends[i] = peer.Query{Topic: TopicRef{Name: row.Topic}, Partition: row.Partition, Epoch: record.NoEpoch, Ask: peer.AskSize}
	}
	s.Lookup(ctx, ends)
	for i, row := range rows {
		switch err := ends[i].Err; {
		case errors.Is(err, access.ErrDenied), errors.Is(err, cluster.ErrUnknownTopic), errors.Is(err, cluster.ErrUnknownPartition):
			continue // an assignment can name any topic, even one that is hidden or gone
		case err != nil: // A lost node is when people look, so the other partitions are still shown.
			row.Start, row.End = -1, -1
		default:
			row.Start, row.End = ends[i].Status.Start, ends[i].Status.End
		}
		if row.Lag = -1; row.Committed >= 0 && row.End >= 0 {
			row.Lag = int64(max(row.End-row.Committed, 0))
		}
		report.Progress = append(report.Progress, row)
	}
	slices.SortFunc(report.Progress, func(a, b GroupProgress) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return report, nil
}

type namedPartition struct {
	topic string
	index int32
}

// joinAssignments has a row for each partition with an offset, a reader or both.
func joinAssignments(d group.Description, offsets []GroupOffset) map[namedPartition]GroupProgress {
	rows := map[namedPartition]GroupProgress{}
	for _, o := range offsets {
		rows[namedPartition{o.Topic.Name, o.Partition}] = GroupProgress{
			Topic: o.Topic.Name, Partition: o.Partition, Committed: o.Offset,
		}
	}
	for _, member := range d.Members {
		for topic, partitions := range d.Partitions(member) {
			for _, index := range partitions {
				row, ok := rows[namedPartition{topic, index}]
				if !ok {
					row = GroupProgress{Topic: topic, Partition: index, Committed: group.NoPosition.Offset}
				}
				row.MemberID = member.MemberID
				rows[namedPartition{topic, index}] = row
			}
		}
	}
	return rows
}
