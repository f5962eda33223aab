package broker

import (
	"context"

	"caudal/internal/access"
	"caudal/internal/coordinator/group"
)

// GroupCoordinator is the node to which a group's members should connect.
func (s *Session) GroupCoordinator(name string) (node int32, err error) {
	return s.broker.NodeID(), s.authorize(access.DescribeGroup, name)
}

// JoinGroup waits until the caller has a place in the group's next generation.
func (s *Session) JoinGroup(ctx context.Context, name string, r group.JoinRequest) (group.JoinResult, error) {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return group.JoinResult{}, err
	}
	return s.broker.groups.Join(ctx, id, r)
}

// SyncGroup waits for the caller's assignment.
func (s *Session) SyncGroup(ctx context.Context, name string, r group.SyncRequest) (group.SyncResult, error) {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return group.SyncResult{}, err
	}
	return s.broker.groups.Sync(ctx, id, r)
}

// Heartbeat renews a member's session.
func (s *Session) Heartbeat(ctx context.Context, name string, caller group.Caller) error {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return err
	}
	return s.broker.groups.Heartbeat(ctx, id, caller)
}

// LeaveGroup removes members, and gives the outcome for each.
func (s *Session) LeaveGroup(ctx context.Context, name string, members []group.Identity) ([]error, error) {
	id, err := s.group(access.UseGroup, name)
	if err != nil {
		return nil, err
	}
	return s.broker.groups.Leave(ctx, id, members)
}
