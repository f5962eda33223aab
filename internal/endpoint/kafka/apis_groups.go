package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
)

var groupAPIs = []api{
	serve(0, 4, findCoordinator),
	serve(0, 9, joinGroup),
	serve(0, 5, syncGroup),
	serve(0, 4, heartbeat),
	serve(0, 5, leaveGroup),
	serve(0, 1, consumerGroupHeartbeat),
	serve(0, 1, consumerGroupDescribe),
	serve(2, 10, offsetCommit),
	serve(1, 10, offsetFetch),
	serve(0, 6, describeGroups),
	serve(0, 5, listGroups),
	serve(0, 3, deleteGroups),
	serve(0, 0, offsetDelete),
}

var groupErrors = []errorMapping{
	// The one passing code that all clients know in every request about a group.
	{coordinator.ErrUnavailable, kerr.NotCoordinator},
	{group.ErrInvalidName, kerr.InvalidGroupID},
	{group.ErrInvalidRequest, kerr.InvalidRequest},
	{group.ErrInvalidSessionTimeout, kerr.InvalidSessionTimeout},
	{group.ErrNotFound, kerr.GroupIDNotFound},
	{group.ErrNotEmpty, kerr.NonEmptyGroup},
	{group.ErrFull, kerr.GroupMaxSizeReached},
	{group.ErrTooMany, kerr.PolicyViolation},
	{group.ErrInconsistentProtocol, kerr.InconsistentGroupProtocol},
	{group.ErrMemberIDRequired, kerr.MemberIDRequired},
	{group.ErrUnknownMember, kerr.UnknownMemberID},
	{group.ErrFenced, kerr.FencedInstanceID},
	{group.ErrIllegalGeneration, kerr.IllegalGeneration},
	{group.ErrRebalancing, kerr.RebalanceInProgress},
	{group.ErrMetadataTooLarge, kerr.OffsetMetadataTooLarge},
	{group.ErrCommitTooLarge, kerr.InvalidCommitOffsetSize},
	{group.ErrSubscribed, kerr.GroupSubscribedToTopic},
	{group.ErrStaleEpoch, kerr.StaleMemberEpoch},
	{group.ErrUnstable, kerr.UnstableOffsetCommit},
	{group.ErrFencedEpoch, kerr.FencedMemberEpoch},
	{group.ErrInstanceInUse, kerr.UnreleasedInstanceID},
	{group.ErrUnknownAssignor, kerr.UnsupportedAssignor},
	{group.ErrInvalidPattern, kerr.InvalidRegularExpression},
	{group.ErrClassicCommit, kerr.UnsupportedVersion},
}

// searchErrorCode is errorCode for the requests that are meant for no one coordinator.
func searchErrorCode(err error) int16 {
	if errors.Is(err, coordinator.ErrUnavailable) {
		return kerr.CoordinatorNotAvailable.Code
	}
	return errorCode(err)
}

func groupIdentity(memberID string, instanceID *string) group.Identity {
	return group.Identity{MemberID: memberID, InstanceID: emptyIfNull(instanceID)}
}

func groupCaller(memberID string, instanceID *string, generation int32) group.Caller {
	return group.Caller{Identity: groupIdentity(memberID, instanceID), Generation: generation}
}

// memberHost is the client's address as Java prints it, which tools expect.
func (c *client) memberHost() string { return "/" + c.host }

func emptyIfNull(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func nullIfEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// parallelGroups lets the groups of one request share their coordinators' round trips to a majority.
const parallelGroups = 32

// answerGroups answers the first entry of each name, side by side, and keeps their order.
func answerGroups[Q, A any](asked []Q, name func(Q) string, answer func(Q) A) []A {
	first := firstTimes[string]()
	asked = slices.DeleteFunc(asked, func(q Q) bool { return !first(name(q)) })
	if len(asked) == 1 {
		return []A{answer(asked[0])}
	}
	answers := make([]A, len(asked))
	var calls errgroup.Group
	calls.SetLimit(parallelGroups)
	for i, q := range asked {
		calls.Go(func() error {
			answers[i] = answer(q)
			return nil
		})
	}
	_ = calls.Wait() // None fails.
	return answers
}

func itself(name string) string { return name }

// firstTimes returns a function that is true once for each key. Answering only
// the first of a repeated entry keeps a small request from asking for a vast reply.
func firstTimes[K comparable]() func(K) bool {
	seen := map[K]bool{}
	return func(key K) bool {
		first := !seen[key]
		seen[key] = true
		return first
	}
}
