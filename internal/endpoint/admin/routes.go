package admin

import (
	_ "embed"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"caudal/internal/broker"
	"caudal/internal/endpoint/web"
)

// Prefix starts every path of the admin API.
const Prefix = "/api/v1"

//go:embed openapi.json
var openAPI json.RawMessage

// request is an HTTP request that has logged in.
type request struct {
	*http.Request
	// It has one of these, as its route says.
	session  *broker.Session
	operator *broker.Operator
}

// handler returns the body of a successful answer, or nil if it has none.
type handler func(*Server, request) (any, error)

// route is one operation, with what the OpenAPI document says of it.
type route struct {
	handle handler
	// operator says that only the operator may call it.
	operator bool
	summary  string
	// query describes its query parameters, by name.
	query map[string]string
	// takes and gives are values of the types of its bodies, or nil.
	takes, gives any
}

// methods are the operations of one path.
type methods map[string]route

const namespacePath, topicPath = "/namespaces/{namespace}", "/namespaces/{namespace}/topics/{topic}"

// routes are the admin API, by path below Prefix.
func routes() map[string]methods {
	const namespace, topic = namespacePath, topicPath
	all := map[string]methods{
		"/openapi.json":        {http.MethodGet: {handle: func(*Server, request) (any, error) { return openAPI, nil }}},
		"/node":                {http.MethodGet: {handle: (*Server).getNode}},
		"/session":             {http.MethodGet: {handle: (*Server).getSession}},
		namespace + "/topics":  {http.MethodGet: {handle: (*Server).listTopics}},
		topic:                  {http.MethodGet: {handle: (*Server).getTopic}},
		topic + "/replication": {http.MethodPut: {handle: (*Server).putReplication}},

		ClusterPath: {http.MethodGet: {handle: (*Server).getCluster, operator: true}},
		ClusterPath + "/nodes/{node}/decommission": {http.MethodPost: {handle: (*Server).decommission, operator: true}},
		ClusterPath + "/rebalance":                 {http.MethodPost: {handle: (*Server).rebalance, operator: true}},
		ClusterPath + "/recover":                   {http.MethodPost: {handle: (*Server).recoverCluster, operator: true}},
		ClusterPath + "/key/renew":                 {http.MethodPost: {handle: (*Server).renewOperatorKey, operator: true}},
	}
	all[topic+"/consumer-groups"] = methods{http.MethodGet: {handle: (*Server).listConsumerGroups}}
	all[topic+"/consumer-groups/{group}"] = methods{http.MethodPut: {handle: (*Server).putConsumerGroup}, http.MethodDelete: {handle: (*Server).deleteConsumerGroup}}
	for _, scope := range []string{namespace, topic} {
		all[scope+"/rules"] = methods{http.MethodGet: {handle: (*Server).listRules}}
		all[scope+"/rules/{rule}"] = methods{
			http.MethodGet: {handle: (*Server).getRule}, http.MethodPut: {handle: (*Server).putRule}, http.MethodDelete: {handle: (*Server).deleteRule},
		}
		all[scope+"/rules/{rule}/renew"] = methods{http.MethodPost: {handle: (*Server).renewKey}}
	}
	for _, area := range []map[string]methods{managementRoutes(), auditRoutes(), metricsRoutes(), captureRoutes(), schemaRoutes(), consoleRoutes()} {
		for path, byMethod := range area {
			maps.Copy(byMethod, all[path])
			all[path] = byMethod
		}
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
	services := http.NewServeMux()
	for pattern, handler := range s.options.Services {
		services.Handle(pattern, handler)
	}
	services.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { s.fail(w, r, web.ErrNoRoute) })
	mux.Handle("/", services)
	return mux
}

func (s *Server) call(w http.ResponseWriter, r *http.Request, byMethod methods) (any, error) {
	route, ok := byMethod[r.Method]
	if !ok {
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(byMethod)), ", "))
		return nil, web.ErrMethod
	}
	in, gate := request{Request: r}, s.options.Gate
	var err error
	switch namespace := r.PathValue("namespace"); {
	case route.operator:
		in.operator, err = gate.Operator(r)
	case namespace != "":
		in.session, err = gate.LoginTo(r, namespace)
	default:
		in.session, err = gate.Login(r)
	}
	if err != nil {
		return nil, err
	}
	return route.handle(s, in)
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
