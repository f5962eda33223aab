package admin

import (
	"fmt"
	"net/http"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
)

func namespaceRoutes() map[string]methods {
	return map[string]methods{
		"/namespaces": {
			http.MethodGet: {handle: (*Server).listNamespaces, operator: true, id: "listNamespaces", summary: "The namespaces", gives: Namespaces{}},
			http.MethodPost: {
				handle: (*Server).createNamespace, operator: true, id: "createNamespace", takes: NewNamespace{}, gives: Namespace{},
				summary: "Create a namespace with a root rule",
			},
		},
		namespacePath: {
			http.MethodGet: {handle: (*Server).getNamespace, id: "getNamespace", summary: "A namespace", gives: Namespace{}},
			http.MethodPatch: {
				handle: (*Server).updateNamespace, id: "updateNamespace", takes: NamespaceChange{}, gives: Namespace{},
				summary: "Change a namespace; its SKU, units and hosts take the operator's key",
			},
			http.MethodDelete: {
				handle: (*Server).deleteNamespace, operator: true, id: "deleteNamespace", summary: "Delete a namespace with all that it holds",
			},
		},
		namespacePath + "/certificate": {
			http.MethodGet: {handle: (*Server).getCertificate, id: "getCertificate", summary: "What the namespace's own certificate covers", gives: CertificateSummary{}},
			http.MethodPut: {
				handle: (*Server).putCertificate, operator: true, id: "putCertificate", takes: Certificate{},
				summary: "Set the certificate that the namespace's hosts present",
			},
			http.MethodDelete: {
				handle: (*Server).deleteCertificate, operator: true, id: "deleteCertificate", summary: "Remove the namespace's own certificate",
			},
		},
	}
}

// Namespaces is a list of namespaces, in order of name.
type Namespaces struct {
	Namespaces []Namespace `json:"namespaces"`
}

// Namespace is a tenant. NamespaceChange explains its fields.
type Namespace struct {
	Name          string            `json:"name"`
	Created       time.Time         `json:"created"`
	Subscription  string            `json:"subscription"`
	ResourceGroup string            `json:"resource_group"`
	Location      string            `json:"location"`
	Tags          map[string]string `json:"tags"`
	Hosts         []string          `json:"hosts"`
	SKU           string            `json:"sku"`
	Capacity      int               `json:"capacity"`
	AutoInflate   bool              `json:"auto_inflate"`
	AutoDeflate   bool              `json:"auto_deflate"`
	MinimumUnits  int               `json:"minimum_units"`
	MaximumUnits  int               `json:"maximum_units"`
	KeysOff       bool              `json:"keys_off"`
	DenyByDefault bool              `json:"deny_by_default"`
	AllowedIPs    []string          `json:"allowed_ips"`
	Principal     string            `json:"principal,omitempty" doc:"The namespace's own identity, if it has one."`
}

// NewNamespace asks for a namespace.
type NewNamespace struct {
	Name string `json:"name"`
	NamespaceChange
}

// Certificate is a certificate chain and its private key, in PEM.
type Certificate struct {
	Chain string `json:"chain"`
	Key   string `json:"key"`
}

// CertificateSummary describes the first certificate of a chain.
type CertificateSummary struct {
	Subject string    `json:"subject"`
	Issuer  string    `json:"issuer"`
	Hosts   []string  `json:"hosts"`
	Expires time.Time `json:"expires"`
}

// ShowNamespace leaves out what is secret or has routes of its own.
func ShowNamespace(n *cluster.Namespace) Namespace {
	shown := Namespace{
		Name: n.Name, Created: n.Created.UTC(), Subscription: n.Subscription, ResourceGroup: n.ResourceGroup, Location: n.Location,
		Tags: n.Tags, Hosts: append([]string{}, n.Hosts...), SKU: string(n.SKU), Capacity: n.Units.Capacity,
		AutoInflate: n.Units.AutoInflate, AutoDeflate: n.Units.AutoDeflate, MinimumUnits: n.Units.Minimum, MaximumUnits: n.Units.Maximum,
		KeysOff: n.Access.KeysOff, DenyByDefault: n.Access.DenyByDefault, AllowedIPs: []string{}, Principal: n.Access.Principal,
	}
	if shown.Tags == nil {
		shown.Tags = map[string]string{}
	}
	for _, prefix := range n.Access.AllowedIPs {
		shown.AllowedIPs = append(shown.AllowedIPs, formatIPRule(prefix))
	}
	return shown
}

func shownNamespace(n *cluster.Namespace, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return ShowNamespace(n), nil
}

func (s *Server) listNamespaces(r request) (any, error) {
	var list Namespaces
	for _, n := range r.operator.Namespaces() {
		list.Namespaces = append(list.Namespaces, ShowNamespace(n))
	}
	return list, nil
}

func (s *Server) createNamespace(r request) (any, error) {
	var body NewNamespace
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	n := cluster.Namespace{Name: body.Name}
	if err := body.Apply(&n); err != nil {
		return nil, err
	}
	return shownNamespace(r.operator.CreateNamespace(r.Context(), n))
}

func (s *Server) getNamespace(r request) (any, error) {
	return shownNamespace(r.session.DescribeNamespace())
}

func (s *Server) updateNamespace(r request) (any, error) {
	var body NamespaceChange
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return shownNamespace(r.session.UpdateNamespace(r.Context(), body.Apply))
}

func (s *Server) deleteNamespace(r request) (any, error) {
	return nil, r.operator.DeleteNamespace(r.Context(), r.PathValue("namespace"))
}

func (s *Server) getCertificate(r request) (any, error) {
	leaf, err := r.session.Certificate()
	if err != nil {
		return nil, err
	}
	if leaf == nil {
		return nil, fmt.Errorf("%w: the namespace has no certificate of its own", cluster.ErrMissing)
	}
	return CertificateSummary{leaf.Subject.String(), leaf.Issuer.String(), append([]string{}, leaf.DNSNames...), leaf.NotAfter}, nil
}

func (s *Server) putCertificate(r request) (any, error) {
	var body Certificate
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Chain == "" || body.Key == "" {
		return nil, fmt.Errorf(`%w: it needs both "chain" and "key"`, web.ErrBody)
	}
	return nil, r.operator.SetCertificate(r.Context(), r.PathValue("namespace"), []byte(body.Chain), []byte(body.Key))
}

func (s *Server) deleteCertificate(r request) (any, error) {
	return nil, r.operator.SetCertificate(r.Context(), r.PathValue("namespace"), nil, nil)
}
