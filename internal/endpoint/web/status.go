package web

import (
	"context"
	"errors"
	"net/http"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/event"
	"caudal/internal/partition"
	"caudal/internal/quota"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
)

// Why a request found no handler.
var (
	ErrNoRoute = errors.New("no such path")
	ErrMethod  = errors.New("this path does not take that method")
)

var failures = []struct {
	status int
	code   string
	errs   []error
}{
	{http.StatusBadRequest, "invalid", []error{
		ErrBody, cluster.ErrInvalid, cluster.ErrInvalidRule, cluster.ErrInvalidReplicationFactor, cluster.ErrInvalidConsumerGroup,
		cluster.ErrInvalidTopic, cluster.ErrInvalidPartitions, cluster.ErrInvalidConfig, record.ErrInvalid, event.ErrInvalid,
		partition.ErrOutOfRange, broker.ErrTimestamp, group.ErrInvalidName,
	}},
	{http.StatusUnauthorized, "unauthenticated", []error{access.ErrBadCredential}},
	{http.StatusForbidden, "forbidden", []error{access.ErrDenied, errAnonymous, errNamespace}},
	{http.StatusNotFound, "not_found", []error{
		ErrNoRoute, cluster.ErrMissing, cluster.ErrUnknownNamespace, cluster.ErrUnknownTopic, cluster.ErrUnknownTopicID,
		cluster.ErrUnknownPartition, cluster.ErrUnknownRule, cluster.ErrUnknownNode, cluster.ErrUnknownConsumerGroup, group.ErrNotFound,
	}},
	{http.StatusMethodNotAllowed, "method_not_allowed", []error{ErrMethod}},
	{http.StatusConflict, "exists", []error{cluster.ErrExists, cluster.ErrTopicExists}},
	{http.StatusConflict, "conflict", []error{cluster.ErrConflict, group.ErrNotEmpty}},
	{http.StatusConflict, "not_primary", []error{cluster.ErrPassive}},
	{http.StatusConflict, "limit_reached", []error{cluster.ErrLimit, group.ErrTooMany}},
	{http.StatusConflict, "unsafe", []error{cluster.ErrNodeNeeded, cluster.ErrUnsafe}},
	{http.StatusRequestEntityTooLarge, "too_large", []error{
		ErrTooLarge, event.ErrTooLarge, record.ErrTooLarge, broker.ErrBatchTooLarge, ledger.ErrTooLarge,
	}},
	{http.StatusTooManyRequests, "throttled", []error{quota.ErrThrottled}},
	{http.StatusServiceUnavailable, "unavailable", []error{
		replica.ErrNotLeader, replica.ErrLeadershipLost, replica.ErrClosed, storage.ErrDiskFull, storage.ErrFailed,
		context.Canceled, context.DeadlineExceeded, coordinator.ErrUnavailable,
		replica.ErrNotEnoughReplicas, replica.ErrNotEnoughReplicasAfterAppend,
		cluster.ErrRemoved, transport.ErrUnreachable, transport.ErrNoAnswer,
	}},
}

// Classify gives an error's status and the admin API's code for it, and sets the headers that go with the status.
func Classify(header http.Header, err error) (status int, code string) {
	if throttled, ok := errors.AsType[quota.Throttled](err); ok {
		header.Set("Retry-After", throttled.Seconds())
	}
	if errors.Is(err, access.ErrBadCredential) {
		header.Set("WWW-Authenticate", "SharedAccessSignature")
		header.Add("WWW-Authenticate", "Bearer") // Basic would make browsers prompt.
	}
	EndIfPassive(header, err)
	for _, failure := range failures {
		for _, known := range failure.errs {
			if errors.Is(err, known) {
				return failure.status, failure.code
			}
		}
	}
	return http.StatusInternalServerError, "internal"
}

// EndIfPassive closes the connection after an error from the wrong side of a pair, so that the client looks the alias up again.
func EndIfPassive(header http.Header, err error) {
	if errors.Is(err, broker.ErrMoved) || errors.Is(err, cluster.ErrPassive) {
		header.Set("Connection", "close")
	}
}
