package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
)

// describeGroups serves DescribeGroups 0 to 6. Version 3 added the authorized
// operations, 4 static members, and 6 an error for an unknown group (KIP-1043).
// As in Kafka, it knows only classic groups.
func describeGroups(ctx context.Context, c *client, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	resp.Groups = answerGroups(req.Groups, itself, func(name string) kmsg.DescribeGroupsResponseGroup { return c.describeGroup(ctx, req, name) })
	return resp
}

func (c *client) describeGroup(ctx context.Context, req *kmsg.DescribeGroupsRequest, name string) kmsg.DescribeGroupsResponseGroup {
	g := kmsg.NewDescribeGroupsResponseGroup()
	g.Group = name
	d, err := c.session.DescribeGroup(ctx, name)
	if d.Modern {
		d, err = group.Description{}, fmt.Errorf("%w: %q is not a classic group", group.ErrNotFound, name)
	}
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
		g.AuthorizedOperations = c.session.Operations(cluster.GroupResource, name)
	}
	return g
}
