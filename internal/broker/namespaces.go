package broker

import (
	"context"
	"fmt"
	"slices"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// Namespaces lists them all, in order of name.
func (o *Operator) Namespaces() []*cluster.Namespace {
	return slices.Collect(o.broker.cluster.View().AllNamespaces())
}

// CreateNamespace makes a namespace with a root rule.
func (o *Operator) CreateNamespace(ctx context.Context, n cluster.Namespace) (*cluster.Namespace, error) {
	return o.broker.cluster.CreateNamespace(ctx, n)
}

// In returns a session with every right in a namespace.
func (o *Operator) In(name string) (*Session, error) {
	b := o.broker
	return confirmed(func() error { return b.confirmer.confirm().err }, func() (*Session, error) {
		n := b.cluster.View().Namespace(name)
		if n == nil {
			return nil, fmt.Errorf("%w: %.100q", cluster.ErrUnknownNamespace, name)
		}
		return &Session{broker: b, principal: access.Trusted(n, access.OperatorSubject)}, nil
	})
}

// DescribeNamespace returns the session's namespace.
func (s *Session) DescribeNamespace() (*cluster.Namespace, error) {
	view, err := s.viewFor(access.DescribeCluster, "")
	if err != nil {
		return nil, err
	}
	return view.Namespace(s.Namespace()), nil
}

// UpdateNamespace is cluster.Cluster.UpdateNamespace for the session's own.
func (s *Session) UpdateNamespace(ctx context.Context, change func(*cluster.Namespace) error) (*cluster.Namespace, error) {
	if err := s.authorize(access.AlterNamespace, ""); err != nil {
		return nil, err
	}
	return s.broker.cluster.UpdateNamespace(ctx, s.Namespace(), change)
}
