package amqp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/quota"
	"caudal/internal/replica"
	"caudal/internal/storage"
)

var (
	errProtocol   = errors.New("the client broke the protocol")
	errLimit      = errors.New("the connection is past a limit")
	errNotAllowed = errors.New("not allowed")
	errArgument   = errors.New("bad argument")
	errNoEntity   = errors.New("the address is not one of Event Hubs")
	errPassing    = errors.New("attach the link again")

	errForced     = errors.New("the server closed the connection")
	errStopping   = fmt.Errorf("%w, as it is shutting down", errForced)
	errIdle       = fmt.Errorf("%w, as it was idle", errForced)
	errMoved      = fmt.Errorf("%w, as its alias has moved to the other side of a pair", errForced)
	errStalled    = fmt.Errorf("%w, as it stalled", errForced)
	errCrowdedOut = fmt.Errorf("%w, as it had no credential when the server reached its connection limit", errForced)
	errSlowLogin  = fmt.Errorf("%w: the client showed no credential in time", access.ErrBadCredential)
)

const (
	conditionNotFound = "amqp:not-found"
	conditionInternal = "amqp:internal-error"
)

// conditions decide whether an SDK tries again: all do after the first four rows
// and an internal error, and none should after the rest. The first match wins.
var conditions = []struct {
	name   string
	status int32 // in a reply from $cbs or $management
	errs   []error
}{
	{"com.microsoft:server-busy", http.StatusServiceUnavailable, []error{
		quota.ErrThrottled, storage.ErrDiskFull, storage.ErrFailed, replica.ErrNotEnoughReplicas, replica.ErrNotEnoughReplicasAfterAppend,
	}},
	// Not server-busy, after which the Java and .NET SDKs wait four seconds more.
	{"com.microsoft:timeout", http.StatusRequestTimeout, []error{replica.ErrNotLeader, replica.ErrClosed, context.DeadlineExceeded, context.Canceled}},
	{"amqp:link:detach-forced", http.StatusServiceUnavailable, []error{errPassing}},
	{"amqp:connection:forced", http.StatusServiceUnavailable, []error{errForced}},

	{"amqp:unauthorized-access", http.StatusUnauthorized, []error{access.ErrBadCredential, access.ErrDenied}},
	{conditionNotFound, http.StatusNotFound, []error{
		errNoEntity, cluster.ErrUnknownTopic, cluster.ErrUnknownTopicID, cluster.ErrInvalidTopic,
		cluster.ErrUnknownConsumerGroup, cluster.ErrInvalidConsumerGroup,
	}},
	{"amqp:link:stolen", http.StatusGone, []error{broker.ErrOutranked}},
	{"amqp:link:message-size-exceeded", http.StatusForbidden, []error{event.ErrTooLarge}},
	{"amqp:resource-limit-exceeded", http.StatusForbidden, []error{errLimit, cluster.ErrLimit}},
	{"amqp:not-allowed", http.StatusBadRequest, []error{errNotAllowed, errProtocol, event.ErrInvalid}},
	{"amqp:connection:framing-error", http.StatusBadRequest, []error{frame.ErrMalformed}},
	{"com.microsoft:argument-out-of-range", http.StatusBadRequest, []error{cluster.ErrUnknownPartition}},
	{"com.microsoft:argument-error", http.StatusBadRequest, []error{errArgument, partition.ErrOutOfRange}},
	{"com.microsoft:producer-epoch-stolen", http.StatusBadRequest, []error{partition.ErrStaleProducerEpoch}},
	{"com.microsoft:out-of-order-sequence", http.StatusBadRequest, []error{partition.ErrOutOfOrderSequence, partition.ErrUnknownProducer}},
}

// explain gives the condition for an error about an entity. It is nil for nil.
func (s *Server) explain(err error, entity string) (_ *frame.Error, status int32) {
	if err == nil {
		return nil, http.StatusOK
	}
	name, status := classify(err)
	text := err.Error()
	switch name {
	case conditionNotFound:
		// The Java and .NET SDKs stop only at these words.
		text = fmt.Sprintf("The messaging entity '%.200s' could not be found: %s", entity, text)
	case conditionInternal:
		s.Logger.Error("an AMQP operation failed", "entity", entity, "error", err)
		if !peer.IsDamage(err) {
			text = "the server failed; its log says why"
		}
	}
	// With the rest of a frame, it must fit the smallest that a peer may ask for.
	const longest = frame.MinMaxSize - 128
	return &frame.Error{Condition: name, Description: strings.ToValidUTF8(text[:min(len(text), longest)], "")}, status
}

func classify(err error) (condition string, status int32) {
	for _, c := range conditions {
		for _, known := range c.errs {
			if errors.Is(err, known) {
				return c.name, c.status
			}
		}
	}
	return conditionInternal, http.StatusInternalServerError
}
