package peer

import (
	"context"
	"errors"
	"fmt"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage/segment"
)

var (
	// ErrStaleEpoch and ErrFutureEpoch refuse a client's idea of a partition's leader epoch.
	ErrStaleEpoch  = errors.New("the client's leader epoch is out of date")
	ErrFutureEpoch = errors.New("the client's leader epoch is ahead of the partition's")
	// ErrDamaged stands for a segment.DamageError on another node.
	ErrDamaged = errors.New("the leader's copy is damaged")

	errUnknownCall = errors.New("the other node does not know this call: is it an older release?")
	errMalformed   = errors.New("malformed message from another node")
)

func init() {
	transport.RegisterErrors(
		ErrStaleEpoch, ErrFutureEpoch, ErrDamaged, record.ErrCorrupt,
		partition.ErrOutOfRange, partition.ErrOutOfOrderSequence, partition.ErrUnknownProducer, partition.ErrStaleProducerEpoch,
		partition.ErrTransactionEnded, partition.ErrInTransaction, partition.ErrNoTransaction,
	)
}

// wasRefused reports an error after which it is safe to try again: nothing was done.
func wasRefused(err error) bool {
	return errors.Is(err, replica.ErrNotLeader) && !errors.Is(err, replica.ErrLeadershipLost)
}

// interrupted makes the end of a wait, as when this node stops, one more way of
// not reaching the leader. Clients know what to do about that.
func interrupted(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, replica.ErrClosed) {
		return fmt.Errorf("%w: %w", replica.ErrLeadershipLost, err)
	}
	return err
}

func checkEpoch(claimed, current record.Epoch) error {
	switch {
	case claimed == record.NoEpoch, claimed == current:
		return nil
	case claimed < current:
		return fmt.Errorf("%w: %d, not %d", ErrStaleEpoch, claimed, current)
	}
	return fmt.Errorf("%w: %d, not %d", ErrFutureEpoch, claimed, current)
}

// Outcome is an error, or none, that can be part of a method's result.
type Outcome struct{ Err error }

// GobEncode keeps the message, and what errors.Is finds among the registered errors.
func (o Outcome) GobEncode() ([]byte, error) { return encodeError(o.Err), nil }

// GobDecode undoes GobEncode.
func (o *Outcome) GobDecode(data []byte) error {
	o.Err = transport.DecodeError(data)
	return nil
}

func encodeError(err error) []byte {
	if err == nil {
		return nil
	}
	if _, damaged := errors.AsType[*segment.DamageError](err); damaged {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return transport.EncodeError(interrupted(err))
}
