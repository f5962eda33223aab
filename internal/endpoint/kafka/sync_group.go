package kafka

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
)

// syncGroup serves SyncGroup 0 to 5. Version 3 added static members, and 5 the
// protocol's type and name (KIP-559).
func syncGroup(ctx context.Context, c *client, req *kmsg.SyncGroupRequest) kmsg.Response {
	r := group.SyncRequest{
		Caller:       groupCaller(req.MemberID, req.InstanceID, req.Generation),
		ProtocolType: req.ProtocolType, Protocol: req.Protocol, MustNameProtocol: req.Version >= 5,
		Assignments: map[string][]byte{},
	}
	for _, a := range req.GroupAssignment {
		// A copy, so that the group does not keep the whole request alive.
		r.Assignments[a.MemberID] = bytes.Clone(a.MemberAssignment)
	}
	result, err := c.session.SyncGroup(ctx, req.Group, r)

	resp := kmsg.NewPtrSyncGroupResponse()
	resp.ErrorCode = errorCode(err)
	if err == nil {
		resp.ProtocolType, resp.Protocol, resp.MemberAssignment = &result.ProtocolType, &result.Protocol, result.Assignment
	}
	return resp
}
