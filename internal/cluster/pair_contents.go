package cluster

import (
	"slices"
	"strings"
)

// Contents is the metadata that a pair copies. It holds secrets.
type Contents struct {
	Access      Access       `json:"access"`
	Topics      []TopicShape `json:"topics"`
	Rules       []Rule       `json:"rules"`
	ACLs        []ACL        `json:"acls"`
	Credentials []Credential `json:"credentials"`
	Quotas      []Quota      `json:"quotas"`
	Tunings     []Tuning     `json:"tunings"`
}

// TopicShape is a topic without its placement.
type TopicShape struct {
	ID                ID                `json:"id"` // the public one
	Name              string            `json:"name"`
	Partitions        int32             `json:"partitions"`
	Settings          map[string]string `json:"settings,omitempty"`
	Groups            []ConsumerGroup   `json:"consumer_groups,omitempty"`
	RevokedPublishers []string          `json:"revoked_publishers,omitempty"`
}

// Capture's destinations, and the identity that writes to them, belong to one cluster.
func isOwnRole(r RoleAssignment) bool { return r.Storage != "" || r.Issuer == NamespaceIssuer }
func isOwnSetting(name string) bool   { return strings.HasPrefix(name, "capture.") }

// Contents returns what a secondary needs to become like n.
func (v *View) Contents(n *Namespace) *Contents {
	c := &Contents{Access: n.Access, ACLs: slices.Collect(v.ACLs(n.Name))}
	c.Access.Principal, c.Access.Roles = "", slices.DeleteFunc(slices.Clone(n.Access.Roles), isOwnRole)
	for t := range v.Topics(n.Name) {
		settings := map[string]string{}
		for name, value := range t.Overrides {
			if !isOwnSetting(name) {
				settings[name] = value
			}
		}
		c.Topics = append(c.Topics, TopicShape{t.PublicID(), t.Name, int32(len(t.Partitions)), settings, t.NamedGroups, t.RevokedPublishers})
	}
	for r := range v.rules.run(path{namespace: n.Name}, func(p path) bool { return p.namespace == n.Name }) {
		c.Rules = append(c.Rules, *r)
	}
	for credential := range v.Credentials(n.Name) {
		c.Credentials = append(c.Credentials, *credential)
	}
	for q := range v.Quotas(n.Name) {
		c.Quotas = append(c.Quotas, *q)
	}
	for t := range v.TunedGroups(n.Name) {
		c.Tunings = append(c.Tunings, *t)
	}
	return c
}
