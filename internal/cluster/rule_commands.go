package cluster

import (
	"context"
	"fmt"
	"slices"
)

// RuleKey names a rule on a topic, or on the namespace if Topic is empty.
type RuleKey struct {
	Namespace string `json:"namespace"`
	Topic     string `json:"topic,omitempty"`
	Name      string `json:"name"`
}

func (k RuleKey) isRoot() bool { return k.Topic == "" && k.Name == RootRule }

// copyFrom returns a copy of the rule, which the caller may change.
func (k RuleKey) copyFrom(v *View) (*Rule, error) {
	r := v.Rule(k.Namespace, k.Topic, k.Name)
	if r == nil {
		return nil, fmt.Errorf("%w: %.*q", ErrUnknownRule, MaxRuleName, k.Name)
	}
	return new(*r), nil
}

// PutRule creates a rule with new keys, or sets the rights of one that exists.
func (c *Cluster) PutRule(ctx context.Context, key RuleKey, rights Right) (*Rule, error) {
	r, err := c.change(ctx, command{PutRule: &putRule{newRule(key.Namespace, key.Topic, key.Name, rights)}}, false)
	return r.Rule, err
}

type putRule struct{ Rule }

func (p *putRule) plan(v *View) (edit, error) {
	key := RuleKey{p.Namespace, p.Topic, p.Name}
	switch {
	case !slices.Contains(v.Namespaces, p.Namespace):
		return edit{}, fmt.Errorf("%w: %q", ErrUnknownNamespace, p.Namespace)
	case p.Topic != "" && v.Topic(p.Namespace, p.Topic) == nil:
		return edit{}, ErrUnknownTopic
	case len(p.Name) > MaxRuleName || !plainName.MatchString(p.Name):
		return edit{}, fmt.Errorf("%w: its name must be 1 to %d ASCII letters, digits, '.', '_' or '-'", ErrInvalidRule, MaxRuleName)
	case p.Rights == 0 || p.Rights&^(Send|Listen|Manage) != 0:
		return edit{}, fmt.Errorf("%w: it must grant one or more of Send, Listen and Manage", ErrInvalidRule)
	case key.isRoot() && p.Rights&Manage == 0:
		return edit{}, fmt.Errorf("%w: %s must keep the Manage right", ErrInvalidRule, RootRule)
	}
	if existing, err := key.copyFrom(v); err == nil {
		existing.Rights = p.Rights
		return edit{header: v.header, rules: []*Rule{existing}}, nil
	}
	if len(slices.Collect(v.Rules(p.Namespace, p.Topic))) >= MaxRules {
		return edit{}, fmt.Errorf("%w: a namespace or topic can have %d access rules", ErrLimit, MaxRules)
	}
	return edit{header: v.header, rules: []*Rule{&p.Rule}}, nil
}

// RenewKey replaces one of a rule's keys.
func (c *Cluster) RenewKey(ctx context.Context, key RuleKey, slot KeySlot) (*Rule, error) {
	r, err := c.change(ctx, command{RenewKey: &renewKey{key, slot, newKey()}}, false)
	return r.Rule, err
}

type renewKey struct {
	RuleKey
	Slot KeySlot `json:"slot"`
	Key  string  `json:"key"`
}

func (k *renewKey) plan(v *View) (edit, error) {
	r, err := k.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	if k.Slot != PrimaryKey && k.Slot != SecondaryKey {
		return edit{}, fmt.Errorf("%w: it has no key %d", ErrInvalidRule, k.Slot)
	}
	r.Keys[k.Slot] = k.Key
	return edit{header: v.header, rules: []*Rule{r}}, nil
}

// DeleteRule removes any rule but the namespace's RootRule.
func (c *Cluster) DeleteRule(ctx context.Context, key RuleKey) error {
	_, err := c.change(ctx, command{DeleteRule: &deleteRule{key}}, false)
	return err
}

type deleteRule struct{ RuleKey }

func (d *deleteRule) plan(v *View) (edit, error) {
	r, err := d.copyFrom(v)
	if err != nil {
		return edit{}, err
	}
	if d.isRoot() {
		return edit{}, fmt.Errorf("%w: %s cannot be deleted; renew its keys to revoke them", ErrInvalidRule, RootRule)
	}
	return edit{header: v.header, removeRules: []*Rule{r}}, nil
}
