// Package web is what the endpoints on the HTTP ports share: how a request logs
// in, how its body is read, and which status an error gets.
package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"caudal/internal/access"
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

type onLoginKey struct{}

// OnLogin returns a context whose requests call admitted whenever a Gate has let one in.
func OnLogin(ctx context.Context, admitted func()) context.Context {
	return context.WithValue(ctx, onLoginKey{}, admitted)
}

func (g *Gate) door(r *http.Request) broker.Door {
	return g.Broker.Door(r.RemoteAddr, r.TLS).Naming(r.Host)
}

// credential reads the Authorization header. An SDK that knows only bearer tokens can send a SAS token as one.
func credential(r *http.Request) access.Credential {
	if user, password, ok := r.BasicAuth(); ok && user != "" {
		return access.Credential{User: user, Password: password}
	}
	header := r.Header.Get("Authorization")
	if scheme, token, ok := strings.Cut(header, " "); ok && strings.EqualFold(scheme, "Bearer") {
		return access.Credential{Token: token}
	}
	return access.Credential{Token: header}
}

// Login admits a request by its credential or its client's certificate, or without either where the broker allows.
func (g *Gate) Login(r *http.Request) (*broker.Session, error) {
	session, err := g.door(r).Login(credential(r))
	if err == nil {
		err = g.vet(r, session)
	}
	if err != nil {
		return nil, err
	}
	return session, nil
}

// LoginFor is Login for one entity of Event Hubs, and no other use. Its refusals are Azure's: all are 401.
func (g *Gate) LoginFor(r *http.Request, entity access.Entity) (*broker.Session, error) {
	session, err := g.door(r).For(entity).Login(credential(r))
	if err != nil {
		return nil, err
	}
	if err := g.vet(r, session); err != nil {
		return nil, fmt.Errorf("%w: %w", access.ErrBadCredential, err)
	}
	return session, nil
}

// Operator admits the cluster's operator.
func (g *Gate) Operator(r *http.Request) (*broker.Operator, error) {
	operator, err := g.door(r).Operator(credential(r))
	if err == nil {
		err = g.vet(r, nil)
	}
	if err != nil {
		return nil, err
	}
	return operator, nil
}

// Either admits a client of a namespace or the operator, and returns nil for the other.
func (g *Gate) Either(r *http.Request) (*broker.Session, *broker.Operator, error) {
	return g.either(r, g.door(r))
}

func (g *Gate) either(r *http.Request, door broker.Door) (*broker.Session, *broker.Operator, error) {
	session, operator, err := door.Either(credential(r))
	if err == nil {
		err = g.vet(r, session)
	}
	if err != nil {
		return nil, nil, err
	}
	return session, operator, nil
}

// LoginTo admits a request to the namespace that its path names. The operator may enter any.
func (g *Gate) LoginTo(r *http.Request, namespace string) (*broker.Session, error) {
	session, operator, err := g.either(r, g.door(r).Else(namespace))
	switch {
	case err != nil:
		return nil, err
	case operator != nil:
		return operator.In(namespace)
	case !strings.EqualFold(session.Namespace(), namespace):
		// Another's namespace and a missing one get the same answer.
		return nil, session.Refuse(fmt.Errorf("%w: the credential is for %q", errNamespace, session.Namespace()))
	}
	return session, nil
}

// vet ends every login. It refuses what a web page could have made a browser send. session is nil for the operator.
func (g *Gate) vet(r *http.Request, session *broker.Session) (err error) {
	switch c := credential(r); {
	case session != nil && session.Unproven() && (c == access.Credential{} || r.Header.Get("Origin") != ""):
		// Any web page knows the emulator's key, so from a browser that is as good as none.
		err = g.Own(r)
	case c.Token == "":
		// A browser adds a certificate or a remembered password to any page's request.
		if err = new(http.CrossOriginProtection).Check(r); err != nil {
			err = fmt.Errorf("%w: a page of another origin needs a token: %w", access.ErrClusterDenied, err)
		}
	}
	if err != nil {
		return g.door(r).Refuse(err)
	}
	if session != nil {
		session.Begin()
	}
	if admitted, ok := r.Context().Value(onLoginKey{}).(func()); ok {
		admitted()
	}
	return nil
}

// Own reports why a request may not be anonymous.
//
// A browser sends anonymous requests for any page that asks. So these must name
// a host of the node or of a namespace, which a page that has pointed its own name at
// this address cannot do, and may write only from the node's own origin.
func (g *Gate) Own(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if !slices.Contains(g.Hosts, strings.ToLower(host)) && g.Broker.Cluster().View().NamespaceAt(host) == nil {
		return fmt.Errorf("%w: this node is not known as %q; advertise that name, or send a token", errAnonymous, host)
	}
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		return fmt.Errorf("%w: %w", errAnonymous, err)
	}
	return nil
}
