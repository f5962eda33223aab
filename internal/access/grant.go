package access

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"sync/atomic"

	"caudal/internal/cluster"
)

// GrantKind says what a Grant refers to. The values are stored.
type GrantKind string

// The kinds.
const (
	RuleGrant     GrantKind = "rule"
	UserGrant     GrantKind = "user"
	RolesGrant    GrantKind = "roles"
	OperatorGrant GrantKind = "operator"
	DevGrant      GrantKind = "dev"
	// NamespaceGrant is the namespace's own identity. It needs no other field.
	NamespaceGrant GrantKind = "namespace"
)

// Grant is a principal in a form that can be stored, for work that goes on in its name.
// It holds neither a secret nor a right: those are looked up whenever it is used.
type Grant struct {
	Kind    GrantKind `json:"kind"`
	Subject string    `json:"subject,omitempty"`
	Name    string    `json:"name,omitempty"`
	Topic   string    `json:"topic,omitempty"`
	// Host is where it came from, for the ACLs that name one.
	Host  netip.Addr `json:"host,omitzero"`
	Keyed bool       `json:"keyed,omitempty"`

	// ID is the rule's or the user's, so that a new one of the same name inherits nothing.
	ID        cluster.ID        `json:"id,omitzero"`
	RuleTopic string            `json:"rule_topic,omitempty"`
	Mechanism cluster.Mechanism `json:"mechanism,omitzero"`

	Issuer     string   `json:"issuer,omitempty"`
	OnlyIssuer bool     `json:"only_issuer,omitempty"`
	Groups     []string `json:"groups,omitempty"`
}

// Equal reports whether two grants have the same rights, now and later.
func (g Grant) Equal(other Grant) bool { return reflect.DeepEqual(g, other) }

// Grant describes the principal.
func (p *Principal) Grant() Grant {
	g := Grant{Subject: p.subject, Name: p.Name, Topic: p.Topic, Host: p.Host, Keyed: p.keyed}
	switch {
	case p.trusted:
		g.Kind = OperatorGrant
	case p.dev:
		g.Kind = DevGrant
	case p.identity != nil:
		g.Kind, g.Issuer, g.OnlyIssuer = RolesGrant, p.identity.issuer, p.identity.onlyIssuer
		g.Groups = slices.Sorted(maps.Keys(p.identity.groups))
	case p.user != nil:
		g.Kind, g.ID, g.Name, g.Mechanism = UserGrant, p.user.ID, p.user.User, p.user.Mechanism
	case p.rule != nil:
		g.Kind, g.ID, g.Name, g.RuleTopic = RuleGrant, p.rule.ID, p.rule.Name, p.rule.Topic
	}
	return g
}

// Principal has what the grant's rule, user or roles have at the time of each check. It acts from inside
// the cluster, so no IP rule applies, and it outlasts the token that it was made with.
// A grant that --dev admitted may do nothing on a node without dev.
func (g Grant) Principal(n *cluster.Namespace, dev bool) Principal {
	p := Principal{
		Namespace: n.Name, Name: g.Name, Topic: g.Topic, Host: g.Host,
		subject: g.Subject, aclName: g.Subject, in: n, keyed: g.Keyed, inside: true, known: new(atomic.Pointer[standing]),
	}
	switch {
	case g.Kind == OperatorGrant:
		p.trusted = true
	case g.Kind == DevGrant && dev:
		p.dev = true
	case g.Kind == RuleGrant:
		p.rule = &cluster.Rule{ID: g.ID, Namespace: n.Name, Topic: g.RuleTopic, Name: g.Name}
	case g.Kind == UserGrant:
		p.user = &cluster.Credential{ID: g.ID, CredentialKey: cluster.CredentialKey{Namespace: n.Name, User: g.Name, Mechanism: g.Mechanism}}
	case g.Kind == RolesGrant:
		p.identity = &identity{g.Issuer, g.OnlyIssuer, g.Name, map[string]bool{}}
		for _, group := range g.Groups {
			p.identity.groups[group] = true
		}
	case g.Kind == NamespaceGrant && n.Access.Principal != "":
		p.Name, p.subject = n.Access.Principal, cluster.NamespaceIssuer+":"+n.Access.Principal
		p.identity = &identity{issuer: cluster.NamespaceIssuer, subject: p.Name}
	default:
		p.known = nil // which stands for nobody
	}
	if p.identity != nil {
		p.aclName = cluster.UserPrefix + p.subject
	}
	return p
}
