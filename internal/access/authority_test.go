package access_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/storage/vfs"
)

const (
	emulatorString = "Endpoint=sb://localhost;SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true;"
	// Python's hmac module made this signature, with the emulator's key.
	emulatorToken = "SharedAccessSignature sr=sb%3A%2F%2Flocalhost%2Forders&sig=h03Nk7j3Til5Q%2BCRFcFnFc0nQStId2YiacxFBegHLd0%3D&se=2000000000&skn=RootManageSharedAccessKey"
)

var (
	now    = time.Unix(1_900_000_000, 0)
	expiry = time.Unix(2_000_000_000, 0)
)

// shop has a rule "app" on the namespace and a rule "till" on the topic "orders".
func shop(t testing.TB) (authority access.Authority, app, till *cluster.Rule) {
	t.Helper()
	n := clustertest.Open(t, vfs.NewMem())
	const namespace = cluster.DefaultNamespace
	_, topicErr := n.CreateTopic(t.Context(), cluster.NewTopic{Namespace: namespace, Name: "orders", Partitions: 1}, false)
	app, appErr := n.PutRule(t.Context(), cluster.RuleKey{Namespace: namespace, Name: "app"}, access.Send)
	till, tillErr := n.PutRule(t.Context(), cluster.RuleKey{Namespace: namespace, Topic: "orders", Name: "till"}, access.Send)
	if err := errors.Join(topicErr, appErr, tillErr); err != nil {
		t.Fatal(err)
	}
	return access.Authority{View: n.View()}, app, till
}

const refused = "(refused)"

// scope is the topic to which a login was confined, or refused.
func scope(p access.Principal, err error) string {
	switch {
	case errors.Is(err, access.ErrBadCredential):
		return refused
	case err != nil || p.Namespace != cluster.DefaultNamespace:
		return "(neither admitted nor refused)"
	}
	return p.Topic
}

func TestLoginByKey(t *testing.T) {
	authority, app, till := shop(t)
	for _, c := range []struct{ what, name, key, entity, want string }{
		{"primary key", "app", app.Keys[0], "", ""},
		{"secondary key", "app", app.Keys[1], "", ""},
		{"namespace rule with EntityPath", "app", app.Keys[0], "refunds", "refunds"},
		{"topic rule", "till", till.Keys[0], "orders", "orders"},
		{"topic rule without EntityPath", "till", till.Keys[0], "", refused},
		{"topic rule on another topic", "till", till.Keys[0], "refunds", refused},
		{"another rule's key", "app", till.Keys[0], "orders", refused},
		{"key cut short", "app", app.Keys[0][:43], "", refused},
		{"unknown rule", "nobody", app.Keys[0], "", refused},
		{"emulator's key for another rule", "app", access.EmulatorKey, "", refused},
		{"wrong root key", cluster.RootRule, "SAS_KEY_VALUF", "", refused},
	} {
		cs := access.ConnectionString{Host: "any.example", KeyName: c.name, Key: c.key, EntityPath: c.entity}
		for _, authority.Dev = range []bool{false, true} {
			if got := scope(authority.Login(cs.String(), now)); got != c.want {
				t.Errorf("%s, dev %v: %q, want %q", c.what, authority.Dev, got, c.want)
			}
			if got := scope(authority.LoginToken(cs.Token(expiry), now)); got != c.want {
				t.Errorf("%s as a token, dev %v: %q, want %q", c.what, authority.Dev, got, c.want)
			}
		}
	}
}

func TestOnlyDevAdmitsAnonymousClientsAndTheEmulatorKey(t *testing.T) {
	authority, _, _ := shop(t)
	for dev, want := range map[bool][3]string{true: {"", "", "orders"}, false: {refused, refused, refused}} {
		authority.Dev = dev
		got := [3]string{
			scope(authority.Anonymous()), scope(authority.Login(emulatorString, now)), scope(authority.LoginToken(emulatorToken, now)),
		}
		if got != want {
			t.Errorf("dev %v: %q, want %q", dev, got, want)
		}
	}
}

