package broker

import (
	"context"
	"fmt"
	"maps"
	"reflect"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// UpdateNamespace is cluster.Cluster.UpdateNamespace for the session's own. Unless it is
// the operator's, it may change only the labels, the switch for keys and the IP rules.
func (s *Session) UpdateNamespace(ctx context.Context, change func(*cluster.Namespace) error) (*cluster.Namespace, error) {
	if err := s.authorize(access.AlterNamespace, ""); err != nil {
		return nil, err
	}
	var former cluster.Namespace
	n, err := s.broker.cluster.UpdateNamespace(ctx, s.Namespace(), func(n *cluster.Namespace) error {
		// The view is newer now, and the name may be another namespace's.
		if err := s.check(access.AlterNamespace, ""); err != nil {
			return err
		}
		former = *n
		if err := change(n); err != nil {
			return err
		}
		return s.mayChange(&former, n)
	})
	if err != nil {
		return nil, err
	}
	if changed := differences(&former, n); changed != nil {
		s.audit("namespace changed", changed...)
	}
	return n, nil
}

func (s *Session) mayChange(former, n *cluster.Namespace) error {
	for _, p := range namespaceParts {
		switch {
		case p.same(former, n):
		case p.by == keyManager && former.Pair.Passive():
			return former.Pair.Refusal()
		case s.ByOperator():
		case p.by == onlyOperator:
			return s.Refuse(fmt.Errorf("%w: only the operator can change a namespace's %s", access.ErrClusterDenied, p.name))
		case p.by == keyManager:
			if err := s.authorize(access.ManageRules, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// changer is the least that it takes to change a part of a namespace.
type changer int

const (
	onlyOperator changer = iota
	keyManager           // whoever may manage the access rules
	anyTenant
)

type namespacePart struct {
	name  string
	by    changer
	value func(*cluster.Namespace) any
}

var namespaceParts = []namespacePart{
	{"sku", onlyOperator, func(n *cluster.Namespace) any { return n.SKU }},
	{"units", onlyOperator, func(n *cluster.Namespace) any { return n.Units }},
	{"hosts", onlyOperator, func(n *cluster.Namespace) any { return orNil(n.Hosts) }},
	{"tags", anyTenant, func(n *cluster.Namespace) any { return maps.Collect(maps.All(n.Tags)) }},
	{"subscription", anyTenant, func(n *cluster.Namespace) any { return n.Subscription }},
	{"resource_group", anyTenant, func(n *cluster.Namespace) any { return n.ResourceGroup }},
	{"location", anyTenant, func(n *cluster.Namespace) any { return n.Location }},
	{"keys_off", keyManager, func(n *cluster.Namespace) any { return n.Access.KeysOff }},
	{"deny_by_default", keyManager, func(n *cluster.Namespace) any { return n.Access.DenyByDefault }},
	{"allowed_ips", keyManager, func(n *cluster.Namespace) any { return orNil(n.Access.AllowedIPs) }},
	// A tenant has other calls for these, with checks of their own.
	{"identity", onlyOperator, func(n *cluster.Namespace) any { return n.Access.Principal }},
	{"roles", onlyOperator, func(n *cluster.Namespace) any { return orNil(n.Access.Roles) }},
}

func (p namespacePart) same(a, b *cluster.Namespace) bool {
	return reflect.DeepEqual(p.value(a), p.value(b))
}

// orNil makes all empty lists equal.
func orNil[T any](list []T) []T { return append([]T(nil), list...) }

// differences lists the parts that have changed with their new values, as the audit log takes them.
func differences(former, n *cluster.Namespace) (details []any) {
	for _, p := range namespaceParts {
		if !p.same(former, n) {
			details = append(details, p.name, p.value(n))
		}
	}
	return details
}
