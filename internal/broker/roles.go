package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// Roles returns the assignments that the session may change: the namespace's, or those on the topics that it owns.
func (s *Session) Roles() ([]cluster.RoleAssignment, error) {
	s.refresh()
	var roles []cluster.RoleAssignment
	if n := s.broker.cluster.View().Namespace(s.Namespace()); n != nil {
		roles = slices.DeleteFunc(slices.Clone(n.Access.Roles), func(r cluster.RoleAssignment) bool { return !s.May(access.ManageRules, r.Topic) })
	}
	if len(roles) == 0 {
		return nil, s.authorize(access.ManageRules, s.principal.Topic)
	}
	return roles, nil
}

// AssignRole returns the assignment as it is stored, which may be one that was there already. The assignee
// may be ISSUER:ID, and the role anything that cluster.ParseRole takes. Without an ID it gets a new one.
func (s *Session) AssignRole(ctx context.Context, r cluster.RoleAssignment) (cluster.RoleAssignment, error) {
	r.Topic = s.Spelling(r.Topic)
	err := s.authorize(access.ManageRules, r.Topic)
	if err == nil {
		err = s.completeRole(&r)
	}
	if err == nil && r.Storage == "" { // Capture's destinations belong to each side of a pair.
		err = s.authorizeChange(access.ManageRules, r.Topic)
	}
	if err != nil {
		return r, err
	}
	added := false
	err = s.changeAccess(ctx, func(a *cluster.Access) error {
		r.Issuer, r.Assignee, err = s.broker.resolveAssignee(r.Issuer, r.Assignee)
		if err == nil && r.Role == cluster.StorageContributor && (r.Issuer != cluster.NamespaceIssuer || r.Assignee != a.Principal) {
			err = fmt.Errorf("%w: only the namespace's own identity writes to a capture destination", cluster.ErrInvalid)
		}
		if err != nil {
			return err
		}
		added = false
		for _, known := range a.Roles {
			same := r
			if same.ID = known.ID; same == known {
				r = known
				return nil
			}
		}
		if slices.ContainsFunc(a.Roles, func(known cluster.RoleAssignment) bool { return known.ID == r.ID }) {
			return fmt.Errorf("%w: another role assignment has the id %s", cluster.ErrExists, r.ID)
		}
		a.Roles, added = append(slices.Clip(a.Roles), r), true
		return nil
	})
	if err == nil && added {
		s.auditRole("role assigned", r)
	}
	return r, err
}

func (s *Session) completeRole(r *cluster.RoleAssignment) (err error) {
	if r.Role, err = cluster.ParseRole(r.Role); err != nil {
		return err
	}
	if r.Role == cluster.StorageContributor && !s.ByOperator() {
		return s.Refuse(fmt.Errorf("%w: only the operator assigns %s", access.ErrClusterDenied, r.Role))
	}
	id := uuid.New()
	if r.ID != "" {
		if id, err = uuid.Parse(r.ID); err != nil {
			return fmt.Errorf("%w: the id of a role assignment is a UUID, not %.64q", cluster.ErrInvalid, r.ID)
		}
	}
	r.ID, r.Assignee, r.Kind, r.Storage = id.String(), strings.TrimSpace(r.Assignee), strings.ToLower(r.Kind), strings.ToLower(r.Storage)
	if r.Topic != "" {
		_, err = s.topic(access.ManageRules, TopicRef{Name: r.Topic})
	}
	return err
}

