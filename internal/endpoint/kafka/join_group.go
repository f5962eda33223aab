package kafka

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
)

// joinGroup serves JoinGroup 0 to 9. Version 1 added the rebalance time-out, 4
// the round trip for a member id (KIP-394), 5 static members (KIP-345), 7 the
// protocol type (KIP-559), 8 a reason for the log, and 9 SkipAssignment (KIP-814).
func joinGroup(ctx context.Context, c *client, req *kmsg.JoinGroupRequest) kmsg.Response {
	result, err := c.session.JoinGroup(ctx, req.Group, c.joinRequest(req))
	c.server.logger.Debug("answering a join", "group", req.Group, "member", result.MemberID,
		"generation", result.Generation, "reason", emptyIfNull(req.Reason), "error", err)

	resp := kmsg.NewPtrJoinGroupResponse()
	resp.ErrorCode = errorCode(err)
	resp.MemberID = cmp.Or(result.MemberID, req.MemberID)
	if err != nil {
		resp.Generation = group.NoGeneration
		return resp
	}
	resp.Generation, resp.LeaderID, resp.SkipAssignment = result.Generation, result.Leader, result.SkipAssignment
	resp.ProtocolType, resp.Protocol = &result.ProtocolType, &result.Protocol
	for _, m := range result.Members {
		resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
			MemberID: m.MemberID, InstanceID: nullIfEmpty(m.InstanceID), ProtocolMetadata: m.Metadata,
		})
	}
	return resp
}

func (c *client) joinRequest(req *kmsg.JoinGroupRequest) group.JoinRequest {
	r := group.JoinRequest{
		Identity: groupIdentity(req.MemberID, req.InstanceID),
		Profile: group.Profile{
			ClientID:         c.clientID,
			ClientHost:       c.memberHost(),
			SessionTimeout:   time.Duration(req.SessionTimeoutMillis) * time.Millisecond,
			RebalanceTimeout: time.Duration(req.RebalanceTimeoutMillis) * time.Millisecond,
		},
		ProtocolType:      req.ProtocolType,
		RequireMemberID:   req.Version >= 4,
		CanSkipAssignment: req.Version >= 9,
	}
	if r.RebalanceTimeout < 0 { // as it always is in version 0
		r.RebalanceTimeout = r.SessionTimeout
	}
	for _, p := range req.Protocols {
		// A copy, so that the group does not keep the whole request alive.
		r.Protocols = append(r.Protocols, group.Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
	}
	return r
}
