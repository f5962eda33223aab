package access

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"fmt"

	"caudal/internal/cluster"
)

// It does not say which part is wrong, so that it reveals no user and no namespace.
var errWrongPassword = fmt.Errorf("%w: no user has this name and password, for this host and from this address", ErrBadCredential)

// Account is the user that a name, or NAMESPACE/NAME, means. Its Mechanism is unset, and
// its Namespace is the name of none if the names do not lead to one.
func (a Authority) Account(name string) cluster.CredentialKey {
	prefix, user := cutNamespace(name)
	if n := a.home(prefix); n != nil {
		return cluster.CredentialKey{Namespace: n.Name, User: user}
	}
	return cluster.CredentialKey{Namespace: "/" + prefix, User: user}
}

// LoginPassword admits a SCRAM user by the password itself, where the protocol has no SCRAM.
func (a Authority) LoginPassword(name, password string) (Principal, error) {
	key := a.Account(name)
	// Both are always tried, so that the time shows neither who is a user nor of which kind.
	for _, key.Mechanism = range []cluster.Mechanism{cluster.ScramSHA256, cluster.ScramSHA512} {
		c, m := a.credentialOrDecoy(key), key.Mechanism
		salted, err := pbkdf2.Key(hashes[m], password, c.Salt, int(c.Iterations), hashes[m]().Size())
		if err == nil && hmac.Equal(digest(m, mac(m, salted, "Client Key")), c.StoredKey) {
			return a.admitUser(c)
		}
	}
	return Principal{}, a.refuseUser(key)
}

func (a Authority) credentialOrDecoy(key cluster.CredentialKey) *cluster.Credential {
	c := decoy(a.View, key) // for a known user too, so that both take as long
	if known := a.View.Credential(key); known != nil {
		c = known
	}
	return c
}

func (a Authority) admitUser(c *cluster.Credential) (Principal, error) {
	return a.enter(a.View.Namespace(c.Namespace), Principal{Name: c.User, subject: cluster.UserPrefix + c.User, user: c}, errWrongPassword)
}

// refuseUser names only a user who exists, since any other name may be a secret in the wrong place.
func (a Authority) refuseUser(key cluster.CredentialKey) error {
	refusal := &Refusal{Err: errWrongPassword}
	for _, key.Mechanism = range []cluster.Mechanism{cluster.ScramSHA256, cluster.ScramSHA512} {
		if a.View.Credential(key) != nil {
			refusal.Namespace, refusal.Subject = key.Namespace, cluster.UserPrefix+key.User
		}
	}
	return refusal
}
