package transport

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"caudal/internal/replica"
	"caudal/internal/storage"
)

// Why a call can fail before or apart from its handler.
var (
	// ErrUnreachable means that the call was certainly not carried out.
	ErrUnreachable = errors.New("the node cannot be reached")
	// ErrNoAnswer means that it may have been.
	ErrNoAnswer     = errors.New("the node did not answer")
	ErrWrongSecret  = errors.New("it has another cluster secret, or this is not its cluster port")
	ErrOtherCluster = errors.New("the node belongs to another cluster")
	ErrRemoved      = errors.New("the node has been removed from the cluster")
	// ErrOtherProtocol is between releases that are too far apart to share a cluster.
	ErrOtherProtocol = errors.New("the nodes have no version of their protocol in common")
)

// sentinels is written during initialisation only. An error's text names it between nodes.
var sentinels = []error{
	ErrUnreachable, ErrNoAnswer, ErrWrongSecret, ErrOtherCluster, ErrRemoved, ErrOtherProtocol,
	context.Canceled, context.DeadlineExceeded, storage.ErrDiskFull, storage.ErrFailed,
	replica.ErrNotLeader, replica.ErrLeadershipLost, replica.ErrNoLeader, replica.ErrClosed,
	replica.ErrNotEnoughReplicas, replica.ErrNotEnoughReplicasAfterAppend, replica.ErrNotInSync,
}

// RegisterErrors makes errors.Is hold for these across a call. Call it from init.
func RegisterErrors(errs ...error) { sentinels = append(sentinels, errs...) }

type remoteError struct {
	Message string   `json:"message"`
	Kinds   []string `json:"kinds"`
}

func (e *remoteError) Error() string { return e.Message }

func (e *remoteError) Is(target error) bool { return slices.Contains(e.Kinds, target.Error()) }

// EncodeError keeps an error's message, and which of the registered errors it is.
func EncodeError(err error) []byte {
	if err == nil {
		return nil
	}
	remote := remoteError{Message: err.Error()}
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			remote.Kinds = append(remote.Kinds, sentinel.Error())
		}
	}
	encoded, _ := json.Marshal(remote) // It cannot fail.
	return encoded
}

// DecodeError undoes EncodeError.
func DecodeError(encoded []byte) error {
	if len(encoded) == 0 {
		return nil
	}
	remote := new(remoteError)
	if json.Unmarshal(encoded, remote) != nil {
		remote.Message = string(encoded)
	}
	return remote
}
