package kafka

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// listGroups serves ListGroups 0 to 5. Version 4 filters by state (KIP-518), and
// 5 by type (KIP-848).
func listGroups(ctx context.Context, c *client, req *kmsg.ListGroupsRequest) kmsg.Response {
	groups, err := c.session.Groups(ctx)
	resp := kmsg.NewPtrListGroupsResponse()
	resp.ErrorCode = searchErrorCode(err)
	wantedState, wantedType := nameFilter(req.StatesFilter), nameFilter(req.TypesFilter)
	for _, g := range groups {
		groupType := "classic"
		if g.Modern {
			groupType = "consumer"
		}
		if wantedState(g.State.String()) && wantedType(groupType) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{
				Group: g.Name, ProtocolType: g.ProtocolType, GroupState: g.State.String(), GroupType: groupType,
			})
		}
	}
	return resp
}

// nameFilter matches these names in any letter case, or every name if there are none.
func nameFilter(names []string) func(string) bool {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(strings.TrimSpace(name))] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}
