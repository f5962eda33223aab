package access

import (
	"slices"
	"strings"

	"caudal/internal/cluster"
)

// roleAllows reports whether one assignment covers an operation. A data role is like a rule with
// the matching right, but as on Azure, only the owner's reaches the schemas.
func (p *Principal) roleAllows(r *cluster.RoleAssignment, op Operation, resource string) bool {
	need, onSchemas := &requirements[op], op == ReadSchemas || op == WriteSchemas || op == ManageSchemas
	var rights Right
	switch {
	case r.Role == cluster.SchemaContributor:
		return onSchemas
	case r.Role == cluster.SchemaReader:
		return op == ReadSchemas
	case r.Role == cluster.DataOwner && r.Group == "":
		rights = anyRight
	case onSchemas:
	case r.Role == cluster.DataSender:
		rights = Send
	case r.Role == cluster.DataReceiver, r.Role == cluster.DataOwner:
		rights = Listen
	}
	switch {
	case rights&need.oneOf == 0 || !need.within(r.Topic, resource):
		return false
	case r.Group != "" && need.kind == onGroup:
		return resource == r.Group
	case r.Group != "" && op == Consume:
		// Kafka's Fetch names no group.
		return p.Group == "" || strings.EqualFold(p.Group, r.Group)
	}
	return true
}

func (p *Principal) refusalOfRoles(view *cluster.View, now *standing, op Operation, resource string) refusal {
	outcome := lacksRole
	for _, r := range now.roles {
		if !p.roleAllows(r, op, resource) {
			continue
		}
		if r.Role == cluster.DataOwner && r.Group == "" || !p.denied(view, now, op, resource) {
			return notRefused
		}
		outcome = deniedByACL
	}
	return outcome
}

// MayStore reports whether a namespace's own identity may write to a capture destination.
func MayStore(n *cluster.Namespace, destination string) bool {
	own := identity{issuer: cluster.NamespaceIssuer, subject: n.Access.Principal}
	return slices.ContainsFunc(own.rolesIn(n), func(r *cluster.RoleAssignment) bool {
		return r.Role == cluster.StorageContributor && strings.EqualFold(r.Storage, destination)
	})
}
