package cluster

import (
	"errors"

	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

// Why a lookup or a change of the metadata was refused.
var (
	ErrUnknownNamespace = sentinel("no such namespace")
	ErrUnknownTopic     = sentinel("no such topic")
	ErrUnknownTopicID   = sentinel("no topic has this id")
	ErrUnknownPartition = sentinel("no such partition")
	ErrUnknownRule      = sentinel("no such access rule")
	ErrUnknownNode      = sentinel("no such node")

	ErrTopicExists              = sentinel("topic already exists")
	ErrInvalidTopic             = sentinel("invalid topic name")
	ErrInvalidPartitions        = sentinel("invalid number of partitions")
	ErrInvalidReplicationFactor = sentinel("invalid replication factor")
	ErrInvalidAssignment        = sentinel("invalid replica assignment")
	ErrInvalidConfig            = sentinel("invalid topic setting")
	ErrInvalidRule              = sentinel("invalid access rule")
	ErrLimit                    = sentinel("limit reached")

	// These are for whatever has no error of its own.
	ErrInvalid  = sentinel("invalid request")
	ErrMissing  = sentinel("not found")
	ErrExists   = sentinel("already exists")
	ErrConflict = sentinel("another change came first")

	ErrNotMoving  = sentinel("the partition is not being reassigned")
	ErrNodeNeeded = sentinel("the node cannot leave")
	ErrUnsafe     = sentinel("recovery refused")
	ErrRemoved    = sentinel("this node was removed from its cluster; to add it as a new node, start it with an empty data folder")
)

// Why a change found no metadata leader to decide it. Both pass, and both are replica.ErrNotLeader.
var (
	// ErrNoController means that nothing was changed.
	ErrNoController error = unavailable("the cluster's metadata has no leader, since a majority of its voters cannot be reached")
	// ErrOutcomeUnknown means that the change may still happen.
	ErrOutcomeUnknown error = unavailable("the metadata's leader was lost during the change, which may or may not have happened")
)

type unavailable string

func (u unavailable) Error() string { return string(u) }
func (unavailable) Unwrap() error   { return replica.ErrNotLeader }

func init() { transport.RegisterErrors(ErrNoController, ErrOutcomeUnknown) }

// sentinel makes an error that errors.Is still finds after it has crossed to another node.
func sentinel(text string) error {
	err := errors.New(text)
	transport.RegisterErrors(err)
	return err
}
