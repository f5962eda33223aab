package broker

import "errors"

// denial is a refused operation that is not audited yet, since the view may be behind.
type denial struct {
	error
	session  *Session
	resource string
}

func (d *denial) Unwrap() error { return d.error }

// audited records an error that is a denial, once.
func audited(err error) error {
	d, denied := errors.AsType[*denial](err)
	if !denied {
		return err
	}
	const longest = 512
	return d.session.Refuse(d.error, "resource", d.resource[:min(len(d.resource), longest)])
}

// Refuse audits why the session was refused an operation, unless err is nil, and returns err.
func (s *Session) Refuse(err error, details ...any) error {
	if err == nil {
		return nil
	}
	namespace := s.Namespace()
	if now := s.broker.cluster.View().Namespace(namespace); now == nil || now.ID != s.Home().ID {
		namespace = "" // Its successor is another tenant.
	}
	s.broker.Audit(AuditRefusal, namespace, s.principal.Subject(), addressText(s.principal.Host), "access denied", append(details, "reason", err.Error())...)
	return err
}
