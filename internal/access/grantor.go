package access

import (
	"fmt"
	"net/netip"

	"caudal/internal/cluster"
)

// Grantor is a principal that may do ManageUsers, as one view has it. In Kafka that
// leads to every right. Here a user hands out only what it holds itself, while a
// rule that gets this far holds everything.
type Grantor struct {
	view      *cluster.View
	principal *Principal
	denies    []deny // that apply to a user
}

type deny struct {
	scope   cluster.Resource
	host    netip.Addr
	actions cluster.Actions
}

// NewGrantor fails unless p may do ManageUsers.
func NewGrantor(view *cluster.View, p *Principal) (*Grantor, error) {
	if err := Check(view, p, ManageUsers, ""); err != nil {
		return nil, err
	}
	g := &Grantor{view: view, principal: p}
	if p.user != nil {
		for a := range view.ACLsOf(p.Namespace, p.subject) {
			if a.Deny {
				g.denies = append(g.denies, deny{a.Scope(), a.Address(), a.Actions()})
			}
		}
	}
	return g, nil
}

// CheckCreate reports ErrClusterDenied if adding a valid ACL would hand out too much.
func (g *Grantor) CheckCreate(a cluster.ACL) error {
	if a.Deny || g.holds(a) {
		return nil
	}
	return fmt.Errorf("%w: %s cannot grant more than it holds itself: %s", ErrClusterDenied, g.principal.subject, a)
}

// CheckDelete reports ErrClusterDenied if removing an ACL would.
func (g *Grantor) CheckDelete(a cluster.ACL) error {
	if !a.Deny || g.holds(a) {
		return nil
	}
	return fmt.Errorf("%w: %s cannot lift a deny of what it does not hold itself: %s", ErrClusterDenied, g.principal.subject, a)
}

// CheckPassword reports ErrClusterDenied if to know a user's password would.
func (g *Grantor) CheckPassword(user string) error {
	p := g.principal
	if p.user == nil || user == p.Name {
		return nil
	}
	for a := range g.view.ACLsOf(p.Namespace, cluster.UserPrefix+user) {
		if !a.Deny && !g.holds(a) {
			return fmt.Errorf("%w: %s cannot set the password of a user who may do more: %s", ErrClusterDenied, p.subject, a)
		}
	}
	return nil
}

// holds reports whether the grantor may do all of a's actions, on all of its resources,
// from all of its hosts.
func (g *Grantor) holds(a cluster.ACL) bool {
	p := g.principal
	if p.user == nil {
		return true
	}
	scope, host, actions := a.Scope(), a.Address(), a.Actions()
	if actions&^g.view.Verdict(p.Namespace, p.subject, host, scope).Allowed != 0 {
		return false
	}
	for i := range g.denies {
		d := &g.denies[i]
		sharesHost := !host.IsValid() || !d.host.IsValid() || d.host == host
		if sharesHost && d.actions&actions != 0 && (d.scope.Covers(scope) || scope.Covers(d.scope)) {
			return false
		}
	}
	return true
}
