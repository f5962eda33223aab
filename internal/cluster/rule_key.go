package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
)

// SetKey replaces one of a rule's keys with one that the caller has made.
func (c *Cluster) SetKey(ctx context.Context, rule RuleKey, slot KeySlot, key string) (*Rule, error) {
	if raw, err := base64.StdEncoding.DecodeString(key); err != nil || len(raw) != 32 || len(key) != base64.StdEncoding.EncodedLen(32) {
		return nil, fmt.Errorf("%w: a key is 256 random bits in base64; make one with: openssl rand -base64 32", ErrInvalidRule)
	}
	// Unlike Sync, a dry run fails if the view that it catches up with has a successor of the namespace.
	cmd := command{RenewKey: &renewKey{rule, slot, key}}
	if _, err := c.change(ctx, cmd, true); err != nil {
		return nil, err
	}
	// A key can select its namespace, so a copy would draw another namespace's clients here.
	for other := range c.View().rules.all() {
		if other.Namespace != rule.Namespace && slices.Contains(other.Keys[:], key) {
			return nil, fmt.Errorf("%w: that key is not new", ErrInvalidRule)
		}
	}
	r, err := c.change(ctx, cmd, false)
	return r.Rule, err
}
