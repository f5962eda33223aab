package admin

import "net/http"

func nodeRoutes() map[string]methods {
	return map[string]methods{
		"/openapi.json": {http.MethodGet: {handle: (*Server).getOpenAPI, id: "getOpenAPI", summary: "This document", gives: object{}}},
		"/node":         {http.MethodGet: {handle: (*Server).getNode, summary: "The node that answers, and its listeners", gives: Node{}}},
		"/session":      {http.MethodGet: {handle: (*Server).getSession, summary: "The namespace of the request's credential", gives: Session{}}},
	}
}

// Node describes the node that answers.
type Node struct {
	ID        int32      `json:"node_id"`
	ClusterID string     `json:"cluster_id"`
	Version   string     `json:"version"`
	Dev       bool       `json:"dev"`
	Listeners []Listener `json:"listeners"`
	// Problem is why the node is not ready.
	Problem string `json:"problem,omitempty"`
}

// Listener is one of a node's ports.
type Listener struct {
	Name       string `json:"name"`
	Protocol   string `json:"protocol"`
	TLS        bool   `json:"tls"`
	Advertised string `json:"advertised"`
}

// Session tells a client what its credential is for.
type Session struct {
	Namespace string `json:"namespace"`
}

func (s *Server) getNode(request) (any, error) { return s.node(), nil }

func (s *Server) node() Node {
	node := s.options.Node
	if err := s.options.Ready(); err != nil {
		node.Problem = err.Error()
	}
	return node
}

func (s *Server) getSession(r request) (any, error) { return Session{r.session.Namespace()}, nil }
