package oidc

import "testing"

func FuzzIssuer(f *testing.F) {
	f.Add("https://login.example.com/tenant/v2.0,name=entra,audience=api://caudal")
	f.Add(`"https://a.example.com", =`)
	f.Fuzz(func(t *testing.T, text string) {
		if issuer, err := ParseIssuer(text); err == nil && issuer.Audiences == nil {
			t.Errorf("%+v has no audience", issuer)
		}
	})
}
