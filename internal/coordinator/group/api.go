// Package group coordinates consumer groups under both of Kafka's protocols, and
// keeps their committed offsets.
//
// In a classic group, members join, the leader among them works out who reads
// what, and a sync hands each member its share. Subscriptions and assignments are
// opaque bytes, so eager and cooperative consumers and Connect's workers are all alike.
//
// In a modern group (KIP-848, which Kafka calls "consumer"), the coordinator gives
// each member a target, and moves it there by the answers to its beats. A partition
// is assigned only once its last owner has given it up. A group is modern from its
// first beat until only classic members are left.
//
// Every generation, assignment and offset is durable before any caller hears of it.
// After a restart or a change of leader, a group carries on where it was, and its
// members' sessions start afresh. docs/format-groups.md lays out the records.
package group

import (
	"errors"
	"time"

	"caudal/internal/coordinator"
	"caudal/internal/record"
	"caudal/internal/replica/transport"
)

// Limits on what a group holds.
const (
	MaxNameBytes      = 512 // a group's name, an instance id, a protocol's name or type
	MaxMembers        = 10_000
	MaxProtocols      = 32      // offered by one member
	MaxGroupBytes     = 4 << 20 // each of: all subscriptions, all assignments, one commit
	MaxOffsetMetadata = 4096

	MinSessionTimeout = 6 * time.Second
	MaxSessionTimeout = 30 * time.Minute
)

// DefaultRetention is how long a position outlasts its use, as in Kafka.
const DefaultRetention = 7 * 24 * time.Hour

// Why a request was refused. Any call may also fail with coordinator.ErrUnavailable.
var (
	ErrInvalidName           = errors.New("invalid group name")
	ErrInvalidRequest        = errors.New("invalid group request")
	ErrInvalidSessionTimeout = errors.New("invalid session timeout")
	ErrNotFound              = errors.New("no such group")
	ErrNotEmpty              = errors.New("the group has active members")
	ErrFull                  = errors.New("the group is full")
	ErrTooMany               = errors.New("the namespace has too many groups")
	ErrInconsistentProtocol  = errors.New("the member shares no protocol with the group")
	ErrMemberIDRequired      = errors.New("join again with the member id given")
	ErrUnknownMember         = errors.New("no such member in the group")
	ErrFenced                = errors.New("a newer member has taken over the instance id")
	ErrIllegalGeneration     = errors.New("not the group's present generation")
	ErrRebalancing           = errors.New("the group is rebalancing")
	ErrMetadataTooLarge      = errors.New("the offset's metadata is too large")
	ErrCommitTooLarge        = errors.New("the commit is too large")
	ErrSubscribed            = errors.New("the group is subscribed to the topic")
	ErrStaleEpoch            = errors.New("not the member's present epoch")
	ErrUnstable              = errors.New("a transaction has yet to decide the offset")
	ErrFencedEpoch           = errors.New("the member must give up its partitions and join again")
	ErrInstanceInUse         = errors.New("the instance id is in use")
	ErrUnknownAssignor       = errors.New("no such assignor")
	ErrInvalidPattern        = errors.New("invalid regular expression")
	ErrClassicCommit         = errors.New("the member must commit with a request that has its epoch")
)

func init() {
	transport.RegisterErrors(
		coordinator.ErrUnavailable, ErrInvalidName, ErrInvalidRequest, ErrInvalidSessionTimeout, ErrNotFound, ErrNotEmpty,
		ErrFull, ErrInconsistentProtocol, ErrMemberIDRequired, ErrUnknownMember, ErrFenced, ErrIllegalGeneration,
		ErrRebalancing, ErrMetadataTooLarge, ErrCommitTooLarge, ErrSubscribed, ErrStaleEpoch, ErrUnstable, ErrFencedEpoch,
		ErrInstanceInUse, ErrUnknownAssignor, ErrClassicCommit, ErrTooMany,
	)
}

// ID names a group.
type ID struct{ Namespace, Name string }

// State is where a group stands in the round of a rebalance. The values are stored.
type State int8

// A group goes from Empty or Stable through the two stages of its kind of rebalance.
const (
	Empty               State = 0 // it has no members
	PreparingRebalance  State = 1 // it waits for its members to join
	CompletingRebalance State = 2 // it waits for the leader's assignment
	Stable              State = 3
	Assigning           State = 4 // a modern group's targets are outdated
	Reconciling         State = 5 // some member has yet to reach its target
)

