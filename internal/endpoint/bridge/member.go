package bridge

import (
	"errors"
	"time"

	"caudal/internal/coordinator/group"
)

// pollInterval is how long a member keeps its partitions without a poll, as by Java's max.poll.interval.ms.
const pollInterval = 5 * time.Minute

func given[T any](value T) group.Optional[T] { return group.Optional[T]{Value: value, Given: true} }

func (in *instance) caller() group.Caller {
	if !in.subscribed() {
		return group.Caller{Generation: group.NoGeneration}
	}
	return group.Caller{Identity: group.Identity{MemberID: in.MemberID}, Generation: in.Epoch}
}

func (in *instance) shares() (shares []group.Share) {
	for i, k := range in.Cursors {
		if i == 0 || k.Topic != in.Cursors[i-1].Topic {
			shares = append(shares, group.Share{TopicID: k.Topic})
		}
		last := &shares[len(shares)-1]
		last.Partitions = append(last.Partitions, k.Partition)
	}
	return shares
}

// beat joins or stays in the group, takes the partitions that it gives, and returns when to beat again.
// Each beat says everything, so the one before may have come from any node, or have been lost.
func (in *instance) beat() (time.Duration, error) {
	for {
		result, err := in.session.Beat(in.ctx, in.group, group.Beat{
			Caller: in.caller(), ClientID: in.name, ClientHost: in.r.RemoteAddr, SessionTimeout: pollInterval,
			RebalanceTimeout: given(pollInterval), Topics: given(in.Topics), Pattern: given(in.Pattern), Owned: given(in.shares()),
		})
		if in.Epoch != group.JoinEpoch && (isOutOfGroup(err) || errors.Is(err, group.ErrNotFound)) {
			in.Epoch, in.Cursors = group.JoinEpoch, nil
			// This request's copy of the consumer may be the outdated one.
			if err := in.save(); err != nil {
				return 0, err
			}
			continue
		}
		if err != nil {
			return 0, err
		}
		var partitions []cursor
		for _, share := range result.Assignment.Value {
			for _, index := range share.Partitions {
				partitions = append(partitions, cursor{Topic: share.TopicID, Partition: index})
			}
		}
		// What it gives up is committed while it still counts as its own, and the next beat frees it.
		in.Epoch = result.Epoch
		if err := in.autoCommit(); err != nil {
			return 0, err
		}
		if !in.hold(partitions) {
			return result.Interval, nil
		}
		if err := in.save(); err != nil {
			return 0, err
		}
	}
}

// leave gives up every partition, and the place in the group.
func (in *instance) leave() error {
	if err := in.autoCommit(); err != nil {
		return err
	}
	if in.subscribed() {
		leaving := in.caller()
		leaving.Generation = group.LeaveEpoch
		_, err := in.session.Beat(in.ctx, in.group, group.Beat{Caller: leaving})
		if err != nil && !isOutOfGroup(err) && !errors.Is(err, group.ErrNotFound) {
			return err
		}
	}
	in.Topics, in.Pattern, in.MemberID, in.Epoch, in.Cursors = nil, "", "", group.JoinEpoch, nil
	return nil
}