func TestSignSAS(t *testing.T) {
	if got := access.SignSAS("sb://localhost/orders", cluster.RootRule, access.EmulatorKey, expiry); got != emulatorToken {
		t.Errorf("got %s", got)
	}
}

func TestTokensAsEachSignerSpellsThem(t *testing.T) {
	authority, app, _ := shop(t)
	for sr, want := range map[string]string{
		"amqps%3a%2f%2fshop.example%2forders":          "orders",
		"sb%3A%2F%2FShop.Example%3A5671%2Forders%2F":   "orders",
		"https%3A%2F%2Fshop.example%2F":                "",
		"shop.example":                                 "",
		"shop.example/orders":                          "orders",
		"sb%3A%2F%2Fshop.example%2Forders%2Fpartition": refused,
		"%zz": refused,
		"":    refused,
	} {
		mac := hmac.New(sha256.New, []byte(app.Keys[1]))
		mac.Write([]byte(sr + "\n2000000000"))
		sig := base64.StdEncoding.EncodeToString(mac.Sum(nil))
		for _, sig := range []string{sig, url.QueryEscape(sig)} {
			token := "SharedAccessSignature skn=app&se=2000000000&sig=" + sig + "&sr=" + sr
			if got := scope(authority.LoginToken(token, now)); got != want {
				t.Errorf("sr=%s: %q, want %q", sr, got, want)
			}
		}
	}
}

func TestATokenInAConnectionStringCanOnlyBeNarrowed(t *testing.T) {
	authority, app, _ := shop(t)
	for _, c := range []struct{ signed, entity, want string }{
		{"", "", ""}, {"", "orders", "orders"}, {"orders", "", "orders"}, {"orders", "refunds", refused},
	} {
		cs := access.ConnectionString{Host: "h", EntityPath: c.entity, Signature: access.SignSAS("sb://h/"+c.signed, "app", app.Keys[0], expiry)}
		if got := scope(authority.Login(cs.String(), now)); got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestATokenExpiresForNewAndOpenSessions(t *testing.T) {
	authority, app, _ := shop(t)
	end := time.Now().Truncate(time.Second)
	token := access.SignSAS("sb://h/", "app", app.Keys[0], end)
	if _, err := authority.LoginToken(token, end); !errors.Is(err, access.ErrBadCredential) || !strings.Contains(err.Error(), "expired") {
		t.Errorf("a login at the expiry: %v", err)
	}
	p, err := authority.LoginToken(token, end.Add(-time.Second))
	if err != nil {
		t.Fatalf("a login just before: %v", err)
	}
	if err := access.Check(authority.View, &p, access.Produce, "orders"); !errors.Is(err, access.ErrTopicDenied) {
		t.Errorf("that session afterwards: %v", err)
	}
}

func TestChangingWhatWasSignedVoidsAToken(t *testing.T) {
	authority, app, _ := shop(t)
	token := access.SignSAS("sb://h/orders", "app", app.Keys[0], expiry)
	rapid.Check(t, func(t *rapid.T) {
		field := rapid.SampledFrom([]string{"sr=", "se=", "orders", "skn="}).Draw(t, "field")
		changed := strings.Replace(token, field, field+rapid.StringMatching(`[0-9a-z/]{1,3}`).Draw(t, "insert"), 1)
		if got := scope(authority.LoginToken(changed, now)); got != refused {
			t.Fatalf("%s: %q", changed, got)
		}
	})
}

func TestTheZeroPrincipalMayDoNothing(t *testing.T) {
	authority, _, _ := shop(t)
	for op := range access.Operations {
		if err := access.Check(authority.View, &access.Principal{}, op, "orders"); !errors.Is(err, access.ErrDenied) {
			t.Errorf("operation %d: %v", op, err)
		}
	}
}

func FuzzToken(f *testing.F) {
	authority, _, _ := shop(f)
	f.Add(emulatorToken)
	f.Fuzz(func(t *testing.T, token string) {
		if got := scope(authority.LoginToken(token, now)); got != refused {
			t.Errorf("admitted to %q without a key", got)
		}
	})
}
