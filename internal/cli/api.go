package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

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

// callIn is call for a path below a topic or, if that is empty, below the credential's namespace.
func (c *client) callIn(ctx context.Context, topic, method, path string, body, into any) error {
	var session admin.Session
	if err := c.get(ctx, "/session", &session); err != nil {
		return err
	}
	if topic != "" {
		path = "/topics/" + url.PathEscape(topic) + path
	}
	return c.call(ctx, method, "/namespaces/"+url.PathEscape(session.Namespace)+path, body, into)
}

// get decodes an answer of the admin API.
func (c *client) get(ctx context.Context, path string, into any) error {
	return c.call(ctx, http.MethodGet, path, nil, into)
}

// call sends body to the admin API and decodes the answer. Either may be nil.
func (c *client) call(ctx context.Context, method, path string, body, into any) error {
	target := c.server.http
	if target.address == "" {
		return errors.New("the server has no HTTP port open")
	}
	scheme := "https://"
	if target.tls == nil {
		scheme = "http://"
	}
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, scheme+target.address+admin.Prefix+path, &encoded)
	if err != nil {
		return err
	}
	// Long enough for two clocks that disagree.
	req.Header.Set("Authorization", c.server.credential.Token(time.Now().Add(time.Hour)))
	resp, err := (&http.Transport{TLSClientConfig: target.tls, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return explainConnect(target.address, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= http.StatusMultipleChoices {
		var failure admin.Failure
		_ = json.NewDecoder(resp.Body).Decode(&failure) // the status says enough without it
		return fmt.Errorf("%s answered %s %s", target.address, resp.Status, failure.Error.Message)
	}
	if into == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(into)
}
