package arm

import (
	"context"

	"caudal/internal/cluster"
)

// The handlers here serve a namespace's rules and a hub's alike.

type ruleProperties struct {
	Rights []string `json:"rights"`
}

var keyTypes = enum[cluster.KeySlot]{"PrimaryKey": cluster.PrimaryKey, "SecondaryKey": cluster.SecondaryKey}

func (c *call) showRule(rule *cluster.Rule) resource[ruleProperties] {
	below := []string{"eventhubs", rule.Topic, "authorizationRules", rule.Name}
	if rule.Topic == "" {
		below = below[2:]
	}
	return wrap(c.namespace, ruleProperties{rule.Rights.Names()}, below...)
}

func (c *call) shownRule(rule *cluster.Rule, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return c.showRule(rule), nil
}

func (c *call) shownKeys(rule *cluster.Rule, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	keys := map[string]string{
		"keyName": rule.Name, "primaryKey": rule.Keys[cluster.PrimaryKey], "secondaryKey": rule.Keys[cluster.SecondaryKey],
		"primaryConnectionString":   c.Broker.ConnectionString(c.Endpoint, rule, cluster.PrimaryKey).String(),
		"secondaryConnectionString": c.Broker.ConnectionString(c.Endpoint, rule, cluster.SecondaryKey).String(),
	}
	if c.namespace.Pair != nil {
		keys["aliasPrimaryConnectionString"] = c.Broker.AliasConnectionString(c.Endpoint, rule, cluster.PrimaryKey)
		keys["aliasSecondaryConnectionString"] = c.Broker.AliasConnectionString(c.Endpoint, rule, cluster.SecondaryKey)
	}
	return keys, nil
}

func (c *call) listRules() (any, error) {
	rules, err := c.session.Rules(c.hub)
	if err != nil {
		return nil, err
	}
	return page(c, rules, c.showRule)
}

func (c *call) getRule() (any, error) { return c.shownRule(c.session.Rule(c.hub, c.PathValue("rule"))) }

func (c *call) listKeys() (any, error) {
	return c.shownKeys(c.session.Rule(c.hub, c.PathValue("rule")))
}

func (c *call) putRule() (any, error) {
	var body resource[ruleProperties]
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	rights, err := cluster.ParseRights(body.Properties.Rights)
	if err != nil {
		return nil, err
	}
	return c.shownRule(c.session.PutRule(c.Context(), c.hub, c.PathValue("rule"), rights))
}

func (c *call) deleteRule() (any, error) {
	return deleted(c.session.DeleteRule(c.Context(), c.hub, c.PathValue("rule")), cluster.ErrUnknownRule)
}

func (c *call) regenerateKeys() (any, error) {
	var body struct{ KeyType, Key string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	slot, err := keyTypes.parse("keyType", body.KeyType)
	if err != nil {
		return nil, err
	}
	// A client that hangs up must not part the change from the call that follows it.
	ctx, name := context.WithoutCancel(c.Context()), c.PathValue("rule")
	var rule *cluster.Rule
	if body.Key == "" {
		rule, err = c.session.RenewKey(ctx, c.hub, name, slot)
	} else {
		rule, err = c.session.SetKey(ctx, c.hub, name, slot, body.Key)
	}
	if err == nil {
		c.KeyRenewed()
	}
	return c.shownKeys(rule, err)
}
