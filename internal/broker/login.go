package broker

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/access/oidc"
	"caudal/internal/cluster"
	"caudal/internal/quota"
)

// LoginOptions configure the ways in.
type LoginOptions struct {
	// Issuers have passed oidc.CheckIssuers.
	Issuers []oidc.Issuer
	// Failures is how many logins may fail at once from one address, access.DefaultFailures unless set.
	Failures int
}

type logins struct {
	issuers  []oidc.Issuer
	verifier *oidc.Verifier
	failures *access.Failures
}

func (b *Broker) openLogins(o LoginOptions) {
	warn := func(issuer string, err error) {
		b.logger.Warn("cannot fetch an issuer's keys", "issuer", issuer, "error", err)
	}
	b.logins = logins{o.Issuers, oidc.NewVerifier(o.Issuers, warn), access.NewFailures(o.Failures)}
}

func (b *Broker) closeLogins() { b.logins.verifier.Close() }

// AdmitsAnonymous reports whether a client may come without a credential.
func (b *Broker) AdmitsAnonymous() bool { return b.dev }

// Passing reports whether a login that has failed may succeed as it is, later.
func Passing(err error) bool {
	return errors.Is(err, ErrUnconfirmed) || errors.Is(err, oidc.ErrUnavailable) || errors.Is(err, quota.ErrThrottled)
}

// Login admits a client of a namespace. Without a credential it goes by its certificate, or is
// anonymous. This and the other ways in audit a refusal, which is access.ErrBadCredential,
// access.ErrDenied for a client without a role, or Passing.
func (d Door) Login(c access.Credential) (*Session, error) {
	session, _, err := d.admit(c, true, false)
	return session, err
}

// Operator admits the operator, also while the metadata has no leader.
func (d Door) Operator(c access.Credential) (*Operator, error) {
	_, operator, err := d.admit(c, false, true)
	return operator, err
}

// Either admits one or the other.
func (d Door) Either(c access.Credential) (*Session, *Operator, error) { return d.admit(c, true, true) }

func (d Door) admit(c access.Credential, tenants, operators bool) (*Session, *Operator, error) {
	b := d.broker
	var claims *oidc.Claims
	if c.Token != "" && !access.IsSAS(c.Token) {
		var err error
		if claims, err = b.logins.verifier.Verify(c.Token); Passing(err) {
			return nil, nil, d.Refuse(err)
		} else if err != nil {
			return nil, nil, d.Refuse(fmt.Errorf("%w: %w", access.ErrBadCredential, err))
		}
	}
	try := func() (session *Session, operator *Operator, err error) {
		if operators {
			if operator, err = d.operator(c, claims); !tenants || !errors.Is(err, access.ErrNotOperator) {
				return nil, operator, err
			}
		}
		principal, err := d.principal(c, claims)
		if err != nil {
			return nil, nil, err
		}
		return &Session{broker: b, principal: principal, service: principal.Partner()}, nil, nil
	}

	before := b.cluster.View().Version()
	session, operator, err := try()
	if !tenants && c == (access.Credential{}) {
		return nil, nil, d.audit(err) // Nothing was tried out.
	}
	// Another node may have only just made the key or the role.
	if err != nil && !Passing(err) && !errors.Is(err, access.ErrNoCredential) && b.logins.failures.Wait(d.at.From, time.Now()) == 0 &&
		(tenants || b.Controller() != cluster.NoNode) {
		if err := b.confirmer.confirm().err; err != nil {
			return nil, nil, err
		}
		if b.cluster.View().Version() != before {
			session, operator, err = try()
		}
	}
	if err != nil {
		return nil, nil, d.Refuse(err)
	}
	return session, operator, nil
}

func (d Door) operator(c access.Credential, claims *oidc.Claims) (*Operator, error) {
	operator := &Operator{broker: d.broker, host: d.at.From}
	switch {
	case claims == nil:
		if err := d.authority().CheckOperator(c, time.Now()); err != nil {
			return nil, err
		}
	case claims.Operator():
		operator.subject = access.OperatorSubject + ":" + claims.Issuer.Name + ":" + claims.Subject
	default:
		return nil, &access.Refusal{Err: access.ErrNotOperator, Subject: claims.Issuer.Name + ":" + claims.Subject}
	}
	return operator, nil
}

func (d Door) principal(c access.Credential, claims *oidc.Claims) (access.Principal, error) {
	a, now := d.authority(), time.Now()
	switch {
	case claims != nil:
		return a.LoginClaims(claims)
	case c.Token != "" && d.entity != nil:
		return a.LoginEntity(c.Token, *d.entity, now)
	case c.Token != "":
		return a.LoginToken(c.Token, now)
	case c.User == access.ConnectionStringUser:
		return a.Login(c.Password, now)
	case strings.HasPrefix(c.User, access.PartnerUser):
		return a.LoginPartner(strings.TrimPrefix(c.User, access.PartnerUser), c.Password)
	case c.User == "" && d.Certified():
		return a.LoginCertificate(now)
	case c.User == "":
		return a.Anonymous()
	}
	p, notKey := a.LoginKey(c.User, c.Password, "")
	if !errors.Is(notKey, access.ErrWrongKey) {
		return p, notKey
	}
	p, err := d.guess(a.Account(c.User), func() (access.Principal, error) { return a.LoginPassword(c.User, c.Password) })
	if asUser, refused := errors.AsType[*access.Refusal](err); refused {
		// The audit log hears of whichever name exists.
		if asUser.Subject == "" {
			errors.As(notKey, &asUser)
		}
		asUser.Err, err = errWrongLogin, asUser
	}
	return p, err
}

var errWrongLogin = fmt.Errorf("%w: no access rule or user has this name and secret, for this host and from this address", access.ErrBadCredential)

// guess tries a password, unless too many wrong ones have come. A key is too long to guess, and a password may not be.
func (d Door) guess(account cluster.CredentialKey, try func() (access.Principal, error)) (access.Principal, error) {
	failures := d.broker.logins.failures
	if wait := failures.WaitToGuess(d.at.From, account, time.Now()); wait > 0 {
		return access.Principal{}, tooManyFailures(wait)
	}
	p, err := try()
	failures.Guessed(d.at.From, account, err == nil, time.Now())
	return p, err
}

func tooManyFailures(wait time.Duration) error {
	return quota.Throttled{Reason: "too many logins have failed from this address", Wait: wait}
}
