package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// creation reads "PRINCIPAL HOST PERMISSION OPERATION TYPE NAME", where a name that ends in "..." is a prefix.
func creation(text string) kmsg.CreateACLsRequestCreation {
	f := strings.Split(text, " ")
	a := kmsg.NewCreateACLsRequestCreation()
	a.Principal, a.Host = f[0], f[1]
	// What they do not know becomes 0.
	a.PermissionType, _ = kmsg.ParseACLPermissionType(f[2])
	a.Operation, _ = kmsg.ParseACLOperation(f[3])
	a.ResourceType, _ = kmsg.ParseACLResourceType(f[4])
	var prefixed bool
	if a.ResourceName, prefixed = strings.CutSuffix(f[5], "..."); prefixed {
		a.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
	}
	return a
}

func (c *conn) createACL(text string) int16 {
	c.t.Helper()
	req := &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{creation(text)}}
	return c.roundTrip(req).(*kmsg.CreateACLsResponse).Results[0].ErrorCode
}

func anyACL() kmsg.DeleteACLsRequestFilter {
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func (c *conn) deleteACLs(filters ...kmsg.DeleteACLsRequestFilter) []kmsg.DeleteACLsResponseResult {
	c.t.Helper()
	return c.roundTrip(&kmsg.DeleteACLsRequest{Version: 3, Filters: filters}).(*kmsg.DeleteACLsResponse).Results
}

// setACLs replaces all ACLs.
func (c *conn) setACLs(texts ...string) {
	c.t.Helper()
	wantCode(c.t, c.deleteACLs(anyACL())[0].ErrorCode, nil)
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, text := range texts {
		req.Creations = append(req.Creations, creation(text))
	}
	for _, result := range c.roundTrip(req).(*kmsg.CreateACLsResponse).Results {
		wantCode(c.t, result.ErrorCode, nil)
	}
}

func describeACLsRequest(version int16, f kmsg.DeleteACLsRequestFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: version, ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

// acls gives the names of the users whose ACLs the filter finds.
func (c *conn) acls(f kmsg.DeleteACLsRequestFilter) string {
	c.t.Helper()
	resp := c.roundTrip(describeACLsRequest(3, f)).(*kmsg.DescribeACLsResponse)
	wantCode(c.t, resp.ErrorCode, nil)
	var users []string
	for _, r := range resp.Resources {
		for _, a := range r.ACLs {
			users = append(users, strings.TrimPrefix(a.Principal, "User:"))
		}
	}
	slices.Sort(users)
	return strings.Join(users, " ")
}

func TestACLFilters(t *testing.T) {
	t.Parallel()
	root := startNode(t).dialRoot()
	type filter = kmsg.DeleteACLsRequestFilter
	named := func(pattern kmsg.ACLResourcePatternType, name string) func(*filter) {
		return func(f *filter) { f.ResourcePatternType, f.ResourceName = pattern, &name }
	}
	for want, narrow := range map[string]func(*filter){
		"a b c d e": func(*filter) {},
		"a b c d":   named(kmsg.ACLResourcePatternTypeMatch, "orders"),
		"b c":       named(kmsg.ACLResourcePatternTypeMatch, "orde"),
		"a d":       named(kmsg.ACLResourcePatternTypeAny, "orders"),
		"c":         named(kmsg.ACLResourcePatternTypeLiteral, "*"),
		"":          named(kmsg.ACLResourcePatternTypePrefixed, "orders"),
		"b":         func(f *filter) { f.Principal = new("User:b") },
		"d":         func(f *filter) { f.ResourceType = kmsg.ACLResourceTypeGroup },
		"e":         func(f *filter) { f.Host = new("::1") },
		"a b":       func(f *filter) { f.Operation = kmsg.ACLOperationRead },
		"b e":       func(f *filter) { f.PermissionType = kmsg.ACLPermissionTypeDeny },
	} {
		root.setACLs("User:a * Allow Read Topic orders", "User:a * Allow Read Topic orders", "User:b * Deny Read Topic ord...",
			"User:c * Allow All Topic *", "User:d * Allow Delete Group orders", "User:e ::1 Deny Write TransactionalID till")
		f := anyACL()
		narrow(&f)
		equal(t, "described", root.acls(f), want)
		deleted := len(root.deleteACLs(f)[0].MatchingACLs)
		equal(t, "deleted and left", fmt.Sprint(deleted, len(strings.Fields(root.acls(anyACL())))), fmt.Sprint(len(strings.Fields(want)), 5-deleted))
		equal(t, "described once deleted", root.acls(f), "")
	}

	root.setACLs("User:a * Allow Read Topic orders", "User:b * Allow Read Topic ord...")
	old := root.roundTrip(describeACLsRequest(0, anyACL())).(*kmsg.DescribeACLsResponse)
	equal(t, "resources at version 0, which has no prefixes", len(old.Resources), 1)
	wantCode(t, root.deleteACLs(filter{})[0].ErrorCode, kerr.InvalidRequest)
	wantCode(t, root.deleteACLs(slices.Repeat([]filter{anyACL()}, 1001)...)[0].ErrorCode, kerr.PolicyViolation)
	equal(t, "left after refusals", root.acls(anyACL()), "a b")
}

func TestAnACLThatCouldNeverApplyIsRefused(t *testing.T) {
	t.Parallel()
	root := startNode(t).dialRoot()
	for _, text := range []string{
		"ada * Deny Read Topic orders", "Group:staff * Deny Read Topic orders", "User: * Deny Read Topic orders",
		"Rule:app * Allow Read Topic orders", "Rule:* * Deny Read Topic orders",
		"User:ada localhost Deny Read Topic orders", "User:ada 127.0.0.0/8 Deny Read Topic orders",
		"User:ada * Any Read Topic orders", "User:ada * Deny Any Topic orders", "User:ada * Deny Read Any orders",
		"User:ada * Deny Describe DelegationToken t", "User:ada * Deny Alter Cluster other",
		"User:ada * Deny Read Topic ...", "User:ada * Deny Read Group \xff", "User:ada * Deny Read Group " + strings.Repeat("x", 513),
	} {
		if code := root.createACL(text); code != kerr.InvalidRequest.Code {
			t.Errorf("%.60q: %v", text, kerr.ErrorForCode(code))
		}
	}
	equal(t, "ACLs", root.acls(anyACL()), "")
}

func TestAUserSeesWhatItsACLsAndItsHostAllow(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	root := n.dialRoot()
	for _, topic := range []string{"orders", "orders-eu", "payroll", "refunds"} {
		root.createTopic(topic, 1)
	}
	ada := n.dialUser(root, "ada")
	root.setACLs("User:ada * Allow Read Topic orders...", "User:* 127.0.0.1 Deny All Topic orders-eu", "User:ada 127.0.0.2 Allow All Topic payroll",
		"User:ada 127.0.0.1 Allow Write Topic refunds", "User:ada * Allow Create Topic returns")
	req := &kmsg.MetadataRequest{Version: 10, IncludeTopicAuthorizedOperations: true, IncludeClusterAuthorizedOperations: true}
	seen := ada.metadata(req)
	text := fmt.Sprint(seen.AuthorizedOperations)
	for _, topic := range seen.Topics {
		text += fmt.Sprintf(" %s:%b", *topic.Topic, topic.AuthorizedOperations)
	}
	equal(t, "operations", text, "0 orders:100001000 refunds:100010000")
	equal(t, "the cluster's operations, as Kafka gives for every right", root.metadata(req).AuthorizedOperations, 8096)

	created := ada.create(createTopicRequest("returns", 1))[0]
	wantCode(t, created.ErrorCode, nil)
	wantCode(t, created.ConfigErrorCode, kerr.TopicAuthorizationFailed)
	equal(t, "settings shown", len(created.Configs), 0)
}

func TestWhoeverAltersTheClusterGainsNothingByIt(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	root := n.dialRoot()
	lead := n.dialUser(root, "lead")
	root.setACLs("User:lead * Allow Alter Cluster kafka-cluster", "User:lead * Allow All Topic shop-...", "User:lead * Deny Read Topic shop-cards",
		"User:boss * Allow Read Topic payroll")
	wantCode(t, lead.createACL("User:clerk * Allow Write Topic shop-..."), nil)
	wantCode(t, lead.alterUser(nil, passwordOf("clerk", scram256, "secret")), nil)
	wantCode(t, lead.alterUser(nil, passwordOf("lead", scram256, "other")), nil)

	wantCode(t, lead.createACL("User:lead * Allow Read Topic payroll"), kerr.ClusterAuthorizationFailed)
	wantCode(t, lead.createACL("User:clerk * Allow Read Topic shop-..."), kerr.ClusterAuthorizationFailed)
	wantCode(t, lead.alterUser(nil, passwordOf("boss", scram256, "secret")), kerr.ClusterAuthorizationFailed)
	denies := anyACL()
	denies.PermissionType = kmsg.ACLPermissionTypeDeny
	wantCode(t, lead.deleteACLs(denies)[0].MatchingACLs[0].ErrorCode, kerr.ClusterAuthorizationFailed)
	equal(t, "ACLs", root.acls(anyACL()), "boss clerk lead lead lead")
}
