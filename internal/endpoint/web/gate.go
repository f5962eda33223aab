// Package web is what the endpoints on the HTTP ports share: how a request logs
// in, how its body is read, and which status an error gets.
package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"caudal/internal/broker"
)

var (
	errAnonymous = errors.New("anonymous request refused")
	errNamespace = errors.New("no access to this namespace")
)

// Routes are handlers by pattern. Each pattern names its method.
type Routes map[string]http.Handler

// Gate logs requests in.
type Gate struct {
	Broker *broker.Broker
	// Hosts are the names, in lower case, by which the node is known.
	Hosts []string
}

// Login admits a request by its credential, or without one where the broker allows.
func (g *Gate) Login(r *http.Request) (session *broker.Session, err error) {
	token := r.Header.Get("Authorization")
	if token == "" {
		session, err = g.Broker.Anonymous()
	} else {
		session, err = g.Broker.LoginToken(token)
	}
	if err != nil {
		return nil, err
	}
	// Any web page knows the emulator's key, so from a browser that is as good as none.
	if session.Unproven() && (token == "" || r.Header.Get("Origin") != "") {
		if err := g.Own(r); err != nil {
			return nil, err
		}
	}
	session.From(r.RemoteAddr)
	session.Begin()
	return session, nil
}

// Operator admits the cluster's operator.
func (g *Gate) Operator(r *http.Request) (*broker.Operator, error) {
	return g.Broker.LoginOperator(r.Header.Get("Authorization"))
}

// LoginTo admits a request to the namespace that its path names. The operator may enter any.
func (g *Gate) LoginTo(r *http.Request, namespace string) (*broker.Session, error) {
	session, err := g.Login(r)
	if err != nil {
		if operator, refusal := g.Operator(r); refusal == nil {
			return operator.In(namespace)
		}
		return nil, err
	}
	// Another's namespace and a missing one get the same answer.
	if session.Namespace() != namespace {
		return nil, fmt.Errorf("%w: the credential is for %q", errNamespace, session.Namespace())
	}
	return session, nil
}

// Own reports why a request may not be anonymous.
//
// A browser sends anonymous requests for any page that asks. So these must name
// one of the node's own hosts, which a page that has pointed its own name at
// this address cannot do, and may write only from the node's own origin.
func (g *Gate) Own(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if !slices.Contains(g.Hosts, strings.ToLower(host)) {
		return fmt.Errorf("%w: this node is not known as %q; advertise that name, or send a token", errAnonymous, host)
	}
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		return fmt.Errorf("%w: %w", errAnonymous, err)
	}
	return nil
}
