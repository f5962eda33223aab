package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// heartbeat serves Heartbeat 0 to 4. Version 3 added static members.
func heartbeat(ctx context.Context, c *client, req *kmsg.HeartbeatRequest) kmsg.Response {
	resp := kmsg.NewPtrHeartbeatResponse()
	resp.ErrorCode = errorCode(c.session.Heartbeat(ctx, req.Group, groupCaller(req.MemberID, req.InstanceID, req.Generation)))
	return resp
}