// resolveAssignee finds who vouches for an assignee. issuer is a name, a URL or empty.
func (b *Broker) resolveAssignee(issuer, assignee string) (_, _ string, _ error) {
	known, names := map[string]string{}, []string{cluster.CertificateIssuer, cluster.NamespaceIssuer}
	for _, name := range names {
		known[name] = name
	}
	for _, i := range b.logins.issuers {
		known[i.Name], known[i.URL], names = i.URL, i.URL, append(names, i.Name)
	}
	if issuer != "" {
		if known[issuer] == "" {
			return "", "", fmt.Errorf("%w: there is no issuer %.200q; the issuers are %s", cluster.ErrInvalid, issuer, strings.Join(names, ", "))
		}
		return known[issuer], assignee, nil
	}
	if name, id, prefixed := strings.Cut(assignee, ":"); prefixed && known[name] != "" {
		return known[name], id, nil
	}
	for n := range b.cluster.View().AllNamespaces() {
		if n.Access.Principal == assignee {
			return cluster.NamespaceIssuer, assignee, nil
		}
	}
	switch issuers := b.logins.issuers; {
	case strings.HasPrefix(assignee, "CN="):
		return cluster.CertificateIssuer, assignee, nil
	case len(issuers) == 0:
		return cluster.OnlyIssuer, assignee, nil
	case len(issuers) == 1:
		return issuers[0].URL, assignee, nil
	}
	return "", "", fmt.Errorf("%w: write the assignee as ISSUER:ID, where ISSUER is one of %s", cluster.ErrInvalid, strings.Join(names, ", "))
}

// RemoveRole ends an assignment. Open sessions lose what it gave at once.
func (s *Session) RemoveRole(ctx context.Context, id string) error {
	roles, err := s.Roles()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(roles, func(r cluster.RoleAssignment) bool { return strings.EqualFold(r.ID, id) })
	if i < 0 {
		return fmt.Errorf("%w: the role assignment %.64q", cluster.ErrMissing, id)
	}
	if err := s.CheckPrimary(); err != nil && roles[i].Storage == "" {
		return err
	}
	err = s.changeAccess(ctx, func(a *cluster.Access) error {
		a.Roles = slices.DeleteFunc(slices.Clone(a.Roles), func(r cluster.RoleAssignment) bool { return r == roles[i] })
		return nil
	})
	if err == nil {
		s.auditRole("role removed", roles[i])
	}
	return err
}

func (s *Session) auditRole(what string, r cluster.RoleAssignment) {
	s.audit(what, "id", r.ID, "role", r.Role, "assignee", r.Assignee, "issuer", r.Issuer, "topic", r.Topic, "group", r.Group, "storage", r.Storage)
}

// AssignIdentity returns the namespace's own principal, which it makes if there is none.
func (s *Session) AssignIdentity(ctx context.Context) (principal string, err error) {
	if err := s.authorize(access.ManageRules, ""); err != nil {
		return "", err
	}
	fresh := uuid.NewString()
	err = s.changeAccess(ctx, func(a *cluster.Access) error {
		if a.Principal == "" {
			a.Principal = fresh
		}
		principal = a.Principal
		return nil
	})
	if err == nil && principal == fresh {
		s.audit("identity assigned", "principal", principal)
	}
	return principal, err
}

// RemoveIdentity ends the namespace's own principal, and its roles here. A later one is someone else.
func (s *Session) RemoveIdentity(ctx context.Context) error {
	if err := s.authorize(access.ManageRules, ""); err != nil {
		return err
	}
	var former string
	err := s.changeAccess(ctx, func(a *cluster.Access) error {
		former, a.Principal = a.Principal, ""
		a.Roles = slices.DeleteFunc(slices.Clone(a.Roles), func(r cluster.RoleAssignment) bool {
			return r.Issuer == cluster.NamespaceIssuer && r.Assignee == former
		})
		return nil
	})
	if err == nil && former != "" {
		s.audit("identity removed", "principal", former)
	}
	return err
}

func (s *Session) changeAccess(ctx context.Context, change func(*cluster.Access) error) error {
	_, err := s.broker.cluster.UpdateNamespace(ctx, s.Namespace(), func(n *cluster.Namespace) error {
		if n.ID != s.Home().ID {
			return cluster.ErrUnknownNamespace
		}
		return change(&n.Access)
	})
	return err
}
