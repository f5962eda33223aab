package broker

import (
	"context"
	"fmt"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// ACLFilter reports whether an ACL is meant.
type ACLFilter func(cluster.ACL) bool

// ACLs returns those of the namespace that the filter means.
func (s *Session) ACLs(filter ACLFilter) ([]cluster.ACL, error) {
	view, err := s.viewFor(access.DescribeUsers, "")
	if err != nil {
		return nil, err
	}
	return s.aclsIn(view, filter), nil
}

func (s *Session) aclsIn(view *cluster.View, filter ACLFilter) (acls []cluster.ACL) {
	for a := range view.ACLs(s.Namespace()) {
		if filter(a) {
			acls = append(acls, a)
		}
	}
	return acls
}

// grantor does not go by a view that may be behind, where a user could seem to hold less.
func (s *Session) grantor(ctx context.Context) (*access.Grantor, *cluster.View, error) {
	if err := s.authorize(access.ManageUsers, ""); err != nil {
		return nil, nil, err
	}
	if err := s.broker.cluster.Sync(ctx); err != nil {
		return nil, nil, err
	}
	view := s.broker.cluster.View()
	grantor, err := access.NewGrantor(view, &s.principal)
	return grantor, view, err
}

// CreateACLs adds, in one step, the ACLs that it does not refuse. It returns a refusal or nil for each.
func (s *Session) CreateACLs(ctx context.Context, acls []cluster.ACL) []error {
	grantor, _, denial := s.grantor(ctx)
	return forPermitted(acls, func(a cluster.ACL) (cluster.ACL, error) {
		if denial != nil {
			return a, denial
		}
		if err := a.Check(); err != nil {
			return a, err
		}
		return a, s.Refuse(grantor.CheckCreate(a))
	}, func(permitted []cluster.ACL) []error {
		return s.auditACLs("ACL created", permitted, s.broker.cluster.CreateACLs(ctx, s.Namespace(), permitted))
	})
}

// DeletedACL is an ACL that a filter meant. It is gone unless Err is set.
type DeletedACL struct {
	Filter int // the index of that filter
	cluster.ACL
	Err error
}

// DeleteACLs removes, in one step, the ACLs that the filters mean and that it does not refuse.
func (s *Session) DeleteACLs(ctx context.Context, filters []ACLFilter) ([]DeletedACL, error) {
	// Each filter is tried on each ACL, and each match is reported.
	const maxFilters = 1000
	grantor, view, err := s.grantor(ctx)
	if err != nil {
		return nil, err
	}
	if len(filters) > maxFilters {
		return nil, fmt.Errorf("%w: one request can have %d filters", cluster.ErrLimit, maxFilters)
	}
	var matches []DeletedACL
	for i, filter := range filters {
		for _, a := range s.aclsIn(view, filter) {
			matches = append(matches, DeletedACL{Filter: i, ACL: a})
		}
		if len(matches) > cluster.MaxACLs {
			return nil, fmt.Errorf("%w: one request's filters can match %d times", cluster.ErrLimit, cluster.MaxACLs)
		}
	}
	for i, err := range forPermitted(matches, func(m DeletedACL) (cluster.ACL, error) {
		return m.ACL, s.Refuse(grantor.CheckDelete(m.ACL))
	}, func(permitted []cluster.ACL) []error {
		return s.auditACLs("ACL deleted", permitted, s.broker.cluster.DeleteACLs(ctx, s.Namespace(), permitted))
	}) {
		matches[i].Err = err
	}
	return matches, nil
}

// auditACLs logs a change unless it failed, and returns its outcome for each ACL.
func (s *Session) auditACLs(what string, acls []cluster.ACL, err error) []error {
	outcomes := make([]error, len(acls))
	texts := make([]string, len(acls))
	for i, a := range acls {
		outcomes[i], texts[i] = err, a.String()
	}
	if err == nil {
		s.auditEach(what, "acl", texts)
	}
	return outcomes
}
