package broker

import (
	"context"

	"caudal/internal/access"
	"caudal/internal/audit"
)

// AuditKind sorts the audit log's entries.
type AuditKind = audit.Kind

// The kinds.
const (
	AuditChange   = audit.Change
	AuditRefusal  = audit.Refusal
	AuditThrottle = audit.Throttle
)

// AuditOptions bound the audit log.
type AuditOptions = audit.Options

// Audit records an event, and waits for the log only if that is a change. The namespace is
// empty for an event that concerns none. details are keys and values, as in slog.
func (b *Broker) Audit(kind AuditKind, namespace, by, from, what string, details ...any) {
	b.auditor.Record(audit.Event{Kind: kind, Namespace: namespace, Principal: by, Address: from, What: what, Details: details})
	if kind == AuditChange {
		b.auditor.Flush()
	}
}

// Audit records a change that the session has made.
func (s *Session) Audit(what string, details ...any) { s.audit(what, details...) }

func (s *Session) audit(what string, details ...any) {
	s.recordChange(what, details...)
	s.broker.auditor.Flush()
	s.paceChange()
}

// auditEach records one change for each of the values, and waits for them together.
func (s *Session) auditEach(what, key string, values []string) {
	for _, value := range values {
		s.recordChange(what, key, value)
	}
	s.broker.auditor.Flush()
	s.paceChange()
}

func (s *Session) recordChange(what string, details ...any) {
	s.broker.auditor.Record(audit.Event{
		Kind: AuditChange, Namespace: s.Namespace(), Principal: s.principal.Subject(), Address: addressText(s.principal.Host), What: what, Details: details,
		Rationed: !s.ByOperator(),
	})
}

// SearchAudit searches the entries of the session's namespace.
func (s *Session) SearchAudit(ctx context.Context, q audit.Query) (audit.Page, error) {
	n, _, err := s.ownNamespace(access.ReadAudit)
	if err != nil {
		return audit.Page{}, err
	}
	q.Owner = n.ID
	return s.broker.auditor.Search(ctx, q)
}

// SearchAudit searches the entries of every namespace, deleted ones too, and those of the cluster.
func (o *Operator) SearchAudit(ctx context.Context, q audit.Query) (audit.Page, error) {
	return o.broker.auditor.Search(ctx, q)
}
