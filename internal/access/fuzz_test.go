package access_test

import (
	"testing"

	"caudal/internal/access"
)

func FuzzAddress(f *testing.F) {
	f.Add("amqps://shop.example.com:5671/orders/ConsumerGroups/$Default/Partitions/0")
	f.Add("sb://[::1]//orders%2f/")
	f.Fuzz(func(t *testing.T, text string) {
		_ = access.EntityAt(text).Path()
		if host, entity, err := access.ParseAddress(text); err != nil && (host != "" || entity != access.Entity{}) {
			t.Errorf("a refused address gives %q and %+v", host, entity)
		}
	})
}
