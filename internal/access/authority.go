package access

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"
	"time"

	"caudal/internal/cluster"
)

const (
	// AnonymousName is the name of a principal that showed no credential.
	AnonymousName = "anonymous"
	// EmulatorKey is the well-known key that Microsoft's Event Hubs emulator has
	// for cluster.RootRule.
	EmulatorKey = "SAS_KEY_VALUE"

	anonymousSubject = cluster.UserPrefix + "ANONYMOUS" // as in Kafka
)

var (
	// ErrNoCredential is ErrBadCredential for a client that showed none.
	ErrNoCredential = fmt.Errorf("%w: a credential is required", ErrBadCredential)

	// ErrWrongKey does not say which part is wrong, so that it reveals no rule and no namespace.
	ErrWrongKey = fmt.Errorf("%w: no access rule has this name and key, for this host and from this address", ErrBadCredential)
)

// Authority checks the credentials of one arrival against a view, and binds each to one namespace.
type Authority struct {
	View *cluster.View
	// Dev also admits anonymous clients and EmulatorKey, who may do all but ManageRules and ManageUsers.
	Dev bool
	// OnlyIssuer is the URL of the node's OpenID Connect issuer, if it has just one.
	OnlyIssuer string
	Arrival
}

// Anonymous admits a client without a credential.
func (a Authority) Anonymous() (Principal, error) {
	if !a.Dev {
		return Principal{}, ErrNoCredential
	}
	n := a.home("")
	if n == nil {
		return Principal{}, errNames
	}
	return a.enter(n, Principal{Name: AnonymousName, subject: anonymousSubject, dev: true}, nil)
}

// Login admits a client by a connection string, which holds a key or a token.
func (a Authority) Login(connectionString string, now time.Time) (Principal, error) {
	cs, err := ParseConnectionString(connectionString)
	if err != nil {
		return Principal{}, fmt.Errorf("%w: %w", ErrBadCredential, err)
	}
	atHost := a
	atHost.Hosts = append(slices.Clip(a.Hosts), cs.Host)
	if cs.Signature == "" {
		return atHost.LoginKey(cs.KeyName, cs.Key, cs.EntityPath)
	}
	p, err := atHost.LoginToken(cs.Signature, now)
	switch {
	case err != nil || cs.EntityPath == "":
		return p, err
	case p.Topic != "" && p.Topic != cs.EntityPath:
		return Principal{}, p.refuse(p.in, fmt.Errorf("%w: the token is for another topic than EntityPath", ErrBadCredential))
	}
	p.Topic = cs.EntityPath
	return p, nil
}

// LoginKey admits a client by a rule's name, or NAMESPACE/NAME, and its key, for a topic or,
// if that is empty, the namespace.
func (a Authority) LoginKey(name, key, topic string) (Principal, error) {
	prefix, name := cutNamespace(name)
	named, ok := a.named(prefix)
	if !ok {
		return Principal{}, &Refusal{Err: ErrWrongKey, Reason: twoNamespaces}
	}
	return a.admit(named, name, func(string) string { return topic }, isKey(key))
}

func isKey(key string) func(known string) bool {
	return func(known string) bool { return subtle.ConstantTimeCompare([]byte(known), []byte(key)) == 1 }
}

func cutNamespace(name string) (namespace, rest string) {
	if namespace, rest, prefixed := strings.Cut(name, "/"); prefixed && namespace != "" {
		return namespace, rest
	}
	return "", name
}

// LoginToken admits a client by a SAS token, for the namespace or the topic that the token's URI names.
func (a Authority) LoginToken(sas string, now time.Time) (Principal, error) {
	t, err := parseToken(sas)
	if err != nil {
		return Principal{}, fmt.Errorf("%w: %w", ErrBadCredential, err)
	}
	// To take such a token for its whole topic would grant more than was signed.
	if t.scope.Below != "" {
		return Principal{}, fmt.Errorf("%w: the token's sr must name a namespace or a topic, and nothing below", ErrBadCredential)
	}
	return a.admitToken(t, now, func(string) string { return t.scope.Topic })
}

func (a Authority) admitToken(t token, now time.Time, topicIn func(namespace string) string) (Principal, error) {
	named, ok := a.named("", t.host)
	if !ok {
		return Principal{}, &Refusal{Err: ErrWrongKey, Reason: twoNamespaces}
	}
	p, err := a.admit(named, t.keyName, topicIn, t.signedWith)
	if err != nil {
		return Principal{}, err
	}
	if err := t.checkExpiry(now); err != nil {
		return Principal{}, p.refuse(p.in, err)
	}
	p.Expires = t.expires
	return p, nil
}

// admit finds the rule of that name, on the topic or on its namespace, that has a key
// which the client has proved to know. Unless a namespace is named, that key selects it.
func (a Authority) admit(named *cluster.Namespace, name string, topicIn func(namespace string) string, proves func(key string) bool) (Principal, error) {
	refusal := &Refusal{Err: ErrWrongKey}
	for n := range a.candidates(named) {
		if named == nil && n.Pair != nil && a.View.SideAt(n.Pair.Alias).ID != n.ID {
			continue // Both sides of its pair are here and have the key, which selects the primary.
		}
		topic := topicIn(n.Name)
		for _, scope := range slices.Compact([]string{"", topic}) {
			rule := a.View.Rule(n.Name, scope, name)
			if rule == nil {
				continue // and the name stays out of the audit log, since it may be a secret in the wrong place
			}
			if refusal.Subject = cluster.RulePrefix + name; slices.ContainsFunc(rule.Keys[:], proves) {
				return a.enter(n, Principal{Name: name, Topic: topic, subject: refusal.Subject, rule: rule, keyed: true}, ErrWrongKey)
			}
		}
	}
	if n := cmp.Or(named, a.home("")); a.Dev && n != nil && name == cluster.RootRule && proves(EmulatorKey) {
		return a.enter(n, Principal{Name: name, Topic: topicIn(n.Name), subject: anonymousSubject, dev: true, keyed: true}, nil)
	}
	if named != nil {
		refusal.Namespace = named.Name
	}
	return Principal{}, refusal
}
