package admin

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"caudal/internal/broker"
)

// Prefix starts every path of the admin API.
const Prefix = "/api/v1"

//go:embed openapi.json
var openAPI json.RawMessage

// request is an HTTP request that has logged in.
type request struct {
	*http.Request
	// A request below ClusterPath has an operator, and any other a session.
	session  *broker.Session
	operator *broker.Operator
}

// handler returns the body of a successful answer, or nil if it has none.
type handler func(*Server, request) (any, error)

// methods are the handlers of one path.
type methods map[string]handler

// routes are the admin API, by path below Prefix.
func routes() map[string]methods {
	const namespace, topic = "/namespaces/{namespace}", "/namespaces/{namespace}/topics/{topic}"
	all := map[string]methods{
		"/openapi.json":        {http.MethodGet: func(*Server, request) (any, error) { return openAPI, nil }},
		"/node":                {http.MethodGet: (*Server).getNode},
		"/session":             {http.MethodGet: (*Server).getSession},
		namespace + "/topics":  {http.MethodGet: (*Server).listTopics},
		topic:                  {http.MethodGet: (*Server).getTopic},
		topic + "/replication": {http.MethodPut: (*Server).putReplication},

		ClusterPath: {http.MethodGet: (*Server).getCluster},
		ClusterPath + "/nodes/{node}/decommission": {http.MethodPost: (*Server).decommission},
		ClusterPath + "/rebalance":                 {http.MethodPost: (*Server).rebalance},
		ClusterPath + "/recover":                   {http.MethodPost: (*Server).recoverCluster},
		ClusterPath + "/key/renew":                 {http.MethodPost: (*Server).renewOperatorKey},
	}
	all[topic+"/consumer-groups"] = methods{http.MethodGet: (*Server).listConsumerGroups}
	all[topic+"/consumer-groups/{group}"] = methods{http.MethodPut: (*Server).putConsumerGroup, http.MethodDelete: (*Server).deleteConsumerGroup}
	for _, scope := range []string{namespace, topic} {
		all[scope+"/rules"] = methods{http.MethodGet: (*Server).listRules}
		all[scope+"/rules/{rule}"] = methods{
			http.MethodGet: (*Server).getRule, http.MethodPut: (*Server).putRule, http.MethodDelete: (*Server).deleteRule,
		}
		all[scope+"/rules/{rule}/renew"] = methods{http.MethodPost: (*Server).renewKey}
	}
	return all
}

func (s *Server) newProbeMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /health", probe(s.options.Health))
	mux.Handle("GET /ready", probe(s.options.Ready))
	return mux
}

func (s *Server) newMux() *http.ServeMux {
	mux := s.newProbeMux()
	for path, byMethod := range routes() {
		mux.HandleFunc(Prefix+path, func(w http.ResponseWriter, r *http.Request) {
			body, err := s.call(w, r, byMethod)
			switch {
			case err != nil:
				s.fail(w, r, err)
			case body == nil:
				w.WriteHeader(http.StatusNoContent)
			default:
				reply(w, http.StatusOK, body)
			}
		})
	}
	for pattern, handler := range s.options.Routes {
		mux.Handle(pattern, handler)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { s.fail(w, r, errNoRoute) })
	return mux
}

func (s *Server) call(w http.ResponseWriter, r *http.Request, byMethod methods) (any, error) {
	in := request{Request: r}
	var err error
	if strings.HasPrefix(r.Pattern, Prefix+ClusterPath) {
		in.operator, err = s.options.Broker.LoginOperator(r.Header.Get("Authorization"))
	} else {
		in.session, err = s.login(r)
	}
	if err != nil {
		return nil, err
	}
	if in.session != nil {
		in.session.Begin()
	}
	handle, ok := byMethod[r.Method]
	if !ok {
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(byMethod)), ", "))
		return nil, errMethod
	}
	// Another's namespace and a missing one get the same answer.
	if name := r.PathValue("namespace"); name != "" && name != in.session.Namespace() {
		return nil, fmt.Errorf("%w: the credential is for %q", errNamespace, in.session.Namespace())
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	return handle(s, in)
}

// probe tells strangers only whether the node works. The reason, which may
// name its files, is in the log and at /api/v1/node.
func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if check() != nil {
			reply(w, http.StatusServiceUnavailable, map[string]string{"status": "unavailable"})
			return
		}
		reply(w, http.StatusOK, map[string]string{"status": "ok"})
	}
}
