// Package issuer is an OpenID Connect issuer on loopback, for tests. It gives a token to anyone.
package issuer

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"caudal/internal/access/oidc"
)

// Claims add to a token's, or replace them. A nil value removes one.
type Claims = map[string]any

// Issuer serves discovery, its keys, and the client credentials grant at /token. There the client's id is
// the subject, and the query's "seconds" the lifetime.
type Issuer struct {
	*httptest.Server
	// Down makes it answer 503.
	Down atomic.Bool
	// Fetches counts the requests for its keys.
	Fetches atomic.Int32

	mu   sync.Mutex
	keys []jose.JSONWebKey // the last one signs
}

// Start serves plain HTTP until the test ends.
func Start(t testing.TB) *Issuer { return start(t, httptest.NewServer) }

// StartTLS serves HTTPS, with a certificate of its own.
func StartTLS(t testing.TB) *Issuer { return start(t, httptest.NewTLSServer) }

func start(t testing.TB, serve func(http.Handler) *httptest.Server) *Issuer {
	i := &Issuer{}
	i.Rotate()
	i.Server = serve(http.HandlerFunc(i.answer))
	t.Cleanup(i.Close)
	return i
}

// Trust is what --oidc-issuer makes of the issuer's URL and these options.
func (i *Issuer) Trust(options ...string) oidc.Issuer {
	return must(oidc.ParseIssuer(strings.Join(append([]string{i.URL}, options...), ",")))
}

// Rotate signs with a new key from now on. The old ones stay published.
func (i *Issuer) Rotate() {
	key := jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 1024)), KeyID: rand.Text(), Use: "sig"} // small, to be quick
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, key)
}

// Withdraw stops publishing the old keys.
func (i *Issuer) Withdraw() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// Token is for the audience "caudal" and good for an hour, unless more says otherwise.
func (i *Issuer) Token(subject string, more ...Claims) string {
	now := time.Now()
	claims := Claims{"iss": i.URL, "sub": subject, "aud": "caudal", "iat": now.Unix(), "exp": now.Add(time.Hour).Unix()}
	for _, m := range more {
		maps.Copy(claims, m)
	}
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	i.mu.Lock()
	defer i.mu.Unlock()
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: i.keys[len(i.keys)-1]}, nil))
	return must(jwt.Signed(signer).Claims(claims).Serialize())
}

func (i *Issuer) answer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var body any
	switch {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		body = Claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys", "token_endpoint": i.URL + "/token"}
	case r.URL.Path == "/keys":
		i.Fetches.Add(1)
		body = i.published()
	case r.URL.Path == "/token":
		client, _, _ := r.BasicAuth()
		seconds := must(strconv.ParseInt(cmp.Or(r.FormValue("seconds"), "3600"), 10, 32))
		claims := Claims{"exp": time.Now().Unix() + seconds}
		body = Claims{"access_token": i.Token(cmp.Or(client, r.FormValue("client_id")), claims), "token_type": "Bearer", "expires_in": seconds}
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has left
}

func (i *Issuer) published() (set jose.JSONWebKeySet) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, key := range i.keys {
		set.Keys = append(set.Keys, key.Public())
	}
	return set
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
