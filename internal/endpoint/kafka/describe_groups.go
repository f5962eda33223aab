package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/coordinator/group"
)

// describeGroups serves DescribeGroups 0 to 6. Version 3 added the authorized
// operations, 4 static members, and 6 an error for an unknown group (KIP-1043).
func describeGroups(ctx context.Context, c *client, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	first := firstTimes[string]()
	for _, name := range req.Groups {
		if first(name) {
			resp.Groups = append(resp.Groups, c.describeGroup(ctx, req, name))
		}
	}
	return resp
}

func (c *client) describeGroup(ctx context.Context, req *kmsg.DescribeGroupsRequest, name string) kmsg.DescribeGroupsResponseGroup {
	g := kmsg.NewDescribeGroupsResponseGroup()
	g.Group = name
	d, err := c.session.DescribeGroup(ctx, name)
	switch {
	case err == nil:
		g.State, g.ProtocolType, g.Protocol = d.State.String(), d.ProtocolType, d.Protocol
	case errors.Is(err, group.ErrNotFound):
		g.State = "Dead"
		if req.Version < 6 {
			err = nil
		}
	}
	g.ErrorCode, g.ErrorMessage = errorCode(err), errorMessage(err)
	for _, m := range d.Members {
		g.Members = append(g.Members, kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.MemberID, InstanceID: nullIfEmpty(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost,
			ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
		})
	}
	if err == nil && req.IncludeAuthorizedOperations {
		g.AuthorizedOperations = c.groupOperations(name)
	}
	return g
}

func (c *client) groupOperations(name string) (bits int32) {
	for acl, op := range map[kmsg.ACLOperation]access.Operation{
		kmsg.ACLOperationRead:     access.UseGroup,
		kmsg.ACLOperationDescribe: access.DescribeGroup,
		kmsg.ACLOperationDelete:   access.DeleteGroup,
	} {
		if c.session.May(op, name) {
			bits |= 1 << acl
		}
	}
	return bits
}
