package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/quota"
)

var adminAPIs = []api{
	serve(0, 13, metadata),
	serve(0, 2, describeCluster),
	serve(0, 7, createTopics),
	serve(0, 6, deleteTopics),
	serve(0, 3, createPartitions),
	serve(0, 2, deleteRecords),
	serve(0, 4, describeConfigs),
	serve(0, 2, alterConfigs),
	serve(0, 1, incrementalAlterConfigs),
	serve(0, 1, alterPartitionReassignments),
	serve(0, 0, listPartitionReassignments),
	serve(0, 2, electLeaders),
	serve(0, 4, describeLogDirs),
	serve(0, 2, alterReplicaLogDirs),
	serve(0, 0, describeTopicPartitions),
	serve(0, 1, listConfigResources),
}

var (
	// errNonsense marks a well-formed request that asks for something senseless.
	errNonsense   = errors.New("invalid request")
	errNamedTwice = fmt.Errorf("%w: it names this more than once", errNonsense)
	// Kafka has the same limit. It bounds the work that a dry run can cause.
	errTooManyNew = fmt.Errorf("%w: one request can add %d partitions", cluster.ErrLimit, cluster.MaxPartitionsPerTopic)
)

var adminErrors = []errorMapping{
	{errNonsense, kerr.InvalidRequest},
	{errWantsController, kerr.MismatchedEndpointType},
	{errEndpointType, kerr.UnsupportedEndpointType},
	{cluster.ErrTopicExists, kerr.TopicAlreadyExists},
	{cluster.ErrInvalidTopic, kerr.InvalidTopicException},
	{cluster.ErrInvalidPartitions, kerr.InvalidPartitions},
	{cluster.ErrInvalidReplicationFactor, kerr.InvalidReplicationFactor},
	{cluster.ErrInvalidAssignment, kerr.InvalidReplicaAssignment},
	{cluster.ErrInvalidConfig, kerr.InvalidConfig},
	{cluster.ErrInvalidTuning, kerr.InvalidConfig},
	{cluster.ErrLimit, kerr.PolicyViolation},
	{cluster.ErrPassive, kerr.PolicyViolation},
	{quota.ErrThrottled, kerr.ThrottlingQuotaExceeded},
	{broker.ErrKeepsRecords, kerr.PolicyViolation},
	{cluster.ErrNoController, kerr.NotController},
	{cluster.ErrOutcomeUnknown, kerr.RequestTimedOut},
	{cluster.ErrNotMoving, kerr.NoReassignmentInProgress},
	{cluster.ErrAlreadyLeads, kerr.ElectionNotNeeded},
	{errHasLeader, kerr.ElectionNotNeeded},
	{cluster.ErrCannotLead, kerr.PreferredLeaderNotAvailable},
	{errNoUnclean, kerr.EligibleLeadersNotAvailable},
}

const (
	// changeTimeout stands in for a request's own time-out, which some clients
	// set to 0. Changes take milliseconds, and every client prefers the result.
	changeTimeout = time.Minute
	// changesAtOnce lets the items of one request share their writes to disk.
	changesAtOnce = 64
)

// changeContext lets a change go on when its client leaves.
func changeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
}

// changeEach answers the items of a request side by side, and returns the
// answers in their order.
func changeEach[Item, Answer any](ctx context.Context, items []Item, change func(context.Context, Item) Answer) []Answer {
	ctx, cancel := changeContext(ctx)
	defer cancel()
	answers := make([]Answer, len(items))
	var changes errgroup.Group
	changes.SetLimit(changesAtOnce)
	for i, item := range items {
		changes.Go(func() error {
			answers[i] = change(ctx, item)
			return nil
		})
	}
	_ = changes.Wait() // Each answer carries its own error.
	return answers
}

// distinct returns the first item for each key, and how often each key occurs.
func distinct[Item any, Key comparable](items []Item, key func(Item) Key) (firsts []Item, count map[Key]int) {
	count = make(map[Key]int, len(items))
	for _, item := range items {
		k := key(item)
		if count[k]++; count[k] == 1 {
			firsts = append(firsts, item)
		}
	}
	return firsts, count
}
