package arm

import (
	"errors"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

type networkRules struct {
	DefaultAction       *string  `json:"defaultAction"`
	IPRules             []ipRule `json:"ipRules"`
	PublicNetworkAccess *string  `json:"publicNetworkAccess"`
	TrustedServices     *bool    `json:"trustedServiceAccessEnabled"`
	VirtualNetworkRules []any    `json:"virtualNetworkRules"`
}

type ipRule struct {
	Mask   string  `json:"ipMask"`
	Action *string `json:"action"`
}

var denials = enum[bool]{"Allow": false, "Deny": true}

func showNetworkRules(n *cluster.Namespace) resource[networkRules] {
	rules := networkRules{denials.word(n.Access.DenyByDefault), []ipRule{}, new("Enabled"), new(false), []any{}}
	for _, mask := range admin.ShowNamespace(n).AllowedIPs {
		rules.IPRules = append(rules.IPRules, ipRule{mask, new("Allow")})
	}
	return wrap(n, rules, "networkRuleSets", "default")
}

func (c *call) listNetworkRules() (any, error) {
	n, err := c.session.DescribeNamespace()
	if err != nil {
		return nil, err
	}
	return page(c, []*cluster.Namespace{n}, showNetworkRules)
}

func (c *call) getNetworkRules() (any, error) {
	n, err := c.session.DescribeNamespace()
	if err != nil {
		return nil, err
	}
	return showNetworkRules(n), nil
}

func (c *call) putNetworkRules() (any, error) {
	var body resource[networkRules]
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	p := body.Properties
	deny, err := denials.parseGiven("defaultAction", p.DefaultAction)
	change := admin.NamespaceChange{DenyByDefault: deny}
	if p.IPRules != nil {
		change.AllowedIPs = []string{}
	}
	for _, rule := range p.IPRules {
		if err := only("an IP rule's action", rule.Action, "Allow", "defaultAction is what denies"); err != nil {
			return nil, err
		}
		change.AllowedIPs = append(change.AllowedIPs, rule.Mask)
	}
	if err := errors.Join(err,
		only("publicNetworkAccess", p.PublicNetworkAccess, "Enabled", noPrivateLinks),
		only("trustedServiceAccessEnabled", p.TrustedServices, false, "Caudal knows no Azure services"),
		none("virtualNetworkRules", p.VirtualNetworkRules, "Caudal knows no virtual networks; use IP rules"),
	); err != nil {
		return nil, err
	}
	n, err := c.session.UpdateNamespace(c.Context(), change.Apply)
	if err != nil {
		return nil, err
	}
	return showNetworkRules(n), nil
}
