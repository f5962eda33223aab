package cluster

import "net/netip"

// Access says who may enter a namespace, beside its rules, users and ACLs.
type Access struct {
	// KeysOff refuses the rules' keys and the tokens that they sign.
	KeysOff bool `json:"keys_off,omitempty"`
	// DenyByDefault admits only clients from AllowedIPs.
	DenyByDefault bool           `json:"deny_by_default,omitempty"`
	AllowedIPs    []netip.Prefix `json:"allowed_ips,omitempty"`
	// Principal is the namespace's own identity, if it has one.
	Principal string           `json:"principal,omitempty"`
	Roles     []RoleAssignment `json:"roles,omitempty"`
}

// RoleAssignment gives a role to a subject or a group of subjects, on the namespace unless it names less.
type RoleAssignment struct {
	ID       string `json:"id"`
	Assignee string `json:"assignee"`
	Role     string `json:"role"`
	Topic    string `json:"topic,omitempty"`
	Group    string `json:"group,omitempty"`
	// Storage names a capture destination.
	Storage string `json:"storage,omitempty"`
}

func (a Access) check() error { return nil }
