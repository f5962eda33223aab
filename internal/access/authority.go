package access

import (
	"crypto/subtle"
	"fmt"
	"slices"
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

// It does not say which part is wrong, so that it reveals no rule's name.
var errWrongKey = fmt.Errorf("%w: no access rule has this name and key", ErrBadCredential)

// Authority checks credentials against the rules in a view.
type Authority struct {
	View *cluster.View
	// Dev also admits anonymous clients and EmulatorKey, who may do all but ManageRules and ManageUsers.
	Dev bool
}

// Anonymous admits a client without a credential.
func (a Authority) Anonymous() (Principal, error) {
	if !a.Dev {
		return Principal{}, fmt.Errorf("%w: a credential is required", ErrBadCredential)
	}
	return Principal{Namespace: cluster.DefaultNamespace, Name: AnonymousName, subject: anonymousSubject, dev: true}, nil
}

// Login admits a client by a connection string, which holds a key or a token.
func (a Authority) Login(connectionString string, now time.Time) (Principal, error) {
	cs, err := ParseConnectionString(connectionString)
	if err != nil {
		return Principal{}, fmt.Errorf("%w: %w", ErrBadCredential, err)
	}
	if cs.Signature == "" {
		return a.LoginKey(cs.KeyName, cs.Key, cs.EntityPath)
	}
	p, err := a.LoginToken(cs.Signature, now)
	switch {
	case err != nil || cs.EntityPath == "":
		return p, err
	case p.Topic != "" && p.Topic != cs.EntityPath:
		return Principal{}, fmt.Errorf("%w: the token is for another topic than EntityPath", ErrBadCredential)
	}
	p.Topic = cs.EntityPath
	return p, nil
}

// LoginKey admits a client by a rule's name and key, for a topic or, if that is empty, the namespace.
func (a Authority) LoginKey(name, key, topic string) (Principal, error) {
	return a.admit(name, func(string) string { return topic }, func(known string) bool {
		return subtle.ConstantTimeCompare([]byte(known), []byte(key)) == 1
	})
}

// LoginToken admits a client by a SAS token, for the namespace or the topic that
// the token's URI names. The host in the URI does not matter: a node has many
// names, and the key that signed the token selects the namespace.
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
	p, err := a.admit(t.keyName, topicIn, t.signedWith)
	if err != nil {
		return Principal{}, err
	}
	if err := t.checkExpiry(now); err != nil {
		return Principal{}, err
	}
	p.Expires = t.expires
	return p, nil
}

// admit finds the rule of that name, on the topic or on its namespace, that has
// a key which the client has proved to know.
func (a Authority) admit(name string, topicIn func(namespace string) string, proves func(key string) bool) (Principal, error) {
	for _, namespace := range a.View.Namespaces {
		topic := topicIn(namespace)
		for _, scope := range slices.Compact([]string{"", topic}) {
			rule := a.View.Rule(namespace, scope, name)
			if rule != nil && (proves(rule.Keys[cluster.PrimaryKey]) || proves(rule.Keys[cluster.SecondaryKey])) {
				return Principal{Namespace: namespace, Name: name, Topic: topic, subject: cluster.RulePrefix + name, rule: rule}, nil
			}
		}
	}
	if a.Dev && name == cluster.RootRule && proves(EmulatorKey) {
		const namespace = cluster.DefaultNamespace
		return Principal{Namespace: namespace, Name: name, Topic: topicIn(namespace), subject: anonymousSubject, dev: true}, nil
	}
	return Principal{}, errWrongKey
}
