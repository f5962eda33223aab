package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
)

// leaveGroup serves LeaveGroup 0 to 5. Version 3 removes many members at once,
// static ones by instance id (KIP-345), and 5 added a reason for the log.
func leaveGroup(ctx context.Context, c *client, req *kmsg.LeaveGroupRequest) kmsg.Response {
	if req.Version < 3 {
		req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	leavers := make([]group.Identity, len(req.Members))
	for i, m := range req.Members {
		leavers[i] = groupIdentity(m.MemberID, m.InstanceID)
	}
	outcomes, err := c.session.LeaveGroup(ctx, req.Group, leavers)
	if err == nil && req.Version < 3 {
		err = outcomes[0]
	}

	resp := kmsg.NewPtrLeaveGroupResponse()
	resp.ErrorCode = errorCode(err)
	for i, outcome := range outcomes {
		m := req.Members[i]
		c.server.logger.Debug("answering a leave", "group", req.Group, "member", m.MemberID,
			"reason", emptyIfNull(m.Reason), "error", outcome)
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{
			MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: errorCode(outcome),
		})
	}
	return resp
}
