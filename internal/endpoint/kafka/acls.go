package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// CreateAcls, DescribeAcls and DeleteAcls 0 to 3. Version 0, which Kafka 4 dropped and
// Java 1.0 needs, knows only literal patterns. Version 1 adds prefixes (KIP-290).

var (
	errACLForm   = fmt.Errorf("%w: it must be literal or prefixed, and allow or deny", cluster.ErrInvalidACL)
	errACLFilter = fmt.Errorf("%w: the filter has an unknown resource type, pattern type, operation or permission", errNonsense)
)

func createACLs(ctx context.Context, c *client, req *kmsg.CreateACLsRequest) kmsg.Response {
	ctx, cancel := changeContext(ctx)
	defer cancel()
	resp := kmsg.NewPtrCreateACLsResponse()
	resp.Results = make([]kmsg.CreateACLsResponseResult, len(req.Creations))
	var acls []cluster.ACL
	var results []*kmsg.CreateACLsResponseResult // one for each of them
	for i, w := range req.Creations {
		a := cluster.ACL{
			Principal: w.Principal, Host: w.Host, Action: cluster.Action(w.Operation), Deny: w.PermissionType == kmsg.ACLPermissionTypeDeny,
			Resource: cluster.Resource{
				Kind: cluster.ResourceKind(w.ResourceType), Name: w.ResourceName, Prefixed: w.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed,
			},
		}
		if patternOf(a) == w.ResourcePatternType && permissionOf(a) == w.PermissionType {
			acls, results = append(acls, a), append(results, &resp.Results[i])
		} else {
			resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = errorCode(errACLForm), errorMessage(errACLForm)
		}
	}
	for i, err := range c.session.CreateACLs(ctx, acls) {
		results[i].ErrorCode, results[i].ErrorMessage = errorCode(err), errorMessage(err)
	}
	return resp
}

func describeACLs(_ context.Context, c *client, req *kmsg.DescribeACLsRequest) kmsg.Response {
	filter := aclFilter{
		ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType,
	}
	acls, err := c.session.ACLs(filter.matches)
	if err == nil {
		err = filter.check()
	}
	resp := kmsg.NewPtrDescribeACLsResponse()
	resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
	places := map[cluster.Resource]int{}
	for _, a := range acls {
		if _, listed := places[a.Resource]; !listed {
			places[a.Resource] = len(resp.Resources)
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: kmsg.ACLResourceType(a.Kind), ResourceName: a.Name, ResourcePatternType: patternOf(a),
			})
		}
		resource := &resp.Resources[places[a.Resource]]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: a.Principal, Host: a.Host, Operation: kmsg.ACLOperation(a.Action), PermissionType: permissionOf(a),
		})
	}
	return resp
}

func deleteACLs(ctx context.Context, c *client, req *kmsg.DeleteACLsRequest) kmsg.Response {
	ctx, cancel := changeContext(ctx)
	defer cancel()
	filters := make([]broker.ACLFilter, len(req.Filters))
	for i := range req.Filters {
		filters[i] = (*aclFilter)(&req.Filters[i]).matches
	}
	deleted, failure := c.session.DeleteACLs(ctx, filters)
	resp := kmsg.NewPtrDeleteACLsResponse()
	for i := range req.Filters {
		err := failure
		if err == nil {
			err = (*aclFilter)(&req.Filters[i]).check()
		}
		resp.Results = append(resp.Results, kmsg.DeleteACLsResponseResult{ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)})
	}
	for _, d := range deleted {
		result := &resp.Results[d.Filter]
		result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
			ErrorCode: errorCode(d.Err), ErrorMessage: errorMessage(d.Err),
			ResourceType: kmsg.ACLResourceType(d.Kind), ResourceName: d.Name, ResourcePatternType: patternOf(d.ACL),
			Principal: d.Principal, Host: d.Host, Operation: kmsg.ACLOperation(d.Action), PermissionType: permissionOf(d.ACL),
		})
	}
	return resp
}

func patternOf(a cluster.ACL) kmsg.ACLResourcePatternType {
	if a.Prefixed {
		return kmsg.ACLResourcePatternTypePrefixed
	}
	return kmsg.ACLResourcePatternTypeLiteral
}

func permissionOf(a cluster.ACL) kmsg.ACLPermissionType {
	if a.Deny {
		return kmsg.ACLPermissionTypeDeny
	}
	return kmsg.ACLPermissionTypeAllow
}

// An aclFilter has null or Any in the fields that it leaves open.
type aclFilter kmsg.DeleteACLsRequestFilter

// check refuses values that Kafka does not know, with which a filter matches nothing.
func (f *aclFilter) check() error {
	if f.ResourceType < kmsg.ACLResourceTypeAny || f.ResourceType > kmsg.ACLResourceTypeUser ||
		f.ResourcePatternType < kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || cluster.Action(f.Operation) > cluster.ACLTwoPhaseCommit ||
		f.PermissionType < kmsg.ACLPermissionTypeAny || f.PermissionType > kmsg.ACLPermissionTypeAllow {
		return errACLFilter
	}
	return nil
}

func (f *aclFilter) matches(a cluster.ACL) bool {
	return (f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourceType == kmsg.ACLResourceType(a.Kind)) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == kmsg.ACLOperation(a.Action)) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == permissionOf(a)) &&
		(f.Principal == nil || *f.Principal == a.Principal) && (f.Host == nil || *f.Host == a.Host) && f.matchesName(a)
}

func (f *aclFilter) matchesName(a cluster.ACL) bool {
	switch f.ResourcePatternType {
	case kmsg.ACLResourcePatternTypeAny, patternOf(a):
		return f.ResourceName == nil || *f.ResourceName == a.Name
	case kmsg.ACLResourcePatternTypeMatch: // those that apply to the name
		return f.ResourceName == nil || a.Scope().Covers(cluster.Resource{Kind: a.Kind, Name: *f.ResourceName})
	}
	return false
}
