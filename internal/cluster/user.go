package cluster

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on SCRAM users. Those on iterations are Kafka's.
const (
	MaxUserName    = 256
	MaxCredentials = 10_000 // in one namespace; a user has one for each mechanism
	MaxSalt        = 256
	MinIterations  = 4096
	MaxIterations  = 16384
)

// Why a lookup or a change of a user was refused.
var (
	ErrUnknownCredential = sentinel("no such SCRAM credential")
	ErrInvalidCredential = sentinel("invalid SCRAM credential")
	ErrUnknownMechanism  = sentinel("the SCRAM mechanisms are SCRAM-SHA-256 and SCRAM-SHA-512")
)

// Mechanism is a kind of SCRAM.
type Mechanism int8

// The mechanisms. Their values are Kafka's, and are stored.
const (
	ScramSHA256 Mechanism = iota + 1
	ScramSHA512
)

// Known reports whether m is one of the mechanisms.
func (m Mechanism) Known() bool { return m == ScramSHA256 || m == ScramSHA512 }

func (m Mechanism) String() string { return fmt.Sprint("SCRAM-SHA-", 256*int(m)) }

// CredentialKey names a user's credential for one mechanism.
type CredentialKey struct {
	Namespace string    `json:"namespace"`
	User      string    `json:"user"`
	Mechanism Mechanism `json:"mechanism"`
}

func (a CredentialKey) less(b CredentialKey) bool {
	switch {
	case a.Namespace != b.Namespace:
		return a.Namespace < b.Namespace
	case a.User != b.User:
		return a.User < b.User
	}
	return a.Mechanism < b.Mechanism
}

func (a CredentialKey) check() error {
	switch {
	case a.User == "" || len(a.User) > MaxUserName || !utf8.ValidString(a.User) || strings.ContainsFunc(a.User, unicode.IsControl):
		return fmt.Errorf("%w: a user's name must be 1 to %d bytes of UTF-8 without control characters", ErrInvalidCredential, MaxUserName)
	case strings.Contains(a.User, "/"):
		return fmt.Errorf("%w: a user's name cannot hold a '/', which at login sets a namespace apart", ErrInvalidCredential)
	case a.User == Wildcard || strings.HasPrefix(a.User, RulePrefix):
		return fmt.Errorf("%w: in ACLs and quotas, the name %q would stand for others", ErrInvalidCredential, a.User)
	case !a.Mechanism.Known():
		return ErrUnknownMechanism
	}
	return nil
}

// Credential is what a server needs to verify a password (RFC 5802).
type Credential struct {
	CredentialKey
	// ID outlasts a new password, and not a deletion.
	ID         ID     `json:"id"`
	Salt       []byte `json:"salt"`
	Iterations int32  `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// ringKey orders the credentials of one mechanism by their random ids.
type ringKey struct {
	namespace string
	mechanism Mechanism
	id        ID
}

func (a ringKey) less(b ringKey) bool {
	switch {
	case a.namespace != b.namespace:
		return a.namespace < b.namespace
	case a.mechanism != b.mechanism:
		return a.mechanism < b.mechanism
	}
	return bytes.Compare(a.id[:], b.id[:]) < 0
}

func (c *Credential) ringKey() ringKey { return ringKey{c.Namespace, c.Mechanism, c.ID} }

// Credential returns nil if there is none.
func (p *policy) Credential(key CredentialKey) *Credential { return p.credentials.get(key) }

// Credentials yields those of a namespace, in order of user.
func (p *policy) Credentials(namespace string) iter.Seq[*Credential] {
	return p.credentials.run(CredentialKey{Namespace: namespace}, func(k CredentialKey) bool { return k.Namespace == namespace })
}

// CredentialNear picks a credential of the mechanism by lot, or is nil if there is
// none. A lot keeps its pick when most other credentials come and go.
func (p *policy) CredentialNear(namespace string, m Mechanism, lot ID) *Credential {
	for _, from := range []ID{lot, {}} {
		for c := range p.ring.run(ringKey{namespace, m, from}, func(k ringKey) bool { return k.namespace == namespace && k.mechanism == m }) {
			return c
		}
	}
	return nil
}

func (p *policy) putCredential(c *Credential) {
	if p.Credential(c.CredentialKey) == nil {
		p.count(c.Namespace, credentialCount, 1)
	}
	p.credentials.set(c.CredentialKey, c)
	p.ring.set(c.ringKey(), c)
}

func (p *policy) removeCredential(c *Credential) {
	p.count(c.Namespace, credentialCount, -1)
	p.credentials.remove(c.CredentialKey)
	p.ring.remove(c.ringKey())
}

// AlterCredentials makes all of the changes or none. It gives the new credentials their ids.
func (c *Cluster) AlterCredentials(ctx context.Context, put []Credential, remove []CredentialKey) error {
	for i := range put {
		put[i].ID = newID()
	}
	_, err := c.change(ctx, command{AlterCredentials: &alterCredentials{put, remove}}, false)
	return err
}

// alterCredentials is about one namespace, and names no credential twice.
type alterCredentials struct {
	Put    []Credential    `json:"put,omitempty"`
	Remove []CredentialKey `json:"remove,omitempty"`
}

func (a *alterCredentials) plan(v *View) (edit, error) {
	var e policyEdit
	for _, key := range a.Remove {
		if err := key.check(); err != nil {
			return edit{}, err
		}
		c := v.Credential(key)
		if c == nil {
			return edit{}, fmt.Errorf("%w: %q has none for %s", ErrUnknownCredential, key.User, key.Mechanism)
		}
		e.removeCredentials = append(e.removeCredentials, c)
	}
	added := -len(a.Remove)
	for _, c := range a.Put {
		if former := v.Credential(c.CredentialKey); former != nil {
			c.ID = former.ID
		} else {
			added++
		}
		switch err := c.check(); {
		case err != nil:
			return edit{}, err
		case c.Iterations < MinIterations || c.Iterations > MaxIterations:
			return edit{}, fmt.Errorf("%w: it must have %d to %d iterations", ErrInvalidCredential, MinIterations, MaxIterations)
		case len(c.Salt) == 0 || len(c.Salt) > MaxSalt:
			return edit{}, fmt.Errorf("%w: its salt must have 1 to %d bytes", ErrInvalidCredential, MaxSalt)
		}
		if err := v.checkRoom(c.Namespace, credentialCount, added); err != nil {
			return edit{}, err
		}
		e.credentials = append(e.credentials, &c)
	}
	return edit{header: v.header, policy: e}, nil
}
