package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

// runAPI is run for a command that needs only the admin API.
func (r *remote) runAPI(do func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := r.locate(cmd)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), r.timeout)
		defer cancel()
		return do(ctx, cmd, &client{remote: r, server: s}, args)
	}
}

// promoted returns a client with the operator's key if that is at hand, and otherwise c.
func (c *client) promoted() *client {
	if c.server.operator == nil {
		return c
	}
	promoted := *c
	promoted.server.credential = *c.server.operator
	return &promoted
}

// enter returns a credential for c.namespace: the client's own if it is for that one, or for the operator its root key.
func (c *client) enter(ctx context.Context) (access.ConnectionString, error) {
	credential := c.server.credential
	if c.server.operator == nil {
		own, err := c.ownNamespace(ctx)
		if err == nil && own != c.namespace {
			err = fmt.Errorf("the connection string is for the namespace %q", own)
		}
		return credential, err
	}
	var root admin.Rule
	if err := c.callIn(ctx, "", http.MethodGet, "/rules/"+cluster.RootRule, nil, &root); err != nil {
		return credential, err
	}
	credential, err := access.ParseConnectionString(root.Primary.ConnectionString)
	if root.Primary.AliasConnectionString != "" { // The other side of its pair has the same key, and may be in this cluster.
		credential.Host = (&cluster.Namespace{Name: c.namespace}).LocalHost()
	}
	return credential, err
}

// ownNamespace is that of the client's credential. The operator's has none, and stands for the default one.
func (c *client) ownNamespace(ctx context.Context) (string, error) {
	if c.server.operator != nil {
		return cluster.DefaultNamespace, nil
	}
	var session admin.Session
	err := c.get(ctx, "/session", &session)
	return session.Namespace, err
}

// callIn is call for a path below a topic or, if that is empty, below the namespace.
func (c *client) callIn(ctx context.Context, topic, method, path string, body, into any) (err error) {
	namespace := c.namespace
	if namespace != "" {
		c = c.promoted() // which also works where keys are off
	} else if namespace, err = c.ownNamespace(ctx); err != nil {
		return err
	}
	return c.call(ctx, method, adminPath(namespace, topic)+path, body, into)
}

// adminPath leads to a topic or, if that is empty, to the namespace.
func adminPath(namespace, topic string) string {
	path := "/namespaces/" + url.PathEscape(namespace)
	if topic != "" {
		path += "/topics/" + url.PathEscape(topic)
	}
	return path
}

// get decodes an answer of the admin API.
func (c *client) get(ctx context.Context, path string, into any) error {
	return c.call(ctx, http.MethodGet, path, nil, into)
}

// call sends body to the admin API and decodes the answer. Either may be nil.
func (c *client) call(ctx context.Context, method, path string, body, into any) error {
	return c.request(ctx, method, admin.Prefix+path, body, into)
}

// httpRefusal is a server's answer that is no success.
type httpRefusal struct {
	status int
	text   string
}

func (r httpRefusal) Error() string { return r.text }

func isNotFound(err error) bool {
	refused, ok := errors.AsType[httpRefusal](err)
	return ok && refused.status == http.StatusNotFound
}

// request is call for any path on the HTTP port.
func (c *client) request(ctx context.Context, method, path string, body, into any) error {
	resp, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if into == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(into)
}

// send returns an answer that is a success. The caller closes its body.
func (c *client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	target := c.server.http
	if target.address == "" {
		return nil, errors.New("the server has no HTTP port open")
	}
	scheme := "https://"
	if target.tls == nil {
		scheme = "http://"
	}
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, scheme+target.address+path, &encoded)
	if err != nil {
		return nil, err
	}
	// Long enough for two clocks that disagree.
	req.Header.Set("Authorization", c.server.credential.Token(time.Now().Add(time.Hour)))
	resp, err := (&http.Transport{TLSClientConfig: target.tls, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return nil, explainConnect(target.address, err)
	}
	if c.trace != nil {
		_, _ = fmt.Fprintln(c.trace, "caudal:", method, req.URL, resp.StatusCode) // It is only a remark.
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = resp.Body.Close() }()
		var failure struct {
			admin.Failure
			Message string // Connect's
		}
		_ = json.NewDecoder(resp.Body).Decode(&failure) // the status says enough without it
		return nil, httpRefusal{resp.StatusCode, fmt.Sprintf("%s answered %s: %s", target.address, resp.Status, cmp.Or(failure.Error.Message, failure.Message))}
	}
	return resp, nil
}
