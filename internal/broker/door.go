package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// Door is where one client logs in. Its methods that return a Door leave it as it is.
type Door struct {
	broker *Broker
	at     access.Arrival
	entity *access.Entity
}

// Door takes the client's address and port, and the state of its TLS or nil.
func (b *Broker) Door(remote string, secure *tls.ConnectionState) Door {
	from, _ := netip.ParseAddrPort(remote) // What is not IP is no address that a rule can name.
	d := Door{broker: b, at: access.Arrival{From: from.Addr().Unmap().WithZone("")}}
	if secure == nil {
		return d
	}
	if len(secure.VerifiedChains) > 0 {
		d.at.Certificate = secure.VerifiedChains[0][0]
	}
	return d.Naming(secure.ServerName)
}

// Naming adds a host that the client has asked for, with or without a port.
func (d Door) Naming(host string) Door {
	if host != "" {
		d.at.Hosts = append(slices.Clip(d.at.Hosts), (&url.URL{Host: host}).Hostname())
	}
	return d
}

// In adds a namespace that the client has named outright.
func (d Door) In(namespace string) Door { d.at.Namespace = namespace; return d }

// Else gives the namespace that stands in for the default one.
func (d Door) Else(namespace string) Door { d.at.Fallback = namespace; return d }

// BoundTo admits to no other namespace than this one, unless it is nil.
func (d Door) BoundTo(n *cluster.Namespace) Door { d.at.Bound = n; return d }

// For also takes a SAS token that covers no more than the entity. The session must serve nothing else.
func (d Door) For(entity access.Entity) Door { d.entity = &entity; return d }

// Certified reports whether the client has shown a good certificate.
func (d Door) Certified() bool { return d.at.Certificate != nil }

// Agrees refuses a session unless the names that have come since its login lead to its namespace too.
func (d Door) Agrees(s *Session) error {
	if err := d.authority().Agrees(&s.principal); err != nil {
		return d.Refuse(err)
	}
	return nil
}

func (d Door) authority() access.Authority {
	a := access.Authority{View: d.broker.cluster.View(), Dev: d.broker.dev, Arrival: d.at}
	if issuers := d.broker.logins.issuers; len(issuers) == 1 {
		a.OnlyIssuer = issuers[0].URL
	}
	return a
}

// Refuse audits and counts a failed login, and returns what to tell the client.
func (d Door) Refuse(err error) error {
	if errors.Is(d.audit(err), access.ErrBadCredential) && !errors.Is(err, access.ErrNoCredential) {
		if wait := d.broker.logins.failures.Fail(d.at.From, time.Now()); wait > 0 {
			return tooManyFailures(wait)
		}
	}
	return err
}

func (d Door) audit(err error) error {
	refusal, ok := errors.AsType[*access.Refusal](err)
	if !ok {
		refusal = &access.Refusal{}
	}
	namespace := cmp.Or(refusal.Namespace, d.authority().Named())
	d.broker.Audit(AuditRefusal, namespace, refusal.Subject, addressText(d.at.From), "login refused", "reason", cmp.Or(refusal.Reason, err.Error()))
	return err
}

func addressText(address netip.Addr) string {
	text, _ := address.MarshalText() // It never fails, and is empty for no address.
	return string(text)
}

// Home is the session's namespace, as it was at login.
func (s *Session) Home() *cluster.Namespace { return s.principal.In() }

// Unproven reports whether only Dev admitted the client, which then knows no secret.
func (s *Session) Unproven() bool { return s.principal.Unproven() }

// Through returns a session that reads through an Event Hubs consumer group or sends as a publisher.
// With neither it is s itself.
func (s *Session) Through(group, publisher string) *Session {
	if group == "" && publisher == "" {
		return s
	}
	through := &Session{broker: s.broker, principal: s.principal, publisher: publisher}
	through.principal.Group = group
	return through
}

// TakeExpiry returns when the credential expires, or zero, and leaves it to the caller to end
// the session then. It must come before any other use.
func (s *Session) TakeExpiry() (expires time.Time) {
	expires, s.principal.Expires = s.principal.Expires, time.Time{}
	return expires
}

// Renew gives the session the credential of a later login by the same client. Nothing else may use it meanwhile.
func (s *Session) Renew(later *Session) error {
	if later.Identity() != s.Identity() {
		return fmt.Errorf("%w: a connection must log in again as the same principal", access.ErrBadCredential)
	}
	s.principal = later.principal
	return nil
}
