// Package oidc checks the access tokens of OpenID Connect issuers: signature, issuer,
// audience and times. It asks nothing of an issuer until a token needs its keys, and
// runs no goroutine between fetches. No error quotes a token.
package oidc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	// MaxToken is the length of the longest token. Entra ID's reach 12 KB with 200 groups.
	MaxToken = 15 << 10
	// clockSkew is how far an issuer's clock may be ahead.
	clockSkew = 5 * time.Minute
)

// ErrUnavailable marks a token that cannot be judged for now, since its issuer's keys
// cannot be had. Each such error is also context.DeadlineExceeded, so that clients try again.
var ErrUnavailable error = unavailable{}

type unavailable struct{}

func (unavailable) Error() string {
	return "the keys of the token's issuer cannot be fetched; the node's log says why"
}
func (unavailable) Unwrap() error { return context.DeadlineExceeded }

// Only those with a public key: a token that names HS256 or none is no issuer's.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Claims are what a good token says.
type Claims struct {
	Issuer  *Issuer
	Subject string
	Groups  []string
	Expires time.Time
	// ForCluster says that one of the Audiences is one of the issuer's. If not, the
	// caller must find its own name among them, or refuse the token.
	ForCluster bool
	Audiences  []string
}

// Operator reports whether the token is one of the cluster's operator.
func (c *Claims) Operator() bool {
	return c.ForCluster && (slices.Contains(c.Issuer.Operators, c.Subject) ||
		slices.ContainsFunc(c.Groups, func(group string) bool { return slices.Contains(c.Issuer.OperatorGroups, group) }))
}

// Verifier checks tokens. It is safe for concurrent use.
type Verifier struct {
	rings    []*keyring
	cancel   context.CancelFunc
	fetching sync.WaitGroup
}

// NewVerifier takes issuers that CheckIssuers has passed. warn hears of the first of each run of failed fetches.
func NewVerifier(issuers []Issuer, warn func(issuer string, err error)) *Verifier {
	ctx, cancel := context.WithCancel(context.Background())
	v := &Verifier{cancel: cancel}
	for _, issuer := range issuers {
		v.rings = append(v.rings, &keyring{Issuer: issuer, ctx: ctx, fetching: &v.fetching, warn: warn})
	}
	return v
}

// Close ends the fetches. Call it once no Verify runs.
func (v *Verifier) Close() {
	v.cancel()
	v.fetching.Wait()
}

// Verify fails with ErrUnavailable, or with why the token is no good. It may wait for
// the issuer, at most fetchPause and fetchTimeout.
func (v *Verifier) Verify(text string) (*Claims, error) {
	if len(v.rings) == 0 {
		return nil, errors.New("this node takes no OAuth tokens, since it has no oidc-issuer")
	}
	if len(text) > MaxToken {
		return nil, fmt.Errorf("the token is longer than %d bytes", MaxToken)
	}
	var standard jwt.Claims
	token, err := jwt.ParseSigned(text, algorithms)
	if err != nil || token.UnsafeClaimsWithoutVerification(&standard) != nil {
		return nil, errors.New("the token is neither a shared access signature nor a JWT that a private key has signed")
	}
	i := slices.IndexFunc(v.rings, func(r *keyring) bool { return r.URL == standard.Issuer })
	if i < 0 {
		return nil, fmt.Errorf("this node does not trust the issuer %.200q", standard.Issuer)
	}
	var all map[string]any
	if err := v.rings[i].verify(token.Headers[0].KeyID, func(key any) bool { return token.Claims(key, &all) == nil }); err != nil {
		return nil, err
	}
	return v.rings[i].read(&standard, all, time.Now())
}

func (i *Issuer) read(standard *jwt.Claims, all map[string]any, now time.Time) (*Claims, error) {
	c := &Claims{Issuer: i, Audiences: standard.Audience, Expires: standard.Expiry.Time()}
	// Entra ID ends an audience with a slash or not, as the client's scope happens to.
	c.ForCluster = slices.ContainsFunc(i.Audiences, func(own string) bool {
		return slices.ContainsFunc(c.Audiences, func(given string) bool { return strings.TrimSuffix(given, "/") == strings.TrimSuffix(own, "/") })
	})
	subjectClaim := i.SubjectClaim
	if subjectClaim == "" {
		// Entra ID's sub differs for each application. Its role assignments name the oid.
		if subjectClaim = "sub"; all["oid"] != nil && all["tid"] != nil {
			subjectClaim = "oid"
		}
	}
	c.Subject, _ = claim(all, subjectClaim).(string)
	switch groups := claim(all, i.GroupsClaim).(type) {
	case string:
		c.Groups = []string{groups}
	case []any:
		for _, group := range groups {
			if name, ok := group.(string); ok {
				c.Groups = append(c.Groups, name)
			}
		}
	}
	switch {
	case standard.Expiry == nil:
		return nil, errors.New("the token has no exp")
	case !now.Before(c.Expires):
		return nil, fmt.Errorf("the token expired at %s", c.Expires.UTC().Format(time.RFC3339))
	case standard.NotBefore.Time().After(now.Add(clockSkew)):
		return nil, fmt.Errorf("the token is not valid before %s", standard.NotBefore.Time().UTC().Format(time.RFC3339))
	case c.Subject == "":
		return nil, fmt.Errorf("the token has no %s", subjectClaim)
	}
	return c, nil
}

// claim follows dots into objects. A claim's own name may have dots too, as kubernetes.io does.
func claim(claims map[string]any, path string) any {
	if value, ok := claims[path]; ok {
		return value
	}
	for at, letter := range path {
		if inner, ok := claims[path[:at]].(map[string]any); ok && letter == '.' {
			return claim(inner, path[at+1:])
		}
	}
	return nil
}
