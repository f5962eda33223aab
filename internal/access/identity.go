package access

import (
	"fmt"
	"time"

	"caudal/internal/access/oidc"
	"caudal/internal/cluster"
)

// identity is a client for whom an issuer vouches. It has what its roles give it.
type identity struct {
	issuer     string // as a role assignment names it
	onlyIssuer bool
	subject    string
	groups     map[string]bool
}

// LoginClaims admits a client by an OAuth token that has been verified. Its audience must
// be one of the issuer's, or a host of the namespace, which it then names.
func (a Authority) LoginClaims(c *oidc.Claims) (Principal, error) {
	who := &identity{c.Issuer.URL, c.Issuer.URL == a.OnlyIssuer, c.Subject, make(map[string]bool, len(c.Groups))}
	for _, group := range c.Groups {
		who.groups[group] = true
	}
	p := Principal{Name: c.Subject, Expires: c.Expires, subject: c.Issuer.Name + ":" + c.Subject, identity: who}
	var hosts []string
	for _, audience := range c.Audiences {
		if uri, err := parseURI(audience); err == nil && a.View.NamespaceAt(uri.Hostname()) != nil {
			hosts = append(hosts, uri.Hostname())
		}
	}
	if !c.ForCluster && hosts == nil {
		return Principal{}, &Refusal{Subject: p.subject, Err: fmt.Errorf(
			"%w: the token's audience %.200q is neither one of %q nor a namespace's host", ErrBadCredential, c.Audiences[:min(len(c.Audiences), 3)], c.Issuer.Audiences)}
	}
	return a.admitIdentity(p, hosts)
}

// LoginCertificate admits a client by Arrival.Certificate. Its name is the subject, as in
// RFC 4514, or else the first URI, as SPIFFE has it.
func (a Authority) LoginCertificate(now time.Time) (Principal, error) {
	name := a.Certificate.Subject.String()
	if name == "" && len(a.Certificate.URIs) > 0 {
		name = a.Certificate.URIs[0].String()
	}
	p := Principal{
		Name: name, Expires: a.Certificate.NotAfter, subject: cluster.CertificateIssuer + ":" + name,
		identity: &identity{issuer: cluster.CertificateIssuer, subject: name},
	}
	if !now.Before(p.Expires) { // TLS looked only when the connection began.
		return Principal{}, &Refusal{Subject: p.subject, Err: fmt.Errorf("%w: the client's certificate has expired", ErrBadCredential)}
	}
	return a.admitIdentity(p, nil)
}

// admitIdentity refuses one without a role, or all of a company could hold any namespace's connections.
func (a Authority) admitIdentity(p Principal, hosts []string) (Principal, error) {
	// It is the same for a namespace that is not there.
	noRole := fmt.Errorf("%w: %.300q has no role in the one that it has named, or else in %q", ErrClusterDenied, p.subject, cluster.DefaultNamespace)
	n := a.home("", hosts...)
	switch {
	case n == nil:
		return Principal{}, &Refusal{Err: noRole, Subject: p.subject, Reason: twoNamespaces}
	case len(p.identity.rolesIn(n)) == 0:
		return Principal{}, p.refuse(n, noRole)
	}
	return a.enter(n, p, nil)
}

func (who *identity) rolesIn(n *cluster.Namespace) (roles []*cluster.RoleAssignment) {
	for i := range n.Access.Roles {
		r := &n.Access.Roles[i]
		if r.Issuer != who.issuer && (r.Issuer != cluster.OnlyIssuer || !who.onlyIssuer) {
			continue
		}
		if r.Kind != cluster.GroupKind && r.Assignee == who.subject || r.Kind != cluster.SubjectKind && who.groups[r.Assignee] {
			roles = append(roles, r)
		}
	}
	return roles
}
