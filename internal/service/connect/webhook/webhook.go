// Package webhook is the connector that sends records to an HTTP endpoint.
//
// A task has one request in flight, so each partition's records arrive in order, at least once.
package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
)

// The forms of a request's body.
const (
	array  = "array"
	lines  = "lines"
	single = "single"
)

// Sink is the HTTP sink.
var Sink = &plugin.Plugin{
	Class:    "HttpSink",
	Parallel: true,
	Settings: []plugin.Setting{
		{Name: "url", Required: true, Destination: true, Check: func(text string) error { _, err := parseURL(text); return err },
			Doc: "Where requests go. The operator must have allowed its host."},
		{Name: "url.secret", Type: plugin.Password, Destination: true,
			Doc: "What is added to the end of the URL, for an endpoint whose path or query holds its key."},
		{Name: "method", Default: http.MethodPost, Choices: []string{http.MethodPost, http.MethodPut, http.MethodPatch}, Doc: "The requests' method."},
		{Name: "format", Default: array, Choices: []string{array, lines, single},
			Doc: "A request's body: a JSON array of records, one record on each line, or a single record."},
		render.Envelope,
		{Name: "headers.*", Doc: "A header of every request, such as headers.X-Source."},
		{Name: "secret.headers.*", Type: plugin.Password, Doc: "A header that is never shown back, such as secret.headers.Authorization."},
		{Name: "batch.max.bytes", Type: plugin.Int, Default: "1048576", Min: 1, Max: 64 << 20, Doc: "The most in one request. A larger record is sent alone."},
		{Name: "timeout.ms", Type: plugin.Int, Default: "30000", Min: 1, Max: 600_000, Doc: "How long a request may take before it is tried again."},
		{Name: "tls.ca", Destination: true, Check: func(text string) error { _, err := parseAuthorities(text); return err },
			Doc: "Certificates in PEM that are trusted in place of the system's."},
	},
	Check:   func(env plugin.Env) error { _, err := newEndpoint(env); return err },
	NewSink: newSink,
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("want a URL that begins with http:// or https://")
	case u.User != nil:
		return nil, errors.New("it has a user or a password, which would be shown; use secret.headers.Authorization")
	}
	return u, nil
}

func parseAuthorities(text string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, errors.New("it holds no PEM certificate")
	}
	return pool, nil
}

// endpoint is where and how requests are sent.
type endpoint struct {
	method, url string
	host        string // names it in errors, since the rest of a URL may be secret
	header      http.Header
	timeout     time.Duration
	hide        *strings.Replacer
	// transport follows no redirect, which would take the secrets elsewhere, and uses no proxy.
	transport *http.Transport
}

func newEndpoint(env plugin.Env) (*endpoint, error) {
	c, scope := env.Config, env.Reach.For(env.Namespace)
	u, err := parseURL(c["url"])
	if err != nil {
		return nil, plugin.Invalid("url", "%v", err)
	}
	e := &endpoint{method: c["method"], url: c["url"] + c["url.secret"], timeout: c.Millis("timeout.ms"), header: http.Header{}, hide: env.Hide}
	e.host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	var problems []error
	if err := scope.CheckHost(e.host); err != nil {
		problems = append(problems, plugin.Invalid("url", "%v", err))
	}
	if whole, err := parseURL(e.url); err != nil || whole.Host != u.Host {
		problems = append(problems, plugin.Invalid("url.secret", "it must continue the path or the query of url"))
	}
	problems = append(problems, e.addHeaders(c, "headers."), e.addHeaders(c, "secret.headers."))
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if c["tls.ca"] != "" {
		if secure.RootCAs, err = parseAuthorities(c["tls.ca"]); err != nil || u.Scheme != "https" {
			problems = append(problems, plugin.Invalid("tls.ca", "it takes PEM certificates, and a URL with https"))
		}
	}
	e.transport = &http.Transport{
		DialContext: scope.DialContext, TLSClientConfig: secure, ForceAttemptHTTP2: true,
		IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 64 << 10, DisableCompression: true,
	}
	return e, errors.Join(problems...)
}

var (
	transportHeaders  = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Te", "Trailer", "Keep-Alive"}
	credentialHeaders = []string{"Authorization", "Proxy-Authorization", "Cookie"}
)

func (e *endpoint) addHeaders(c plugin.Config, prefix string) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(c.Under(prefix))) {
		canonical, value := http.CanonicalHeaderKey(name), strings.TrimSpace(c[prefix+name])
		var fault string
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			fault = "that is not a header's name"
		case !httpguts.ValidHeaderFieldValue(value):
			fault = "a header cannot hold line breaks or control characters"
		case slices.Contains(transportHeaders, canonical):
			fault = "the connector sets this header itself"
		case prefix == "headers." && slices.Contains(credentialHeaders, canonical):
			fault = "it would be shown; name it secret.headers." + name
		case e.header[canonical] != nil:
			fault = "this header is set twice"
		default:
			e.header.Set(canonical, value)
			continue
		}
		problems = append(problems, plugin.Invalid(prefix+name, "%s", fault))
	}
	return errors.Join(problems...)
}

func newSink(_ context.Context, env plugin.Env) (plugin.Sink, error) {
	e, err := newEndpoint(env)
	if err != nil {
		return nil, err
	}
	c := env.Config
	return &sink{endpoint: e, format: c["format"], whole: c.Bool(render.Envelope.Name), maxBytes: c.Int("batch.max.bytes")}, nil
}
