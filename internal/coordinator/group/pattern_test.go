package group

import (
	"errors"
	"testing"
)

func TestAPatternMustMatchTheWholeName(t *testing.T) {
	for pattern, want := range map[string]bool{
		`orders\.eu`: true, `(^orders.*)|(^x)`: true, `orders|orders.eu`: true, `o.*?`: true, `(?i)ORDERS.+`: true, `\Qorders.eu`: true,
		`orders`: false, `eu`: false, `orders|eu`: false,
	} {
		if matches, err := CompilePattern(pattern); err != nil || matches("orders.eu") != want {
			t.Errorf("%s: want %t, error %v", pattern, want, err)
		}
	}
	for _, pattern := range []string{`[`, `a)|(b`, `(?!audit).*`, `(a)\1`, `(a{1000}){1000}`, "\xff"} {
		if _, err := CompilePattern(pattern); !errors.Is(err, ErrInvalidPattern) {
			t.Errorf("%q: got %v", pattern, err)
		}
	}
}
