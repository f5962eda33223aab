package broker

import (
	"context"
	"errors"
	"fmt"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// ErrAlteredTwice marks a change that names one credential more than once.
var ErrAlteredTwice = errors.New("a credential cannot be changed twice at once")

// ScramLogin is a login that has had its first step.
type ScramLogin struct {
	*access.Scram
	door  Door
	doubt error // why the view may have been behind
}

// BeginScram takes a client's first message. Unlike the other ways in, it always
// brings the view up to date first: to do so only for a stranger would show who is one.
func (d Door) BeginScram(m cluster.Mechanism, first string) (*ScramLogin, error) {
	b := d.broker
	doubt := fmt.Errorf("%w: %w", ErrUnconfirmed, cluster.ErrNoController)
	if b.Controller() != cluster.NoNode {
		doubt = b.confirmer.confirm().err
	}
	scram, err := d.authority().BeginScram(m, first)
	if err != nil {
		return nil, d.Refuse(err)
	}
	return &ScramLogin{scram, d, doubt}, nil
}

// Finish takes the client's proof and returns the server's. It fails with
// access.ErrBadCredential or with an error that is Passing.
func (l *ScramLogin) Finish(final string) (_ *Session, verifier string, _ error) {
	d := l.door
	principal, err := d.guess(l.Account, func() (p access.Principal, err error) {
		p, verifier, err = d.authority().FinishScram(l.Scram, final)
		return p, err
	})
	switch {
	case err == nil:
		return &Session{broker: d.broker, principal: principal}, verifier, nil
	case l.doubt != nil:
		return nil, "", l.doubt
	}
	return nil, "", d.Refuse(err)
}

// UserCredential is what may be known of a user's password.
type UserCredential struct {
	User       string
	Mechanism  cluster.Mechanism
	Iterations int32
}

// Users returns the namespace's SCRAM credentials, in order of user.
func (s *Session) Users() (credentials []UserCredential, err error) {
	view, err := s.viewFor(access.DescribeUsers, "")
	if err != nil {
		return nil, err
	}
	for c := range view.Credentials(s.Namespace()) {
		credentials = append(credentials, UserCredential{c.User, c.Mechanism, c.Iterations})
	}
	return credentials, nil
}

// UserChange sets some of a user's passwords, and removes others.
type UserChange struct {
	User   string
	Set    []access.Password
	Remove []cluster.Mechanism
}

// AlterUser makes all of the change or none. Sessions that logged in with a
// credential lose their rights when it is removed, and keep them when it is set anew.
func (s *Session) AlterUser(ctx context.Context, change UserChange) error {
	grantor, _, err := s.grantor(ctx)
	if err != nil {
		return err
	}
	var put []cluster.Credential
	var remove []cluster.CredentialKey
	var set []cluster.Mechanism
	named := map[cluster.Mechanism]bool{}
	for _, m := range change.Remove {
		remove, named[m] = append(remove, cluster.CredentialKey{Namespace: s.Namespace(), User: change.User, Mechanism: m}), true
	}
	for _, password := range change.Set {
		c, err := password.Credential(s.Namespace(), change.User)
		if err != nil {
			return err
		}
		put, set, named[c.Mechanism] = append(put, c), append(set, c.Mechanism), true
	}
	if len(named) < len(put)+len(remove) {
		return ErrAlteredTwice
	}
	if len(put) > 0 {
		if err := s.Refuse(grantor.CheckPassword(change.User)); err != nil {
			return err
		}
	}
	if err = s.broker.cluster.AlterCredentials(ctx, put, remove); err == nil {
		s.audit("user changed", "user", change.User, "set", fmt.Sprint(set), "removed", fmt.Sprint(change.Remove))
	}
	return err
}
