package admin

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"caudal/internal/cluster"
)

// NamespaceChange leaves alone what it does not name. A list or a map replaces the former one.
type NamespaceChange struct {
	Subscription  *string           `json:"subscription,omitempty" doc:"Stored and shown, for tools that were written for Azure; so are resource_group, location and tags."`
	ResourceGroup *string           `json:"resource_group,omitempty"`
	Location      *string           `json:"location,omitempty"`
	Tags          map[string]string `json:"tags,omitzero"`
	Hosts         []string          `json:"hosts,omitzero" doc:"Its own host names. Connection strings carry the first."`
	SKU           *string           `json:"sku,omitempty" doc:"Standard, Premium or Dedicated for that tier's limits; None or empty for no limits."`
	Capacity      *int              `json:"capacity,omitempty" doc:"Its units; 0 is no limit. A first SKU or auto-inflate makes it 1, unless it is given."`
	AutoInflate   *bool             `json:"auto_inflate,omitempty"`
	AutoDeflate   *bool             `json:"auto_deflate,omitempty"`
	MinimumUnits  *int              `json:"minimum_units,omitempty"`
	MaximumUnits  *int              `json:"maximum_units,omitempty"`
	KeysOff       *bool             `json:"keys_off,omitempty" doc:"Refuse shared access keys and the tokens that they sign."`
	DenyByDefault *bool             `json:"deny_by_default,omitempty" doc:"Admit only clients from allowed_ips."`
	AllowedIPs    []string          `json:"allowed_ips,omitzero" doc:"Addresses and CIDR ranges."`
}

// Apply makes the change to n. It shares nothing with the slices and maps that n had.
func (c NamespaceChange) Apply(n *cluster.Namespace) error {
	set(&n.Subscription, c.Subscription)
	set(&n.ResourceGroup, c.ResourceGroup)
	set(&n.Location, c.Location)
	set(&n.Access.KeysOff, c.KeysOff)
	set(&n.Access.DenyByDefault, c.DenyByDefault)
	if c.Tags != nil {
		n.Tags = c.Tags
	}
	if c.Hosts != nil {
		n.Hosts = c.Hosts
	}
	if c.AllowedIPs != nil {
		n.Access.AllowedIPs = nil
		for _, text := range c.AllowedIPs {
			prefix, err := cluster.ParseIPRule(text)
			if err != nil {
				return err
			}
			if !slices.Contains(n.Access.AllowedIPs, prefix) {
				n.Access.AllowedIPs = append(n.Access.AllowedIPs, prefix)
			}
		}
	}
	return c.applyUnits(n)
}

func (c NamespaceChange) applyUnits(n *cluster.Namespace) (err error) {
	hadSKU, units := n.SKU != "", &n.Units
	if c.SKU != nil && strings.EqualFold(*c.SKU, "None") {
		n.SKU = ""
	} else if c.SKU != nil {
		if n.SKU, err = cluster.ParseSKU(*c.SKU); err != nil {
			return err
		}
	}
	// What depends on a switch goes off with it.
	if c.AutoInflate != nil && !*c.AutoInflate {
		*units = cluster.Units{Capacity: units.Capacity}
	}
	if c.AutoDeflate != nil && !*c.AutoDeflate {
		units.Minimum = 0
	}
	set(&units.AutoInflate, c.AutoInflate)
	set(&units.AutoDeflate, c.AutoDeflate)
	set(&units.Minimum, c.MinimumUnits)
	set(&units.Maximum, c.MaximumUnits)
	if units.Capacity == 0 && (units.AutoInflate || n.SKU != "" && !hadSKU) {
		units.Capacity = max(units.Minimum, 1)
	}
	set(&units.Capacity, c.Capacity)
	switch {
	case c.MaximumUnits != nil && units.Maximum != 0 && !units.AutoInflate:
		return fmt.Errorf("%w: a maximum of units needs auto-inflate", cluster.ErrInvalid)
	case c.MinimumUnits != nil && units.Minimum != 0 && !units.AutoDeflate:
		return fmt.Errorf("%w: a minimum of units needs auto-deflate", cluster.ErrInvalid)
	}
	return nil
}

func set[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

func formatIPRule(prefix netip.Prefix) string {
	if prefix.IsSingleIP() {
		return prefix.Addr().String()
	}
	return prefix.String()
}
