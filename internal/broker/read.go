package broker

import (
	"errors"
	"fmt"

	"caudal/internal/access"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/storage/segment"
)

// Why a client's idea of a partition's leader epoch was refused.
var (
	ErrStaleEpoch  = errors.New("the client's leader epoch is out of date")
	ErrFutureEpoch = errors.New("the client's leader epoch is ahead of the partition's")
)

// Offsets is what may be asked of a partition without the right to read it.
// Package partition documents the methods.
type Offsets interface {
	Status() partition.Status
	OffsetAt(timestamp int64) (partition.Position, bool, error)
	Newest() (partition.Position, bool, error)
	EpochAt(record.Offset) record.Epoch
	EndOfEpoch(record.Epoch) (record.Epoch, record.Offset)
}

// Log is a partition opened for reading. It serves one request: rights are
// checked when it is handed out, and may be revoked afterwards.
type Log interface {
	Offsets
	Read(from record.Offset, maxBytes int, atLeastOne bool) (segment.Span, partition.Status, error)
	Watch(chan<- struct{})
	Unwatch(chan<- struct{})
}

// Identity is the same for all sessions of one rule in one namespace.
type Identity struct{ namespace, name, topic string }

// Identity lets an endpoint keep state for a client across its connections.
func (s *Session) Identity() Identity {
	return Identity{s.principal.Namespace, s.principal.Name, s.principal.Topic}
}

// Offsets opens a partition for looking up offsets. Unless epoch is
// record.NoEpoch, it must be the partition's leader epoch.
func (s *Session) Offsets(ref TopicRef, index int32, epoch record.Epoch) (Offsets, error) {
	return s.open(access.DescribeTopic, ref, index, epoch)
}

// Log opens a partition for reading. Unless epoch is record.NoEpoch, it must be
// the partition's leader epoch.
func (s *Session) Log(ref TopicRef, index int32, epoch record.Epoch) (Log, error) {
	return s.open(access.Consume, ref, index, epoch)
}

func (s *Session) open(op access.Operation, ref TopicRef, index int32, epoch record.Epoch) (Log, error) {
	topic, err := s.topic(op, ref)
	if err != nil {
		return nil, err
	}
	p, err := s.partition(topic, index)
	if err != nil {
		return nil, err
	}
	if epoch == record.NoEpoch {
		return p, nil
	}
	switch current := p.Status().Epoch; {
	case epoch < current:
		return nil, fmt.Errorf("%w: %d, not %d", ErrStaleEpoch, epoch, current)
	case epoch > current:
		return nil, fmt.Errorf("%w: %d, not %d", ErrFutureEpoch, epoch, current)
	}
	return p, nil
}
