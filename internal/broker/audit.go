package broker

import "net/netip"

// AuditKind sorts the audit log's entries.
type AuditKind string

// The kinds.
const (
	AuditChange   AuditKind = "change"
	AuditRefusal  AuditKind = "refusal"
	AuditThrottle AuditKind = "throttle"
)

// AuditOptions configure the audit log.
type AuditOptions struct{}

type auditor struct{}

func (b *Broker) openAudit(AuditOptions) {}
func (b *Broker) closeAudit()            {}

// Audit records an event. The namespace is empty for one that concerns none. details are keys and values, as in slog.
func (b *Broker) Audit(kind AuditKind, namespace, by, from, what string, details ...any) {
	b.logger.Info(what, append(details, "namespace", namespace, "by", by)...)
}

// Audit records a change that the session has made.
func (s *Session) Audit(what string, details ...any) { s.audit(what, details...) }

func (s *Session) audit(what string, details ...any) {
	s.broker.Audit(AuditChange, s.Namespace(), s.principal.Subject(), hostText(s.principal.Host), what, details...)
}

// auditEach records one change for each of the values.
func (s *Session) auditEach(what, key string, values []string) {
	for _, value := range values {
		s.audit(what, key, value)
	}
}

func hostText(host netip.Addr) string {
	if !host.IsValid() {
		return ""
	}
	return host.String()
}
