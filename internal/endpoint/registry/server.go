// Package registry serves a namespace's schemas by two APIs: Confluent's below
// /registry, and Azure's below /$schemaGroups. It holds no state.
package registry

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"caudal/internal/endpoint/web"
	"caudal/internal/memory"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

// MaxBody leaves room for the largest schema with much of it escaped.
const MaxBody = 2*format.MaxText + 256<<10

// BodyCopies is how often a schema is in memory while it is registered: read, decoded, and stored.
const BodyCopies = 3

// Server has the handlers of both APIs.
type Server struct {
	Gate    *web.Gate
	Schemas *schema.Service
	Budget  *memory.Budget
	Logger  *slog.Logger
}

// Routes are its paths.
func (s *Server) Routes() web.Routes {
	routes := web.Routes{}
	for pattern, handle := range confluentRoutes {
		routes[pattern] = s.serve(replyConfluent(handle), failConfluent)
	}
	for pattern, handle := range azureRoutes {
		routes[pattern] = s.serve(withAPIVersion(handle), failAzure)
	}
	return routes
}

// request has logged in.
type request struct {
	*http.Request
	registry schema.Registry
}

type handler func(http.ResponseWriter, request) error

var errInternal = errors.New("the server failed; its log says why")

func (s *Server) serve(handle handler, fail func(w http.ResponseWriter, status int, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		lease := s.Budget.Lease()
		defer lease.Shrink(0)
		session, err := s.Gate.Login(r)
		if err == nil && r.ContentLength != 0 {
			err = web.LeaseBody(r.Context(), r, &lease, MaxBody, BodyCopies)
		}
		if err == nil {
			err = handle(w, request{r, s.Schemas.For(session)})
		}
		if err == nil {
			return
		}
		status, _ := web.Classify(w.Header(), err)
		if status == http.StatusInternalServerError {
			s.Logger.Error("a schema registry request failed", "route", r.Pattern, "error", err)
			err = errInternal
		}
		fail(w, status, err)
	}
}

func (r request) text() (string, error) {
	data, err := io.ReadAll(io.LimitReader(r.Body, format.MaxText+1))
	if err != nil {
		return "", fmt.Errorf("%w: %w", web.ErrBody, err)
	}
	if len(data) > format.MaxText {
		return "", fmt.Errorf("%w: the limit is %d bytes", web.ErrTooLarge, format.MaxText)
	}
	return string(data), nil
}

// replyText answers with a client's own text, which a browser must not take for a page.
func replyText(w http.ResponseWriter, contentType, text string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, text) // It fails only if the client has left.
}
