package cluster

import (
	"cmp"
	"fmt"
)

// MaxUnits bounds the units of a namespace whose SKU does not.
const MaxUnits = 100_000

// Units are a namespace's share of the cluster's throughput.
type Units struct {
	// Capacity counts throughput units or, by the SKU, processing or capacity units. 0 is no limit.
	Capacity int `json:"capacity,omitempty"`
	// AutoInflate raises Capacity up to Maximum. AutoDeflate also lowers it again, to Minimum or 1.
	AutoInflate bool `json:"auto_inflate,omitempty"`
	AutoDeflate bool `json:"auto_deflate,omitempty"`
	Maximum     int  `json:"maximum,omitempty"`
	Minimum     int  `json:"minimum,omitempty"`
}

// UnitKind is what a namespace's capacity counts.
type UnitKind int8

// The kinds. Their values are stored.
const (
	ThroughputUnit UnitKind = iota
	ProcessingUnit
	CapacityUnit

	// UnitKinds is their number.
	UnitKinds
)

func (k UnitKind) String() string {
	return [...]string{"throughput unit", "processing unit", "capacity unit"}[k]
}

// Worth is how many throughput units one of this kind stands for.
func (k UnitKind) Worth() int { return [...]int{1, 10, 100}[k] }

// Unit is the kind that the tier is sold in.
func (s SKU) Unit() UnitKind {
	switch s {
	case Premium:
		return ProcessingUnit
	case Dedicated:
		return CapacityUnit
	}
	return ThroughputUnit
}

// Throughput is the namespace's capacity in throughput units, or 0 for no limit.
func (n *Namespace) Throughput() int { return n.Units.Capacity * n.SKU.Unit().Worth() }

func (u Units) check(sku SKU) error {
	most := cmp.Or(sku.Limits(0).Units, MaxUnits)
	switch {
	case min(u.Capacity, u.Maximum, u.Minimum) < 0 || max(u.Capacity, u.Maximum, u.Minimum) > most:
		return fmt.Errorf("%w: this namespace can have 0 to %d %ss", ErrInvalid, most, sku.Unit())
	case u.AutoInflate && u.Capacity == 0:
		return fmt.Errorf("%w: auto-inflate needs a capacity to start from", ErrInvalid)
	case u.AutoInflate && u.Maximum < u.Capacity:
		return fmt.Errorf("%w: auto-inflate needs a maximum of at least the capacity, %d", ErrInvalid, u.Capacity)
	case u.AutoDeflate && !u.AutoInflate:
		return fmt.Errorf("%w: auto-deflate needs auto-inflate", ErrInvalid)
	case u.AutoDeflate && u.Minimum > u.Capacity:
		return fmt.Errorf("%w: auto-deflate needs a minimum of at most the capacity, %d", ErrInvalid, u.Capacity)
	}
	return nil
}
