package access

import "caudal/internal/cluster"

// standing is what one version of the metadata says of a principal, whatever the operation.
// It is worked out once, so that the check of a batch looks nothing up by name.
type standing struct {
	version  uint64
	revision uint64 // of the namespace
	barred   refusal
	rights   Right
	roles    []*cluster.RoleAssignment
	pair     *cluster.Pair
	hasACLs  bool // of its own, or for everyone
}

var nobody = &standing{barred: revoked}

func (p *Principal) standing(view *cluster.View) *standing {
	if p.known == nil {
		return nobody
	}
	former := p.known.Load()
	if former != nil && former.version == view.Version() {
		return former
	}
	now := &standing{version: view.Version()}
	n := view.Namespace(p.Namespace)
	switch {
	case n == nil || n.ID != p.in.ID:
		now.barred = revoked
	case p.partner:
		now.rights = Listen
		if n.Pair == nil || n.Pair.Secret != p.in.Pair.Secret {
			now.barred = revoked
		}
	case p.trusted:
		now.rights = anyRight
	case p.identity != nil && p.identity.issuer == cluster.NamespaceIssuer && p.identity.subject != n.Access.Principal:
		now.barred = revoked
	case !p.inside && !n.Access.Admits(p.Host):
		now.barred = wrongAddress
	case p.keyed && n.Access.KeysOff:
		now.barred = keysOff
	case p.dev:
		now.rights = anyRight
	case p.identity != nil:
		if now.revision = n.Revision; former != nil && former.barred == notRefused && former.revision == n.Revision {
			now.roles = former.roles
		} else {
			now.roles = p.identity.rolesIn(n)
		}
	case p.user != nil:
		if user := view.Credential(p.user.CredentialKey); user == nil || user.ID != p.user.ID {
			now.barred = revoked
		}
	default:
		if rule := view.Rule(p.rule.Namespace, p.rule.Topic, p.rule.Name); rule != nil && rule.ID == p.rule.ID {
			now.rights = rule.Rights
		} else {
			now.barred = revoked
		}
	}
	for range view.ACLsOf(p.Namespace, p.aclName) {
		now.hasACLs = !p.partner
		break
	}
	if n != nil {
		now.pair = n.Pair
	}
	p.known.Store(now)
	return now
}
