package access

import (
	"fmt"
	"time"

	"caudal/internal/cluster"
)

// CheckOperator admits a SAS token that the operator's key has signed. No
// namespace's key will do, and Dev makes no exception.
func (a Authority) CheckOperator(sas string, now time.Time) error {
	t, err := parseToken(sas)
	rule := a.View.Operator()
	if err != nil || t.keyName != rule.Name || !t.signedWith(rule.Keys[cluster.PrimaryKey]) && !t.signedWith(rule.Keys[cluster.SecondaryKey]) {
		return fmt.Errorf("%w: work on the cluster needs the operator's key, which is operator_connection_string in any node's node.json", ErrBadCredential)
	}
	return t.checkExpiry(now)
}

func (t token) checkExpiry(now time.Time) error {
	if now.Before(t.expires) {
		return nil
	}
	return fmt.Errorf("%w: the token expired at %s", ErrBadCredential, t.expires.UTC().Format(time.RFC3339))
}
