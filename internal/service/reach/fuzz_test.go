package reach

import "testing"

func FuzzHosts(f *testing.F) {
	f.Add("*.example.com:5432", "db.example.com:5432")
	f.Add("192.0.2.0/24", "[::ffff:192.0.2.1]:80")
	f.Fuzz(func(t *testing.T, pattern, address string) {
		var p Policy
		if p.AllowHost("shop", pattern) != nil {
			return
		}
		if _ = p.For("shop").CheckHost(address); p.For("office").CheckHost(address) == nil {
			t.Error("what one namespace is allowed, another is too")
		}
	})
}
