// Package connect serves Kafka Connect's REST API below /connect. It holds no state.
//
// The routes, statuses and messages follow ConnectorsResource and ConnectorPluginsResource in Apache Kafka.
package connect

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"caudal/internal/broker"
	"caudal/internal/endpoint/web"
	"caudal/internal/service/connect"
	"caudal/internal/service/connect/api"
)

const (
	// maxBody leaves room for the largest configuration with much of it escaped.
	maxBody = 4 * connect.MaxConfigBytes
	// patience is less than the server's time for an answer, so that a client hears why it has none.
	patience = 20 * time.Second
)

var (
	errInternal = errors.New("the server failed; its log says why")
	methods     = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
)

// Server has the API's handlers.
type Server struct {
	Gate    *web.Gate
	Service *connect.Service
	Version string
	Logger  *slog.Logger
}

// request has logged in.
type request struct {
	*http.Request
	*Server
	connectors connect.Connectors
	header     http.Header // of the answer
}

// A handler gives the status and, unless it is nil, the body.
type handler func(request) (status int, body any, err error)

// Routes are its paths.
func (s *Server) Routes() web.Routes {
	served, known := web.Routes{}, http.NewServeMux()
	for route, handle := range routes {
		method, path, _ := strings.Cut(route, " ")
		pattern := method + " " + api.Prefix + path
		served[pattern] = s.serve(handle)
		known.Handle(pattern, served[pattern])
	}
	for _, method := range methods {
		served[method+" "+api.Prefix+"/{path...}"] = s.serveOthers(known)
	}
	return served
}

// serveOthers takes a route with a slash at its end, as many guides have it, and gives Connect's errors for the rest.
func (s *Server) serveOthers(known *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
		if _, pattern := known.Handler(r); pattern != "" {
			known.ServeHTTP(w, r)
			return
		}
		s.serve(func(in request) (int, any, error) {
			err, probe := web.ErrNoRoute, *r
			for _, probe.Method = range methods {
				if _, pattern := known.Handler(&probe); pattern != "" {
					in.header.Add("Allow", probe.Method)
					err = web.ErrMethod
				}
			}
			return 0, nil, err
		})(w, r)
	}
}

func (s *Server) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		var status int
		var body any
		session, err := s.login(r)
		if err == nil {
			status, body, err = handle(request{r.WithContext(ctx), s, s.Service.For(session), w.Header()})
		}
		if err != nil {
			if status, _ = web.Classify(w.Header(), err); status == http.StatusInternalServerError {
				s.Logger.Error("a request for connectors failed", "route", r.Pattern, "error", err)
				err = errInternal
			}
			body = api.Error{Code: status, Message: err.Error()}
		}
		if body == nil {
			w.WriteHeader(status)
			return
		}
		web.Reply(w, status, "application/json", body)
	}
}

// login lets the operator, who has no namespace, name one.
func (s *Server) login(r *http.Request) (*broker.Session, error) {
	if namespace := r.URL.Query().Get("namespace"); namespace != "" {
		return s.Gate.LoginTo(r, namespace)
	}
	return s.Gate.Login(r)
}

func (r request) name() string { return r.PathValue("name") }

// decode reads the body of a change, for a client that may make one.
func (r request) decode(into any) error {
	if err := r.connectors.MayChange(); err != nil {
		return err
	}
	return web.Decode(r.Request, maxBody, into)
}
