package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// MaxIPRules is how many addresses and ranges a namespace can allow, as on Azure.
const MaxIPRules = 128

// Access says who may enter a namespace, beside its rules, users and ACLs.
type Access struct {
	// KeysOff refuses the rules' keys and the tokens that they sign.
	KeysOff bool `json:"keys_off,omitempty"`
	// DenyByDefault admits only clients from AllowedIPs, once there are any.
	DenyByDefault bool           `json:"deny_by_default,omitempty"`
	AllowedIPs    []netip.Prefix `json:"allowed_ips,omitempty"`
	// Principal is the namespace's own identity, if it has one.
	Principal string           `json:"principal,omitempty"`
	Roles     []RoleAssignment `json:"roles,omitempty"`
}

// Admits applies the IP rules. As on Azure, to deny by default does nothing without
// a rule, so a script can set that first and add its own address next.
func (a *Access) Admits(client netip.Addr) bool {
	return !a.DenyByDefault || len(a.AllowedIPs) == 0 ||
		slices.ContainsFunc(a.AllowedIPs, func(allowed netip.Prefix) bool { return allowed.Contains(client) })
}

// ParseIPRule reads an address or a CIDR range.
func ParseIPRule(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	rule, err := netip.ParsePrefix(text)
	if address, notOne := netip.ParseAddr(text); notOne == nil {
		rule, err = address.Unmap().Prefix(address.Unmap().BitLen())
	}
	if err != nil {
		return rule, fmt.Errorf("%w: an IP rule is an address or a range such as 10.1.0.0/16, not %.64q", ErrInvalid, text)
	}
	return rule.Masked(), nil
}

func (a Access) check() error {
	switch {
	case len(a.AllowedIPs) > MaxIPRules:
		return fmt.Errorf("%w: a namespace can have %d IP rules", ErrLimit, MaxIPRules)
	case len(a.Roles) > MaxRoleAssignments:
		return fmt.Errorf("%w: a namespace can have %d role assignments", ErrLimit, MaxRoleAssignments)
	}
	for _, rule := range a.AllowedIPs {
		// A client's address is never in the mapped form, so such a rule would admit nobody.
		if !rule.IsValid() || rule.Addr().Is4In6() {
			return fmt.Errorf("%w: the IP rule %s is neither plain IPv4 nor IPv6", ErrInvalid, rule)
		}
	}
	for i := range a.Roles {
		if err := a.Roles[i].check(); err != nil {
			return err
		}
	}
	return nil
}
