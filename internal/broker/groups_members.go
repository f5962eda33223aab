package broker

import (
	"context"

	"caudal/internal/access"
	"caudal/internal/coordinator/group"
)

// JoinGroup waits until the caller has a place in the group's next generation.
func (s *Session) JoinGroup(ctx context.Context, name string, r group.JoinRequest) (group.JoinResult, error) {
	id, err := s.groupToMove(ctx, name)
	if err != nil {
		return group.JoinResult{}, err
	}
	return s.broker.groups.join.call(ctx, s, id, r)
}

// SyncGroup waits for the caller's assignment.
func (s *Session) SyncGroup(ctx context.Context, name string, r group.SyncRequest) (group.SyncResult, error) {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return group.SyncResult{}, err
	}
	return s.broker.groups.sync.call(ctx, s, id, r)
}

// Heartbeat renews a member's session.
func (s *Session) Heartbeat(ctx context.Context, name string, caller group.Caller) error {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return err
	}
	_, err = s.broker.groups.heartbeat.call(ctx, s, id, caller)
	return err
}

// LeaveGroup removes members, and gives the outcome for each.
func (s *Session) LeaveGroup(ctx context.Context, name string, members []group.Identity) ([]error, error) {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return nil, err
	}
	outcomes, err := s.broker.groups.leave.call(ctx, s, id, members)
	errs := make([]error, len(outcomes))
	for i, outcome := range outcomes {
		errs[i] = outcome.Err
	}
	return errs, err
}
