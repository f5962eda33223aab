package cluster

import "errors"

// Why a lookup or a change of the metadata was refused.
var (
	ErrUnknownNamespace = errors.New("no such namespace")
	ErrUnknownTopic     = errors.New("no such topic")
	ErrUnknownTopicID   = errors.New("no topic has this id")
	ErrUnknownPartition = errors.New("no such partition")
	ErrUnknownRule      = errors.New("no such access rule")

	ErrTopicExists              = errors.New("topic already exists")
	ErrInvalidTopic             = errors.New("invalid topic name")
	ErrInvalidPartitions        = errors.New("invalid number of partitions")
	ErrInvalidReplicationFactor = errors.New("invalid replication factor")
	ErrInvalidAssignment        = errors.New("invalid replica assignment")
	ErrInvalidConfig            = errors.New("invalid topic setting")
	ErrInvalidRule              = errors.New("invalid access rule")
	ErrLimit                    = errors.New("limit reached")
)
