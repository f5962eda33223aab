package group

import (
	"fmt"
	"slices"
	"time"
)

// The epochs with which a member of a modern group comes and goes.
const (
	JoinEpoch  = 0
	LeaveEpoch = -1
	PauseEpoch = -2 // a static member means to be back within its session
)

// The assignors that a member may ask for.
const (
	UniformAssignor = "uniform" // unless more members ask for the other
	RangeAssignor   = "range"
)

// Optional is a value that a member sends only when it has changed.
type Optional[T any] struct {
	Value T
	Given bool
}

func (o Optional[T]) or(last T) T {
	if o.Given {
		return o.Value
	}
	return last
}

// Beat is the one request by which a member joins, stays in and leaves a modern
// group. The caller's generation is its epoch.
type Beat struct {
	Caller
	ClientID, ClientHost     string
	SessionTimeout, Interval time.Duration // the group's settings

	RebalanceTimeout        Optional[time.Duration]
	Topics                  Optional[[]string]
	Pattern, Rack, Assignor Optional[string]
	Owned                   Optional[[]Share]

	// MetadataVersion is that of the node that knows the member's rights.
	MetadataVersion uint64
	// Matches are the topics that a given pattern has in that version.
	Matches []string
}

// BeatResult tells a member its epoch and, if that may be news, all that it may read.
type BeatResult struct {
	MemberID   string
	Epoch      int32
	Interval   time.Duration // until the next beat
	Assignment Optional[[]Share]
	// StalePattern is the member's pattern, if that is due for a Rematch.
	StalePattern string
}

// Rematch brings the topics that a member's pattern stands for up to date.
type Rematch struct {
	MemberID, Pattern string
	MetadataVersion   uint64
	Matches           []string
}

// Share is some partitions of one topic. A beat and its result leave out the name.
type Share struct {
	TopicID    [16]byte
	Topic      string
	Partitions []int32
}

// Standing is what a member of a modern group wants and has.
type Standing struct {
	Subscription
	Epoch   int32
	Classic bool    // it speaks the classic protocol
	Held    []Share // with those that it has yet to give up
	Target  []Share
}

// Subscription is what a member asks of a modern group.
type Subscription struct {
	Topics                  []string // sorted
	Pattern, Rack, Assignor string
}

func (r Beat) check(id ID) error {
	invalid := func(reason string) error { return fmt.Errorf("%w: %s", ErrInvalidRequest, reason) }
	joins := r.Generation == JoinEpoch
	switch {
	case id.Name == "":
		return invalid("the group's name is empty")
	case r.MemberID == "" && !joins:
		return invalid("the member id is empty")
	case r.Generation < PauseEpoch:
		return invalid("the epoch is below -2")
	case r.Generation == PauseEpoch && r.InstanceID == "":
		return invalid("only a static member may pause")
	case max(len(r.MemberID), len(r.InstanceID), len(r.Rack.Value)) > MaxNameBytes:
		return invalid(fmt.Sprintf("member ids, instance ids and racks may have at most %d bytes", MaxNameBytes))
	case r.RebalanceTimeout.Value < 0:
		return invalid("the rebalance timeout is negative")
	case joins && (!r.RebalanceTimeout.Given || !r.Topics.Given && !r.Pattern.Given):
		return invalid("a member joins with a rebalance timeout, and with topics or a pattern")
	case joins && (!r.Owned.Given || len(r.Owned.Value) > 0):
		return invalid("a member joins with an empty list of partitions")
	case r.Assignor.Given && r.Assignor.Value != UniformAssignor && r.Assignor.Value != RangeAssignor:
		return fmt.Errorf("%w: %.100q is neither %s nor %s", ErrUnknownAssignor, r.Assignor.Value, UniformAssignor, RangeAssignor)
	}
	return id.check()
}

// complete reports whether the member sent everything, as it does after any error.
func (r Beat) complete() bool {
	return r.RebalanceTimeout.Given && (r.Topics.Given || r.Pattern.Given) && r.Owned.Given
}

// amend returns what a member is after this beat.
func (r Beat) amend(last Profile) Profile {
	if r.Topics.Given {
		last.Topics = sortedSet(r.Topics.Value)
	}
	return Profile{
		ClientID: r.ClientID, ClientHost: r.ClientHost,
		SessionTimeout: r.SessionTimeout, RebalanceTimeout: r.RebalanceTimeout.or(last.RebalanceTimeout),
		Subscription: Subscription{last.Topics, r.Pattern.or(last.Pattern), r.Rack.or(last.Rack), r.Assignor.or(last.Assignor)},
	}
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
