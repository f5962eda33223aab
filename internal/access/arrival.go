package access

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"sync/atomic"

	"caudal/internal/cluster"
)

// Arrival is what is known of a client apart from its credential.
type Arrival struct {
	From netip.Addr
	// Hosts are the names that the transport gave: SNI, AMQP's hostname and audience, HTTP's Host.
	Hosts []string
	// Namespace is one that the client has named outright.
	Namespace string
	// Fallback stands in for the default namespace.
	Fallback string
	// Bound is the namespace of the connection's earlier logins.
	Bound *cluster.Namespace
	// Certificate is the client's own, which TLS has verified.
	Certificate *x509.Certificate
}

// Refusal is a failed login, with what the audit log may know of it and the client may not.
type Refusal struct {
	Err                error
	Namespace, Subject string // empty unless known
	Reason             string // empty if Err says it all
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

const (
	twoNamespaces  = "its names do not lead to one namespace"
	addressRefused = "the IP rules do not admit the address"
)

var errNames = fmt.Errorf("%w: the credential and the connection do not name one namespace", ErrBadCredential)

// named returns the namespace that a credential's prefix and hosts name together with the
// arrival, or nil if they name none. It fails if they name two, or one that is not there.
func (a Authority) named(prefix string, hosts ...string) (named *cluster.Namespace, ok bool) {
	named, ok = a.Bound, true
	agree := func(n *cluster.Namespace) {
		ok = ok && n != nil && (named == nil || named.ID == n.ID)
		named = n
	}
	if a.Bound != nil {
		agree(a.View.Namespace(a.Bound.Name))
	}
	for _, name := range []string{prefix, a.Namespace} {
		if name != "" {
			agree(a.View.Namespace(name))
		}
	}
	for _, host := range slices.Concat(hosts, a.Hosts) {
		if n := a.View.NamespaceAt(host); n != nil {
			agree(n)
		}
	}
	return named, ok
}

// home is for a credential that cannot select a namespace, as a key can. It is nil if the names do not lead to one.
func (a Authority) home(prefix string, hosts ...string) *cluster.Namespace {
	switch named, ok := a.named(prefix, hosts...); {
	case !ok:
		return nil
	case named != nil:
		return named
	}
	return cmp.Or(a.View.Namespace(a.Fallback), a.View.Namespace(cluster.DefaultNamespace))
}

// candidates yields the namespaces whose keys a login must be tried with, the likeliest first.
func (a Authority) candidates(named *cluster.Namespace) iter.Seq[*cluster.Namespace] {
	return func(yield func(*cluster.Namespace) bool) {
		first := cmp.Or(named, a.home(""))
		if first == nil || !yield(first) || named != nil {
			return
		}
		for n := range a.View.AllNamespaces() {
			if n != first && !yield(n) {
				return
			}
		}
	}
}

// enter binds a principal to a namespace. If the IP rules refuse it, the client is told
// of disguise, so that a secret cannot be tried out from such an address.
func (a Authority) enter(n *cluster.Namespace, p Principal, disguise error) (Principal, error) {
	if !n.Access.Admits(a.From) {
		told := cmp.Or(disguise, fmt.Errorf("%w: the IP rules do not admit %s", ErrBadCredential, a.From))
		return Principal{}, &Refusal{told, n.Name, p.subject, addressRefused}
	}
	if p.keyed && n.Access.KeysOff {
		return Principal{}, p.refuse(n, fmt.Errorf("%w: %s", ErrBadCredential, keysAreOff))
	}
	if p.aclName = p.subject; p.identity != nil {
		p.aclName = cluster.UserPrefix + p.subject // Kafka's tools write no other kind.
	}
	p.Namespace, p.Host, p.in, p.known = n.Name, a.From, n, new(atomic.Pointer[standing])
	p.alias = a.aliasOf(n)
	return p, nil
}

func (p *Principal) refuse(n *cluster.Namespace, err error) error {
	return &Refusal{Err: err, Namespace: n.Name, Subject: p.subject}
}

// Named is the name of the namespace that the arrival alone leads to, if any.
func (a Authority) Named() string {
	if named, ok := a.named(""); ok && named != nil {
		return named.Name
	}
	return ""
}

// Agrees reports why the arrival does not lead to the namespace of a principal that has logged in.
func (a Authority) Agrees(p *Principal) error {
	if named, ok := a.named(""); !ok || named != nil && named.ID != p.in.ID {
		return p.refuse(p.in, errNames)
	}
	return nil
}
