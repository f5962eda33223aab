package oidc_test

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"caudal/internal/access/oidc"
	"caudal/test/issuer"
)

func trusting(t *testing.T, issuers ...oidc.Issuer) *oidc.Verifier {
	v := oidc.NewVerifier(issuers, func(_ string, err error) { t.Log(err) })
	t.Cleanup(v.Close)
	return v
}

// expect compares a part of the error, or of "SUBJECT [GROUPS] FOR-CLUSTER OPERATOR".
func expect(t *testing.T, v *oidc.Verifier, token, want string) {
	t.Helper()
	c, err := v.Verify(token)
	got := fmt.Sprint(err)
	if err == nil {
		got = fmt.Sprintln(c.Subject, c.Groups, c.ForCluster, c.Operator())
	}
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClaims(t *testing.T) {
	type claims = issuer.Claims
	one, two, stranger := issuer.Start(t), issuer.Start(t), issuer.Start(t)
	v := trusting(t, one.Trust("audience=caudal", "audience=https://eventhubs.azure.net", "operator=boss", "operator-group=admins"),
		two.Trust("subject-claim=kubernetes.io.serviceaccount.name", "groups-claim=realm_access.roles"))
	parts := strings.Split(one.Token("ada"), ".")
	header := func(text string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(text)) + "." + parts[1] + "."
	}
	for token, want := range map[string]string{
		one.Token("ada", claims{"groups": []string{"a", "b"}}):          "ada [a b] true false",
		one.Token("ada", claims{"aud": "https://eventhubs.azure.net/"}): "ada [] true false",
		one.Token("ada", claims{"aud": []string{"x", "caudal"}}):        "ada [] true false",
		one.Token("ada", claims{"oid": "0-1", "tid": "t"}):              "0-1 [] true false",
		one.Token("boss"): "boss [] true true",
		one.Token("ada", claims{"groups": "admins"}):       "ada [admins] true true",
		one.Token("admins", claims{"groups": "boss"}):      "admins [boss] true false",
		one.Token("boss", claims{"aud": "shop.localhost"}): "boss [] false false",
		two.Token("x", claims{"kubernetes.io": claims{"serviceaccount": claims{"name": "boss"}}, "realm_access": claims{"roles": []string{"admins"}}}): "boss [admins] true false",

		one.Token("ada", claims{"exp": time.Now().Unix()}):        "expired",
		one.Token("ada", claims{"exp": nil}):                      "no exp",
		one.Token("ada", claims{"nbf": time.Now().Unix() + 3000}): "not valid before",
		one.Token(""):                            "no sub",
		stranger.Token("ada"):                    "does not trust",
		two.Token("ada", claims{"iss": one.URL}): "none of the issuer's keys",
		parts[0] + "." + strings.Split(one.Token("boss"), ".")[1] + "." + parts[2]: "none of the issuer's keys",
		header(`{"alg":"none"}`):             "private key",
		header(`{"alg":"HS256"}`) + parts[2]: "private key",
		strings.Repeat("a", oidc.MaxToken+1): "longer than",
	} {
		v.Age(time.Second)
		expect(t, v, token, want)
	}
	if stranger.Fetches.Load() > 0 {
		t.Error("a token has made the node call an issuer that it does not trust")
	}
}

func TestKeysComeAndGo(t *testing.T) {
	idp := issuer.Start(t)
	idp.Down.Store(true)
	v, old := trusting(t, idp.Trust()), idp.Token("old")
	if _, err := v.Verify(old); !errors.Is(err, oidc.ErrUnavailable) {
		t.Fatalf("while the issuer is down: %v", err)
	}
	idp.Down.Store(false)
	v.Age(time.Second)
	began := time.Now()
	expect(t, v, old, "old []")

	// A key that is newer than the last fetch works at once, and a crowd that brings it shares one fetch, after the pause.
	idp.Rotate()
	fresh := idp.Token("fresh")
	var crowd sync.WaitGroup
	for range 20 {
		crowd.Go(func() { expect(t, v, fresh, "fresh []") })
	}
	if crowd.Wait(); idp.Fetches.Load() != 2 || time.Since(began) < time.Second {
		t.Errorf("%d fetches in %s", idp.Fetches.Load(), time.Since(began))
	}

	idp.Withdraw()
	expect(t, v, old, "old []")
	v.Age(5 * time.Minute)
	expect(t, v, old, "none of the issuer's keys")

	idp.Down.Store(true)
	v.Age(23 * time.Hour)
	expect(t, v, fresh, "fresh []")
	v.Age(time.Hour)
	expect(t, v, fresh, "cannot be fetched")
}

func TestAnIssuerWithItsOwnAuthority(t *testing.T) {
	idp, file := issuer.StartTLS(t), filepath.Join(t.TempDir(), "ca.pem")
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: idp.Certificate().Raw})
	if err := os.WriteFile(file, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, trusting(t, idp.Trust()), idp.Token("ada"), "cannot be fetched")
	expect(t, trusting(t, idp.Trust("ca-file="+file)), idp.Token("ada"), "ada []")

	// Discovery must name the issuer that was asked for, and keys-url does without it.
	other := idp.Trust("ca-file=" + file)
	other.URL += "/"
	token := idp.Token("ada", issuer.Claims{"iss": other.URL})
	expect(t, trusting(t, other), token, "cannot be fetched")
	other.KeysURL = idp.URL + "/keys"
	expect(t, trusting(t, other), token, "ada []")
}

func TestIssuersAsTyped(t *testing.T) {
	for lines, want := range map[string]string{
		` https://id.example/realms/a , Name = corp,"audience=a,b"`: "<nil>",
		"http://id.example,allow-http":                              "<nil>",
		"kubernetes/serviceaccount,keys-url=https://id.example/k":   "<nil>",
		"http://id.example":                                         "no TLS",
		"id.example":                                                "begins with its URL",
		"https://id.example,audiance=a":                             "no option",
		"https://id.example,audience=":                              "needs a value",
		"https://id.example,name=x509":                              "issuer's name",
		"https://id.example,name=Operator":                          "issuer's name",
		"https://a.example\nhttps://b.example":                      "its own name",
		"https://a.example\nhttps://a.example,name=b":               "given twice",
	} {
		var issuers []oidc.Issuer
		var err error
		for line := range strings.Lines(lines) {
			i, bad := oidc.ParseIssuer(line)
			issuers, err = append(issuers, i), errors.Join(err, bad)
		}
		if err == nil {
			err = oidc.CheckIssuers(issuers)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", lines, err, want)
		}
	}
}
