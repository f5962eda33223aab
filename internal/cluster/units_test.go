package cluster

import (
	"errors"
	"testing"
)

func TestUnitsAreChecked(t *testing.T) {
	for _, c := range []struct {
		sku   SKU
		units Units
		valid bool
	}{
		{"", Units{}, true},
		{"", Units{Capacity: 41}, true},
		{Standard, Units{Capacity: 1, AutoInflate: true, AutoDeflate: true, Maximum: 40, Minimum: 1}, true},
		{Standard, Units{Capacity: 41}, false},
		{Premium, Units{Capacity: 1, AutoInflate: true, Maximum: 17}, false},
		{"", Units{Capacity: -1}, false},
		{"", Units{AutoInflate: true, Maximum: 5}, false},
		{"", Units{Capacity: 6, AutoInflate: true, Maximum: 5}, false},
		{"", Units{Capacity: 2, AutoDeflate: true}, false},
		{"", Units{Capacity: 2, AutoInflate: true, AutoDeflate: true, Maximum: 5, Minimum: 3}, false},
	} {
		if err := c.units.check(c.sku); (err == nil) != c.valid || err != nil && !errors.Is(err, ErrInvalid) {
			t.Errorf("%q with %+v: %v", c.sku, c.units, err)
		}
	}
}
