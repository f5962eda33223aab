package admin

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"caudal/internal/broker"
)

// login admits a request by its token, or without one where the broker allows.
func (s *Server) login(r *http.Request) (*broker.Session, error) {
	if token := r.Header.Get("Authorization"); token != "" {
		session, err := s.options.Broker.LoginToken(token)
		if err == nil {
			session.From(r.RemoteAddr)
		}
		// Any web page knows the emulator's key, so from a browser that is as good as none.
		if err == nil && session.Unproven() && r.Header.Get("Origin") != "" {
			err = s.options.Hosts.Own(r)
		}
		return session, err
	}
	session, err := s.options.Broker.Anonymous()
	if err == nil {
		err = s.options.Hosts.Own(r)
	}
	return session, err
}

// Hosts are the names, in lower case, by which a node is known.
type Hosts []string

// Own reports why a request may not be anonymous.
//
// A browser sends anonymous requests for any page that asks. So these must name
// one of the node's own hosts, which a page that has pointed its own name at
// this address cannot do, and may write only from the node's own origin.
func (hosts Hosts) Own(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if !slices.Contains(hosts, strings.ToLower(host)) {
		return fmt.Errorf("%w: this node is not known as %q; advertise that name, or send a token", errAnonymous, host)
	}
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		return fmt.Errorf("%w: %w", errAnonymous, err)
	}
	return nil
}
