package amqp

import (
	"errors"
	"testing"
)

// FuzzConnection seldom gets as far as these.
func FuzzAddressAndSelector(f *testing.F) {
	f.Add("amqps://host/orders/ConsumerGroups/$Default/Partitions/0")
	f.Add("orders/Publishers/till-7")
	f.Add("amqp.annotation.x-opt-offset > '9223372036854775807'")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseAddress(text, true)
		_, _ = parseAddress(text, false)
		if _, err := parseSelector(text); err != nil && !errors.Is(err, errArgument) {
			t.Errorf("the client is not blamed: %v", err)
		}
	})
}
