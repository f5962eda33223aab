package access

import (
	"slices"
	"sync/atomic"

	"caudal/internal/cluster"
)

// PartnerUser, followed by a namespace's name, is the user under which the other side of
// its pair logs in. No namespace can be named like its first part.
const PartnerUser = "$pair/"

// LoginPartner admits the other side of a namespace's pair, with the Listen right.
// The operator has chosen it, so the tenant's IP rules and ACLs do not apply.
func (a Authority) LoginPartner(namespace, secret string) (Principal, error) {
	n := a.View.Namespace(namespace)
	if n == nil || n.Pair == nil || !isKey(secret)(n.Pair.Secret) {
		return Principal{}, &Refusal{Err: ErrWrongKey, Reason: "no pair has this credential"}
	}
	subject := "Pair:" + n.Pair.Alias
	return Principal{
		Namespace: n.Name, Name: subject, Host: a.From, subject: subject, in: n, partner: true, known: new(atomic.Pointer[standing]),
	}, nil
}

// Partner reports whether the principal is from LoginPartner.
func (p *Principal) Partner() bool { return p.partner }

// Alias is the host by which the principal came, if that was a pair's.
func (p *Principal) Alias() string { return p.alias }

// Pair is that of the principal's namespace in view, or nil. It costs no lookup.
func (p *Principal) Pair(view *cluster.View) *cluster.Pair { return p.standing(view).pair }

func (a Authority) aliasOf(n *cluster.Namespace) string {
	if n.Pair != nil && slices.ContainsFunc(a.Hosts, func(host string) bool { return cluster.PlainHost(host) == n.Pair.Alias }) {
		return n.Pair.Alias
	}
	return ""
}
