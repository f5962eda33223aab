package compat

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// userAdministrator manages the credentials, ACLs and quotas of the user with its sequence's name.
type userAdministrator struct{ *sequence }

func securityMoves(s *sequence) []func() {
	a := userAdministrator{s}
	return []func(){a.createACL, a.createACL, a.deleteACLs, a.describeACLs, a.alterCredential, a.describeCredentials, a.alterQuota, a.describeQuotas}
}

func (a userAdministrator) acl() kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType:        mostly(a.sequence, pick(a.sequence, kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup), kmsg.ACLResourceTypeCluster),
		ResourceName:        mostly(a.sequence, pick(a.sequence, "orders", "ord", "*"), ""),
		ResourcePatternType: pick(a.sequence, kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed),
		Principal:           "User:" + a.name, Host: "*",
		Operation:      pick(a.sequence, kmsg.ACLOperationRead, kmsg.ACLOperationAll),
		PermissionType: pick(a.sequence, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny),
	}
}

func (a userAdministrator) createACL() {
	acl := a.acl()
	acl.Principal = mostly(a.sequence, acl.Principal, "no-type")
	a.change(&kmsg.CreateACLsRequest{Version: a.version(kmsg.CreateACLs), Creations: []kmsg.CreateACLsRequestCreation{acl}})
}

func (a userAdministrator) filter() kmsg.DeleteACLsRequestFilter {
	acl := a.acl()
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: pick(a.sequence, acl.ResourceType, kmsg.ACLResourceTypeAny), ResourceName: pick(a.sequence, &acl.ResourceName, nil),
		ResourcePatternType: pick(a.sequence, acl.ResourcePatternType, kmsg.ACLResourcePatternTypeAny, kmsg.ACLResourcePatternTypeMatch),
		Principal:           &acl.Principal,
		Operation:           pick(a.sequence, acl.Operation, kmsg.ACLOperationAny), PermissionType: pick(a.sequence, acl.PermissionType, kmsg.ACLPermissionTypeAny),
	}
}

func (a userAdministrator) deleteACLs() {
	a.change(&kmsg.DeleteACLsRequest{Version: a.version(kmsg.DeleteACLs), Filters: []kmsg.DeleteACLsRequestFilter{a.filter()}})
}

func (a userAdministrator) describeACLs() {
	f := a.filter()
	a.ask(&kmsg.DescribeACLsRequest{
		Version: a.version(kmsg.DescribeACLs), ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Operation: f.Operation, PermissionType: f.PermissionType,
	})
}

func (a userAdministrator) alterCredential() {
	user, mechanism := mostly(a.sequence, a.name, ""), mostly(a.sequence, pick[int8](a.sequence, 1, 2), 0, 3)
	request := &kmsg.AlterUserSCRAMCredentialsRequest{}
	if a.sometimes() {
		request.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: mechanism}}
	} else {
		request.Upsertions = []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
			Name: user, Mechanism: mechanism, Iterations: mostly(a.sequence, pick[int32](a.sequence, 4096, 8192), 10, 20_000),
			Salt: []byte("salt"), SaltedPassword: bytes.Repeat([]byte("x"), 32*int(mechanism)), // as long as SHA-256 or SHA-512
		}}
		request.Upsertions = slices.Repeat(request.Upsertions, mostly(a.sequence, 1, 2))
	}
	a.change(request)
}

func (a userAdministrator) describeCredentials() {
	type users = []kmsg.DescribeUserSCRAMCredentialsRequestUser
	a.ask(&kmsg.DescribeUserSCRAMCredentialsRequest{Users: mostly(a.sequence, users{{Name: a.name}}, users{{Name: a.name}, {Name: a.name}})})
}

func (a userAdministrator) alterQuota() {
	entity := []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &a.name}}
	if a.IntN(2) == 0 {
		entity = append(entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: mostly(a.sequence, "client-id", "ip", "planet"), Name: pick(a.sequence, nil, new("app"))})
	}
	a.change(&kmsg.AlterClientQuotasRequest{
		Version: a.version(kmsg.AlterClientQuotas), ValidateOnly: a.sometimes(),
		Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: entity, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{
			Key:   mostly(a.sequence, pick(a.sequence, "producer_byte_rate", "consumer_byte_rate"), "no_such_rate"),
			Value: mostly(a.sequence, float64(1000+a.IntN(10)), 0, -1, 1.5), Remove: a.sometimes(),
		}}}},
	})
}

func (a userAdministrator) describeQuotas() {
	components := []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: &a.name}}
	if a.IntN(2) == 0 {
		client := kmsg.DescribeClientQuotasRequestComponent{EntityType: mostly(a.sequence, "client-id", "user", "planet"), MatchType: kmsg.QuotasMatchType(a.IntN(3))}
		if client.MatchType == kmsg.QuotasMatchTypeExact {
			client.Match = new("app")
		}
		components = append(components, client)
	}
	a.ask(&kmsg.DescribeClientQuotasRequest{Version: a.version(kmsg.DescribeClientQuotas), Components: components, Strict: a.sometimes()})
}
