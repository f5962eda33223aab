package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
)

var (
	errBody      = errors.New("bad request body")
	errTooLarge  = fmt.Errorf("the request body is larger than %d bytes", maxBody)
	errAnonymous = errors.New("anonymous request refused")
	errNamespace = errors.New("no access to this namespace")
	errNoRoute   = errors.New("no such path")
	errMethod    = errors.New("this path does not take that method")
)

// Failure is the body of every error.
type Failure struct {
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

var failures = []struct {
	status int
	code   string
	errs   []error
}{
	{http.StatusBadRequest, "invalid", []error{errBody, cluster.ErrInvalidRule, cluster.ErrInvalidReplicationFactor, cluster.ErrInvalidConsumerGroup}},
	{http.StatusUnauthorized, "unauthenticated", []error{access.ErrBadCredential}},
	{http.StatusForbidden, "forbidden", []error{access.ErrDenied, errAnonymous, errNamespace}},
	{http.StatusNotFound, "not_found", []error{errNoRoute, cluster.ErrUnknownTopic, cluster.ErrUnknownRule, cluster.ErrUnknownNode, cluster.ErrUnknownConsumerGroup}},
	{http.StatusMethodNotAllowed, "method_not_allowed", []error{errMethod}},
	{http.StatusConflict, "limit_reached", []error{cluster.ErrLimit}},
	{http.StatusConflict, "unsafe", []error{cluster.ErrNodeNeeded, cluster.ErrUnsafe}},
	{http.StatusRequestEntityTooLarge, "too_large", []error{errTooLarge}},
	{http.StatusServiceUnavailable, "unavailable", []error{
		replica.ErrNotLeader, replica.ErrClosed, storage.ErrDiskFull, storage.ErrFailed, context.Canceled,
		cluster.ErrRemoved, transport.ErrUnreachable, transport.ErrNoAnswer,
	}},
}

func classify(err error) (status int, code string) {
	for _, failure := range failures {
		for _, known := range failure.errs {
			if errors.Is(err, known) {
				return failure.status, failure.code
			}
		}
	}
	return http.StatusInternalServerError, "internal"
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	var failure Failure
	var status int
	status, failure.Error.Code = classify(err)
	failure.Error.Message = err.Error()
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "SharedAccessSignature")
	case http.StatusInternalServerError:
		s.options.Logger.Error("an admin request failed", "route", r.Pattern, "error", err)
	}
	reply(w, status, failure)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store") // some answers hold keys
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has left
}

// decode reads the request's body, which is one JSON object with no unknown field.
func (r request) decode(into any) error {
	data, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errBody, err)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !json.Valid(data) {
		return fmt.Errorf("%w: it is not JSON", errBody)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%w: %w", errBody, err)
	}
	return nil
}
