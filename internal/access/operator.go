package access

import (
	"fmt"
	"slices"
	"time"

	"caudal/internal/cluster"
)

// ErrNotOperator is ErrBadCredential for work on the cluster.
var ErrNotOperator = fmt.Errorf("%w: work on the cluster needs the operator's key, which is operator_connection_string in any node's node.json", ErrBadCredential)

// CheckOperator admits the operator's key, or a SAS token that it has signed. No
// namespace's key will do, and Dev makes no exception.
func (a Authority) CheckOperator(c Credential, now time.Time) error {
	if c.User == ConnectionStringUser {
		cs, err := ParseConnectionString(c.Password)
		if err != nil {
			return ErrNotOperator
		}
		c = Credential{Token: cs.Signature, User: cs.KeyName, Password: cs.Key}
	}
	rule := a.View.Operator()
	if c.Token == "" {
		if c.User != rule.Name || !slices.ContainsFunc(rule.Keys[:], isKey(c.Password)) {
			return ErrNotOperator
		}
		return nil
	}
	t, err := parseToken(c.Token)
	if err != nil || t.keyName != cluster.OperatorRule.Name || !slices.ContainsFunc(rule.Keys[:], t.signedWith) {
		return ErrNotOperator
	}
	return t.checkExpiry(now)
}

func (t token) checkExpiry(now time.Time) error {
	if now.Before(t.expires) {
		return nil
	}
	return fmt.Errorf("%w: the token expired at %s", ErrBadCredential, t.expires.UTC().Format(time.RFC3339))
}
