package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// The media types of the HTTP bridge.
const (
	BridgeControl = "application/vnd.kafka.v2+json"
	BridgeBinary  = "application/vnd.kafka.binary.v2+json"
)

// Call is an HTTP request to a node.
type Call struct {
	// Client may be nil.
	Client      *http.Client
	Method, URL string
	// ConnectionString, if set, is the credential.
	ConnectionString string
	// MediaType is that of the body or, without one, of the answer.
	MediaType, Body string
}

// StatusError is an answer that is no success.
type StatusError struct {
	Code int
	Body string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Code, e.Body) }

// Do returns the answer's body.
func (c Call) Do(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, c.Method, c.URL, strings.NewReader(c.Body))
	if err != nil {
		return nil, err
	}
	if c.Body != "" {
		request.Header.Set("Content-Type", c.MediaType)
	} else if c.MediaType != "" {
		request.Header.Set("Accept", c.MediaType)
	}
	if c.ConnectionString != "" {
		request.SetBasicAuth("$ConnectionString", c.ConnectionString)
	}
	answer, err := cmp.Or(c.Client, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(answer.Body)
	if err = errors.Join(err, answer.Body.Close()); err == nil && answer.StatusCode >= http.StatusMultipleChoices {
		err = &StatusError{answer.StatusCode, strings.TrimSpace(string(body))}
	}
	return body, err
}

// Decode is Do for an answer in JSON.
func (c Call) Decode(ctx context.Context, answer any) error {
	body, err := c.Do(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}
