package broker

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/certs"
	"caudal/internal/cluster"
)

// Namespaces lists them all, in order of name.
func (o *Operator) Namespaces() []*cluster.Namespace {
	if o.broker.Controller() != cluster.NoNode {
		o.broker.confirmer.confirm() // An old listing is better than none.
	}
	return slices.Collect(o.broker.cluster.View().AllNamespaces())
}

// CreateNamespace makes a namespace with a root rule.
func (o *Operator) CreateNamespace(ctx context.Context, n cluster.Namespace) (*cluster.Namespace, error) {
	if err := o.broker.cluster.Sync(ctx); err != nil {
		return nil, err
	}
	if err := o.broker.vacate(ctx, strings.ToLower(n.Name)); err != nil {
		return nil, err
	}
	created, err := o.broker.cluster.CreateNamespace(ctx, n)
	if err == nil {
		o.auditIn(created.Name, "namespace created", differences(new(cluster.Namespace), created)...)
	}
	return created, err
}

// DeleteNamespace removes a namespace with all that it holds, and ends the rights of its sessions.
func (o *Operator) DeleteNamespace(ctx context.Context, name string) error {
	n, err := o.namespace(name)
	if err == nil {
		err = o.broker.cluster.DeleteNamespace(ctx, n)
	}
	if err != nil {
		return err
	}
	o.auditIn(n.Name, "namespace deleted")
	// The namespace is gone either way, and the controller finishes what fails here.
	_ = o.broker.vacate(ctx, n.Name)
	return nil
}

// SetCertificate gives a namespace's hosts a certificate chain and its key, as PEM. Two nils remove them.
func (o *Operator) SetCertificate(ctx context.Context, name string, chain, key []byte) error {
	n, err := o.namespace(name)
	if err != nil {
		return err
	}
	what, details := "certificate removed", []any(nil)
	if len(chain)+len(key) > 0 {
		var leaf *x509.Certificate
		if chain, key, leaf, err = checkCertificate(n, chain, key); err != nil {
			return fmt.Errorf("%w: %w", cluster.ErrInvalid, err)
		}
		what, details = "certificate set", []any{"names", leaf.DNSNames, "expires", leaf.NotAfter}
	}
	if err = o.broker.cluster.SetCertificate(ctx, n, chain, key); err == nil {
		o.auditIn(n.Name, what, details...)
	}
	return err
}

func checkCertificate(n *cluster.Namespace, savedChain, savedKey []byte) (chain, key []byte, leaf *x509.Certificate, err error) {
	if chain, err = certs.PlainPEM(savedChain); err != nil {
		return nil, nil, nil, err
	}
	if key, err = certs.PlainPEM(savedKey); err != nil {
		return nil, nil, nil, err
	}
	pair, err := certs.ParsePair(chain, key)
	if err != nil {
		return nil, nil, nil, err
	}
	hosts := append(slices.Clone(n.Hosts), n.LocalHost())
	if n.Pair != nil {
		hosts = append(hosts, n.Pair.Alias)
	}
	if !slices.ContainsFunc(hosts, func(host string) bool { return pair.Leaf.VerifyHostname(host) == nil }) {
		return nil, nil, nil, fmt.Errorf("the certificate is for %q, and covers none of the namespace's hosts, %q", pair.Leaf.DNSNames, hosts)
	}
	return chain, key, pair.Leaf, nil
}

func (o *Operator) namespace(name string) (*cluster.Namespace, error) {
	b := o.broker
	return confirmed(func() error { return b.confirmer.confirm().err }, func() (*cluster.Namespace, error) {
		if n := b.cluster.View().Namespace(name); n != nil {
			return n, nil
		}
		return nil, fmt.Errorf("%w: %.100q", cluster.ErrUnknownNamespace, name)
	})
}

// In returns a session with every right in a namespace.
func (o *Operator) In(name string) (*Session, error) {
	n, err := o.namespace(name)
	if err != nil {
		return nil, err
	}
	s := &Session{broker: o.broker, principal: access.Trusted(n, o.Subject())}
	s.principal.Host = o.host
	return s, nil
}

// ByOperator reports whether the session is from Operator.In. Every other subject starts with its kind, such as "User:".
func (s *Session) ByOperator() bool {
	kind, _, _ := strings.Cut(s.principal.Subject(), ":")
	return kind == access.OperatorSubject
}

// NamespaceAt returns the namespace that a host names, or nil.
func (b *Broker) NamespaceAt(host string) *cluster.Namespace {
	return b.cluster.View().NamespaceAt(host)
}

// ownNamespace takes the namespace and the right from one view, so that it cannot return a successor.
func (s *Session) ownNamespace(op access.Operation) (*cluster.Namespace, *cluster.View, error) {
	s.refresh()
	if err := s.authorize(op, ""); err != nil {
		return nil, nil, err
	}
	view := s.broker.cluster.View()
	if err := access.Check(view, &s.principal, op, ""); err != nil {
		return nil, nil, err
	}
	return view.Namespace(s.Namespace()), view, nil
}

// ClusterID is the namespace's own id, since each is a whole cluster to a Kafka client.
// That of the default namespace is the cluster's. A pair's alias has an id of its own.
func (s *Session) ClusterID() string {
	if s.Alias() != "" {
		return s.Home().Pair.ClusterID().String()
	}
	return s.Home().ID.String()
}

// DescribeNamespace returns the session's namespace. Of its IP rules, a client
// that may not change the namespace sees only those that cover its own address.
func (s *Session) DescribeNamespace() (*cluster.Namespace, error) {
	n, _, err := s.ownNamespace(access.DescribeCluster)
	if err != nil || s.May(access.AlterNamespace, "") {
		return n, err
	}
	shown := *n
	shown.Access.AllowedIPs = slices.DeleteFunc(slices.Clone(n.Access.AllowedIPs), func(rule netip.Prefix) bool { return !rule.Contains(s.principal.Host) })
	return &shown, nil
}

// Certificate returns the one that the namespace was given, or nil.
func (s *Session) Certificate() (*x509.Certificate, error) {
	n, view, err := s.ownNamespace(access.DescribeCluster)
	if err != nil || view.Certificate(n.Name) == nil {
		return nil, err
	}
	return certs.ParseLeaf([]byte(view.Certificate(n.Name).Chain))
}
