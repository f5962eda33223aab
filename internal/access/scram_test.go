package access_test

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/storage/vfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The user of RFC 7677's example has this salt, and the password "pencil".
var (
	salt   = must(base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ=="))
	pencil = must(pbkdf2.Key(sha256.New, "pencil", salt, 4096, sha256.Size))
	eraser = make([]byte, sha256.Size)
)

type directory struct {
	*clustertest.Node
	t *testing.T
}

func openDirectory(t *testing.T, users ...string) directory {
	d := directory{clustertest.Open(t, vfs.NewMem()), t}
	for _, user := range users {
		d.put(user, access.Password{Mechanism: cluster.ScramSHA256, Salt: salt, Salted: pencil, Iterations: 4096})
	}
	return d
}

func (d directory) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d directory) put(user string, p access.Password) {
	d.check(d.AlterCredentials(d.t.Context(), []cluster.Credential{must(p.Credential(cluster.DefaultNamespace, user))}, nil))
}

func (d directory) authority() access.Authority { return access.Authority{View: d.View()} }

func (d directory) begin(user string) *access.Scram {
	return must(d.authority().BeginScram(cluster.ScramSHA256, "n,,n="+user+",r=mine"))
}

// finish is a client's second step. It puts beforeNonce in front of the nonce that it was sent.
func (d directory) finish(s *access.Scram, user string, salted []byte, beforeNonce string) (access.Principal, error) {
	mac := func(key []byte, text string) []byte {
		h := hmac.New(sha256.New, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	final := "c=biws,r=" + beforeNonce + strings.Split(s.Challenge, ",")[0][2:]
	signed := "n=" + user + ",r=mine," + s.Challenge + "," + final
	proof := mac(salted, "Client Key")
	stored := sha256.Sum256(proof)
	subtle.XORBytes(proof, proof, mac(stored[:], signed))
	p, verifier, err := d.authority().FinishScram(s, final+",p="+base64.StdEncoding.EncodeToString(proof))
	if err == nil && verifier != "v="+base64.StdEncoding.EncodeToString(mac(mac(salted, "Server Key"), signed)) {
		d.t.Errorf("the server's proof %q is wrong", verifier)
	}
	return p, err
}

func (d directory) login(user string) access.Principal {
	return must(d.finish(d.begin(user), user, pencil, ""))
}

func TestScramLogins(t *testing.T) {
	d := openDirectory(t, "ada", "a=b,c")
	refusals := map[string]bool{}
	for _, c := range []struct {
		user        string
		salted      []byte
		beforeNonce string
		want        string
	}{
		{"ada", pencil, "", "User:ada"}, {"default/ada", pencil, "", "User:ada"}, {"a=3Db=2Cc", pencil, "", "User:a=b,c"},
		{"ada", pencil, "mine", "User:ada"}, // as librdkafka did
		{"ada", eraser, "", ""}, {"ada", eraser, "mine", ""}, {"ada", pencil, "other", ""},
		{"bob", pencil, "", ""}, {"bob", eraser, "mine", ""}, {"other/ada", pencil, "", ""}, {"/operator", pencil, "", ""},
	} {
		p, err := d.finish(d.begin(c.user), c.user, c.salted, c.beforeNonce)
		if p.Subject() != c.want || errors.Is(err, access.ErrBadCredential) != (c.want == "") {
			t.Errorf("%s: %q, %v", c.user, p.Subject(), err)
		} else if err != nil {
			refusals[err.Error()] = true
		}
	}
	if len(refusals) != 1 {
		t.Errorf("the refusals can be told apart: %v", refusals)
	}
	for _, first := range []string{"", "\x00ada\x00pencil", "n,a=bob,n=ada,r=mine", "p=tls-unique,,n=ada,r=mine", "n,,n=pencil=,r=mine"} {
		if _, err := d.authority().BeginScram(cluster.ScramSHA256, first); !errors.Is(err, access.ErrBadCredential) || strings.Contains(err.Error(), "pencil") {
			t.Errorf("%q: %v", first, err)
		}
	}

	begun := d.begin("ada")
	d.put("ada", access.Password{Mechanism: cluster.ScramSHA256, Salt: salt, Salted: eraser, Iterations: 4096})
	if _, err := d.finish(begun, "ada", pencil, ""); err == nil {
		t.Error("a login that began before a new password ends with the old one")
	}
}

func TestAStrangersChallengeLooksLikeAUsers(t *testing.T) {
	d := openDirectory(t)
	shown := func(user string) string {
		fields := strings.Split(d.begin(user).Challenge, ",")
		return fmt.Sprintf("%s %s", must(base64.StdEncoding.DecodeString(fields[1][2:])), fields[2])
	}
	for _, c := range []struct {
		salt       string
		iterations int32
		looks      string
	}{
		{"1h8x0k3zq7m2c9v4b6n5l0p8wd", 8192, `^[0-9a-z]{22,26} i=8192$`},
		{strings.Repeat("\xff", 64), 5000, `(?s)^.{30,64} i=5000$`},
	} {
		d.put("ada", access.Password{Mechanism: cluster.ScramSHA256, Salt: []byte(c.salt), Salted: pencil, Iterations: c.iterations})
		bob := shown("bob")
		if !regexp.MustCompile(c.looks).MatchString(bob) || bob != shown("bob") || bob != shown("default/bob") || bob == shown("eve") {
			t.Errorf("a stranger is shown %q", bob)
		}
	}
}
