package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// deleteGroups serves DeleteGroups 0 to 3. Version 3 added error messages.
func deleteGroups(ctx context.Context, c *client, req *kmsg.DeleteGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	first := firstTimes[string]()
	for _, name := range req.Groups {
		if first(name) {
			err := c.session.DeleteGroup(ctx, name)
			resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{
				Group: name, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
			})
		}
	}
	return resp
}
