package admin

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"caudal/internal/broker"
	"caudal/internal/endpoint/web"
)

// Prefix starts every path of the admin API.
const Prefix = "/api/v1"

// request is an HTTP request that has logged in.
type request struct {
	*http.Request
	answer *http.ResponseController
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
	// id is its operationId, where that is not the one that follows from its method and path.
	id      string
	summary string
	// query describes its query parameters, by name.
	query map[string]string
	// takes and gives are values of the types of its bodies, or nil.
	takes, gives any
	// bodyOptional says that a request may leave out what it takes.
	bodyOptional bool
}

// methods are the operations of one path.
type methods map[string]route

const namespacePath, topicPath = "/namespaces/{namespace}", "/namespaces/{namespace}/topics/{topic}"

// routes are the admin API, by path below Prefix.
func routes() map[string]methods {
	all := map[string]methods{}
	for _, area := range []map[string]methods{
		nodeRoutes(), clusterRoutes(), namespaceRoutes(), topicRoutes(), consumerGroupRoutes(), ruleRoutes(), grantRoutes(),
		auditRoutes(), metricsRoutes(), captureRoutes(), schemaRoutes(), consoleRoutes(), mirrorRoutes(), pairRoutes(), backupRoutes(),
	} {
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
	mux.Handle("GET /primary", probePrimary(s.options.Broker, s.options.Ready))
	for path, byMethod := range routes() {
		mux.HandleFunc(Prefix+path, func(w http.ResponseWriter, r *http.Request) {
			body, err := s.call(w, r, byMethod)
			switch write, isDownload := body.(download); {
			case err != nil:
				s.fail(w, r, err)
			case isDownload:
				write(w)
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
	arm := findARMPaths(s.options.Services)
	services.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if spelt := arm.respell(r); spelt != nil {
			services.ServeHTTP(w, spelt)
		} else {
			s.fail(w, r, web.ErrNoRoute)
		}
	})
	mux.Handle("/", services)
	return mux
}

func (s *Server) call(w http.ResponseWriter, r *http.Request, byMethod methods) (any, error) {
	route, ok := byMethod[r.Method]
	if !ok {
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(byMethod)), ", "))
		return nil, web.ErrMethod
	}
	in, gate := request{Request: r, answer: http.NewResponseController(w)}, s.options.Gate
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
