package oidc

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"caudal/internal/textfile"
)

const (
	// keysFreshFor is how long a key that its issuer has withdrawn may still be believed.
	keysFreshFor = 5 * time.Minute
	// keysKeptFor replaces that while the issuer does not answer.
	keysKeptFor = 24 * time.Hour
	// fetchPause separates fetches, however many unknown keys clients name.
	fetchPause = time.Second
	// fetchTimeout leaves a Kafka client time to finish its login.
	fetchTimeout = 5 * time.Second

	maxDocument  = 1 << 20
	maxRedirects = 5
)

var errSignature = errors.New("none of the issuer's keys has signed the token")

// keyring holds one issuer's keys.
type keyring struct {
	Issuer
	ctx      context.Context
	fetching *sync.WaitGroup
	warn     func(issuer string, err error)

	mu      sync.Mutex
	keys    []jose.JSONWebKey
	fetched time.Time     // when keys were
	tried   time.Time     // when the last fetch ended
	failing bool          // that one failed
	next    chan struct{} // closed when the fetch that is under way ends
}

// verify looks for a key that signed accepts, among those with the id if there is one.
func (r *keyring) verify(id string, signed func(key any) bool) error {
	accepts := func(keys []jose.JSONWebKey) bool {
		return slices.ContainsFunc(keys, func(k jose.JSONWebKey) bool { return (id == "" || k.KeyID == id) && signed(k.Key) })
	}
	keys, age, failing := r.held()
	// While the issuer is down, a client with a known key does not wait for it.
	if usable := age < keysFreshFor || failing; usable && accepts(keys) {
		if age >= keysFreshFor {
			r.refresh()
		}
		return nil
	}
	<-r.refresh()
	switch keys, _, failing = r.held(); {
	case accepts(keys):
		return nil
	case failing:
		return ErrUnavailable
	}
	return errSignature
}

func (r *keyring) held() (keys []jose.JSONWebKey, age time.Duration, failing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if age = time.Since(r.fetched); age < keysKeptFor {
		keys = r.keys
	}
	return keys, age, r.failing
}

// refresh starts a fetch that callers share, unless one is under way. It waits out the pause
// instead of refusing, since clients give up at a refusal, and the key may be just seconds old.
func (r *keyring) refresh() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next != nil {
		return r.next
	}
	done, pause := make(chan struct{}), time.Until(r.tried.Add(fetchPause))
	r.next = done
	r.fetching.Go(func() {
		defer close(done)
		select {
		case <-time.After(pause):
		case <-r.ctx.Done():
		}
		keys, err := r.fetch()
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil {
			r.keys, r.fetched = keys, time.Now()
		} else if !r.failing && r.ctx.Err() == nil {
			r.warn(r.Name, err)
		}
		r.tried, r.failing, r.next = time.Now(), err != nil, nil
	})
	return done
}

func (r *keyring) fetch() (keys []jose.JSONWebKey, err error) {
	ctx, cancel := context.WithTimeout(r.ctx, fetchTimeout)
	defer cancel()
	address := r.firstURL()
	if r.KeysURL == "" {
		var discovered struct {
			Issuer  string `json:"issuer"`
			KeysURL string `json:"jwks_uri"`
		}
		if err := r.get(ctx, address, &discovered); err != nil {
			return nil, err
		}
		if discovered.Issuer != r.URL { // OpenID Connect Discovery, 4.3
			return nil, fmt.Errorf("%s describes the issuer %.200q, not %q", address, discovered.Issuer, r.URL)
		}
		address = discovered.KeysURL
	}
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := r.get(ctx, address, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s is not a set of keys", address)
	}
	for _, text := range set.Keys {
		// A key of an unknown kind must not spoil the others (RFC 7517, 5).
		var key jose.JSONWebKey
		if json.Unmarshal(text, &key) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (r *keyring) get(ctx context.Context, address string, into any) error {
	if err := r.checkSource(address); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if r.TokenFile != "" {
		token, err := textfile.Read(r.TokenFile) // each time, since Kubernetes replaces it
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: r.Roots}, DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			if len(before) > maxRedirects {
				return errors.New("too many redirects")
			}
			return r.checkSource(next.URL.String())
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(into); err != nil {
		return fmt.Errorf("read %s, of at most %d bytes: %w", address, maxDocument, err)
	}
	return nil
}
