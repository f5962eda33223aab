package broker

import (
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// LoginOptions configure the ways in.
type LoginOptions struct{}

type logins struct{}

func (b *Broker) openLogins(LoginOptions) {}
func (b *Broker) closeLogins()            {}

// Anonymous admits a client without a credential, which only Dev does. This and
// the other ways in fail with access.ErrBadCredential.
func (b *Broker) Anonymous() (*Session, error) { return b.session(b.authority().Anonymous()) }

// Login admits a client by its connection string. It and LoginToken may also
// fail with ErrUnconfirmed.
func (b *Broker) Login(connectionString string) (*Session, error) {
	return b.admit(func() (access.Principal, error) { return b.authority().Login(connectionString, time.Now()) })
}

// LoginToken admits a client by a SAS token, until that expires.
func (b *Broker) LoginToken(sas string) (*Session, error) {
	return b.admit(func() (access.Principal, error) { return b.authority().LoginToken(sas, time.Now()) })
}

// admit does not refuse a key that another node has only just made.
func (b *Broker) admit(login func() (access.Principal, error)) (*Session, error) {
	return b.session(confirmed(func() error { return b.confirmer.confirm().err }, login))
}

func (b *Broker) authority() access.Authority {
	return access.Authority{View: b.cluster.View(), Dev: b.dev}
}

func (b *Broker) session(principal access.Principal, err error) (*Session, error) {
	if err != nil {
		return nil, err
	}
	return &Session{broker: b, principal: principal}, nil
}

// LoginEntity admits a client by a SAS token, for one entity and no other use.
func (b *Broker) LoginEntity(sas string, entity access.Entity) (*Session, error) {
	return b.admit(func() (access.Principal, error) { return b.authority().LoginEntity(sas, entity, time.Now()) })
}

// LoginKey admits a client by the name and a key of one of a namespace's rules.
func (b *Broker) LoginKey(name, key string) (*Session, error) {
	return b.admit(func() (access.Principal, error) { return b.authority().LoginKey(name, key, "") })
}

// Unproven reports whether only Dev admitted the client, which then knows no secret.
func (s *Session) Unproven() bool { return s.principal.Unproven() }

// LoginOperator admits the operator by a SAS token, also while the metadata has no leader.
func (b *Broker) LoginOperator(sas string) (*Operator, error) {
	confirm := func() error {
		if b.Controller() == cluster.NoNode {
			return nil
		}
		return b.confirmer.confirm().err
	}
	if _, err := confirmed(confirm, func() (any, error) { return nil, b.authority().CheckOperator(sas, time.Now()) }); err != nil {
		return nil, err
	}
	return &Operator{broker: b}, nil
}