// String is Kafka's name for the state.
func (s State) String() string {
	return [...]string{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable", "Assigning", "Reconciling"}[s]
}

// NoGeneration is the generation of a caller who is not a member.
const NoGeneration = -1

// Identity says which member is calling. Only a static member has an instance id.
type Identity struct{ MemberID, InstanceID string }

// Caller is a member, and the generation that it believes to be the present one.
type Caller struct {
	Identity
	Generation int32
}

// Protocol is one way of assigning that a member offers, with its subscription.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Profile is what a member says of itself when it joins.
type Profile struct {
	ClientID, ClientHost             string
	SessionTimeout, RebalanceTimeout time.Duration
	Protocols                        []Protocol // best first; only a classic member has any
	Subscription                                // only in a modern group, which reads a classic member's from its first protocol
}

// JoinRequest asks for a place in the next generation. A newcomer has no member id.
type JoinRequest struct {
	Identity
	Profile
	ProtocolType string
	// RequireMemberID first sends a dynamic newcomer back with its id, so that
	// a client that retries leaves no ghosts in the group (KIP-394).
	RequireMemberID bool
	// CanSkipAssignment says that the client understands JoinResult.SkipAssignment.
	CanSkipAssignment bool
}

// JoinResult is a member's place in a generation. With ErrMemberIDRequired,
// only MemberID is set.
type JoinResult struct {
	MemberID, Leader       string
	Generation             int32
	ProtocolType, Protocol string
	Members                []Member // for the leader alone
	SkipAssignment         bool     // the leader is back, and its last assignment stands (KIP-814)
}

// SyncRequest asks for the caller's assignment. The leader's carries everyone's.
type SyncRequest struct {
	Caller
	ProtocolType, Protocol *string           // checked if given
	Assignments            map[string][]byte // by member id
	// MustNameProtocol says that both have to be given (KIP-559).
	MustNameProtocol bool
}

// SyncResult is one member's assignment.
type SyncResult struct {
	ProtocolType, Protocol string
	Assignment             []byte
}

// Member describes one member. Its bytes must not be changed.
type Member struct {
	Identity
	ClientID, ClientHost string
	Metadata, Assignment []byte    // in a classic group
	Standing             *Standing // in a modern one
}

// Summary is a group's line in a list.
type Summary struct {
	Name         string
	State        State
	ProtocolType string // empty if the group has only ever stored offsets
	MemberCount  int
	Modern       bool
}

// Description is a group and its members, in the order of their ids. A classic
// group's protocol and metadata are given only while it is Stable, and the
// assignments until the next generation starts.
type Description struct {
	Summary
	Generation  int32  // or a modern group's epoch
	TargetEpoch int32  // the epoch for which a modern group's targets were worked out
	Protocol    string // or its assignor
	Members     []Member
}

// Partition names a partition by its topic's id, so that a new topic does not
// inherit the offsets of an old one with the same name.
type Partition struct {
	Topic [16]byte
	Index int32
}

// Position is how far a group has read in one partition.
type Position struct {
	Offset      record.Offset // of the next event to read
	LeaderEpoch record.Epoch
	Metadata    string
}

// NoPosition stands for a partition in which a group has committed nothing.
var NoPosition = Position{Offset: -1, LeaderEpoch: record.NoEpoch}

// Commit asks to store positions.
type Commit struct {
	Caller
	Positions map[Partition]Position
	// Transaction, if given, holds the positions back until it ends.
	Transaction *Transaction
	// Retention, if not zero, replaces the service's for these positions.
	Retention time.Duration
	// Classic says that the client could not understand ErrStaleEpoch.
	Classic bool
}

// Transaction names one of a producer's transactions, by the serial number that
// its coordinator gave it.
type Transaction struct {
	ProducerID    int64
	ProducerEpoch int16
	Serial        int64
}

// Query asks for a group's positions.
type Query struct {
	Partitions []Partition // nil for all that have one
	// Stable withholds the positions that an open transaction may replace (KIP-447).
	Stable bool
	// Member, if given, must be in its present epoch of a modern group.
	Member *Caller
}

// Fetched is a position, or NoPosition if the query withheld it.
type Fetched struct {
	Position
	Unstable bool
}
