package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
)

// Beat lets a member join, stay in or leave a modern group (KIP-848). It fills in
// the group's settings, but for a given SessionTimeout, and the topics that the member's pattern matches.
func (s *Session) Beat(ctx context.Context, name string, r group.Beat) (result group.BeatResult, err error) {
	var id group.ID
	if r.Generation == group.JoinEpoch {
		id, err = s.groupToMove(ctx, name)
	} else {
		id, err = s.group(access.UseGroup, name)
	}
	if err != nil {
		return result, err
	}
	for _, topic := range r.Topics.Value {
		if err := s.authorize(access.DescribeTopic, topic); err != nil {
			return result, forGroup(err)
		}
	}
	view := s.broker.cluster.View()
	session, interval := view.GroupTimes(s.Namespace(), name)
	r.SessionTimeout, r.Interval = cmp.Or(r.SessionTimeout, session), interval
	r.MetadataVersion = view.Version()
	if r.Matches, err = s.matchTopics(ctx, view, r.Pattern.Value); err != nil {
		return result, err
	}
	if result, err = s.broker.groups.beat.call(ctx, s, id, r); err != nil || result.StalePattern == "" {
		return result, err
	}

	rematch := group.Rematch{MemberID: result.MemberID, Pattern: result.StalePattern, MetadataVersion: view.Version()}
	if rematch.Matches, err = s.matchTopics(ctx, view, rematch.Pattern); err == nil {
		_, err = s.broker.groups.rematch.call(ctx, s, id, rematch)
	}
	return result, err
}

// matchTopics runs here and not at the coordinator, where a slow pattern would hold
// up other groups, and where the member's rights are not known.
func (s *Session) matchTopics(ctx context.Context, view *cluster.View, pattern string) (names []string, _ error) {
	if pattern == "" {
		return nil, nil
	}
	matches, err := group.CompilePattern(pattern)
	if err != nil {
		return nil, err
	}
	for t := range view.Topics(s.Namespace()) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if matches(t.Name) && s.May(access.DescribeTopic, t.Name) {
			names = append(names, t.Name)
		}
	}
	return names, nil
}

// DescribeModernGroup is DescribeGroup for a modern group alone. As in Kafka, the
// session must be allowed to see every topic that the group has assigned.
func (s *Session) DescribeModernGroup(ctx context.Context, name string) (group.Description, error) {
	d, err := s.DescribeGroup(ctx, name)
	if err != nil {
		return group.Description{}, err
	}
	if !d.Modern {
		return group.Description{}, fmt.Errorf("%w: %q is a classic group", group.ErrNotFound, name)
	}
	for _, m := range d.Members {
		for _, share := range slices.Concat(m.Standing.Held, m.Standing.Target) {
			if !s.May(access.DescribeTopic, share.Topic) {
				return group.Description{}, fmt.Errorf("%w: the group reads one that is hidden", access.ErrTopicDenied)
			}
		}
	}
	return d, nil
}
