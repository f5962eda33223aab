package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A roster is a group of either type, and who reads what in it.
type roster struct {
	groupDescription
	readers map[string]map[int32]string // has every topic that the group is subscribed to
}

func (r roster) assign(member, topic string, partitions ...int32) {
	if r.readers[topic] == nil {
		r.readers[topic] = map[int32]string{}
	}
	for _, partition := range partitions {
		r.readers[topic][partition] = member
	}
}

func newRoster(name, groupType, state string, members int) roster {
	summary := groupSummary{Name: name, Type: groupType, State: state, Members: members}
	return roster{groupDescription{summary, []groupMember{}, []groupPartition{}}, map[string]map[int32]string{}}
}

func classicRoster(group kadm.DescribedGroup) roster {
	r := newRoster(group.Group, "classic", group.State, len(group.Members))
	for _, m := range group.Members {
		r.MemberDetails = append(r.MemberDetails, groupMember{m.MemberID, m.ClientID, m.ClientHost})
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assignment.Topics {
				r.assign(m.MemberID, t.Topic, t.Partitions...)
			}
		}
	}
	for _, topic := range group.JoinTopics() {
		r.assign("", topic)
	}
	return r
}

func modernRoster(group kadm.DescribedConsumerGroup) roster {
	r := newRoster(group.Group, "consumer", group.State, len(group.Members))
	for _, m := range group.Members {
		r.MemberDetails = append(r.MemberDetails, groupMember{m.MemberID, m.ClientID, m.ClientHost})
		m.Assignment.Each(func(topic string, partition int32) { r.assign(m.MemberID, topic, partition) })
		for _, topic := range m.SubscribedTopics {
			r.assign("", topic)
		}
	}
	return r
}

// rosters leaves out the groups that do not exist.
func (c *client) rosters(ctx context.Context, names []string) (rosters []roster, _ error) {
	if len(names) == 0 { // which would ask for all
		return nil, nil
	}
	classic, classicErr := c.admin.DescribeGroups(ctx, names...)
	modern, modernErr := c.admin.DescribeConsumerGroups(ctx, names...)
	if err := cmp.Or(classicErr, modernErr); err != nil {
		return nil, fmt.Errorf("describe groups: %w", err)
	}
	for _, name := range names {
		group := modernRoster(modern[name])
		err := modern[name].Err
		if errors.Is(err, kerr.GroupIDNotFound) {
			group, err = classicRoster(classic[name]), classic[name].Err
		}
		switch {
		case err == nil:
			rosters = append(rosters, group)
		case !errors.Is(err, kerr.GroupIDNotFound):
			return nil, fmt.Errorf("group %q: %w", name, err)
		}
	}
	return rosters, nil
}

// groups describes those of the named groups that exist, with their lag.
func (c *client) groups(ctx context.Context, names ...string) (groups []groupDescription, _ error) {
	rosters, err := c.rosters(ctx, names)
	if len(rosters) == 0 {
		return nil, err
	}
	commits := c.admin.FetchManyOffsets(ctx, names...)
	topics := map[string]bool{}
	for _, r := range rosters {
		if err := commits[r.Name].Err; err != nil {
			return nil, fmt.Errorf("group %q: %w", r.Name, err)
		}
		for topic := range commits[r.Name].Fetched {
			r.assign("", topic)
		}
		for topic := range r.readers {
			topics[topic] = true
		}
	}
	var starts, ends kadm.ListedOffsets
	if names := slices.Collect(maps.Keys(topics)); len(names) > 0 {
		var startErr, endErr error
		starts, startErr = c.admin.ListStartOffsets(ctx, names...)
		ends, endErr = c.admin.ListEndOffsets(ctx, names...)
		// A partition without a leader shows as one whose lag is unknown.
		if err := cmp.Or(startErr, endErr); err != nil && !errors.As(err, new(*kadm.ShardErrors)) {
			return nil, fmt.Errorf("look up the groups' topics: %w", err)
		}
	}
	for _, r := range rosters {
		groups = append(groups, r.withLag(commits[r.Name].Fetched, starts, ends))
	}
	return groups, nil
}

func (r roster) withLag(commits kadm.OffsetResponses, starts, ends kadm.ListedOffsets) groupDescription {
	d := r.groupDescription
	for _, topic := range slices.Sorted(maps.Keys(r.readers)) {
		partitions := slices.Collect(maps.Keys(r.readers[topic]))
		partitions = slices.AppendSeq(slices.AppendSeq(partitions, maps.Keys(commits[topic])), maps.Keys(ends[topic]))
		slices.Sort(partitions)
		for _, partition := range slices.Compact(partitions) {
			if partition < 0 { // stands for a topic that does not exist
				continue
			}
			p, from := groupPartition{Topic: topic, Partition: partition}, int64(0)
			if commit, ok := commits.Lookup(topic, partition); ok && commit.At >= 0 {
				p.Committed, from = &commit.At, commit.At
			}
			start, hasStart := starts.Lookup(topic, partition)
			if end, hasEnd := ends.Lookup(topic, partition); hasStart && hasEnd && cmp.Or(start.Err, end.Err) == nil {
				// Events that retention has taken are no longer waiting to be read.
				p.End, p.Lag = &end.Offset, new(max(end.Offset-max(from, start.Offset), 0))
				d.Lag += *p.Lag
			}
			if member, ok := r.readers[topic][partition]; ok {
				p.Member = &member
			}
			d.PartitionDetails = append(d.PartitionDetails, p)
		}
	}
	return d
}
