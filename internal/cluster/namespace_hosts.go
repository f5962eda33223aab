package cluster

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Limits on a namespace's hosts and certificate.
const (
	MaxHosts       = 20
	MaxHostName    = 253
	MaxCertificate = 32 << 10 // the chain and the key together, as PEM
)

// localSuffix turns a namespace's name into a host that needs no set-up (RFC 6761).
const localSuffix = ".localhost"

// The last label starts with a letter, which keeps IP addresses out: TLS cannot name one.
var hostName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)

// PlainHost gives the one spelling of a host name, in which it is stored.
func PlainHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// plainHosts keeps the order, since the first host goes into connection strings.
func plainHosts(hosts []string) (plain []string) {
	seen := map[string]bool{}
	for _, host := range hosts {
		if host = PlainHost(strings.TrimSpace(host)); !seen[host] {
			plain, seen[host] = append(plain, host), true
		}
	}
	return plain
}

// LocalHost is the host that names the namespace on any machine.
func (n *Namespace) LocalHost() string { return n.Name + localSuffix }

// NamespaceAt returns the namespace that a host names, or nil. The host has no port.
func (v *View) NamespaceAt(host string) *Namespace {
	host = PlainHost(host)
	if name, local := strings.CutSuffix(host, localSuffix); local {
		return v.namespaces.get(name)
	}
	if owner := v.hosts.get(host); owner != "" {
		return v.namespaces.get(owner)
	}
	return v.SideAt(host)
}

func (n *Namespace) checkHosts(v *View) error {
	if len(n.Hosts) > MaxHosts {
		return fmt.Errorf("%w: a namespace can have %d hosts", ErrLimit, MaxHosts)
	}
	for _, host := range n.Hosts {
		if side := v.SideAt(host); side != nil && v.hosts.get(host) != n.Name {
			return fmt.Errorf("%w: the host %s is the alias of the namespace %s", ErrExists, host, side.Name)
		}
		if err := n.checkHost(v, host); err != nil {
			return err
		}
	}
	return nil
}

func (n *Namespace) checkHost(v *View, host string) error {
	switch owner := v.hosts.get(host); {
	case owner == n.Name:
	case owner != "":
		return fmt.Errorf("%w: the host %s belongs to the namespace %s", ErrExists, host, owner)
	case len(host) > MaxHostName || !hostName.MatchString(host):
		return fmt.Errorf("%w: a host is a DNS name in ASCII, with no scheme, port or wildcard, and no IP address, unlike %.100q", ErrInvalid, host)
	case host != n.LocalHost() && strings.HasSuffix("."+host, localSuffix):
		return fmt.Errorf("%w: of the names under localhost, the namespace has only %s", ErrInvalid, n.LocalHost())
	case v.advertises(host):
		return fmt.Errorf("%w: a node advertises %s to the clients of every namespace", ErrInvalid, host)
	}
	return nil
}

func (h *header) advertises(host string) bool {
	return slices.ContainsFunc(h.Nodes, func(n Node) bool {
		for _, at := range n.Listeners {
			if PlainHost(at.Host) == host {
				return true
			}
		}
		return false
	})
}

func (p *policy) putNamespace(n *Namespace) {
	p.releaseHosts(n.Name)
	for _, host := range n.Hosts {
		p.hosts.set(host, n.Name)
	}
	if n.Pair != nil {
		p.aliases.set(aliasKey{n.Pair.Alias, n.Name}, n)
	}
	p.namespaces.set(n.Name, n)
}

func (p *policy) releaseHosts(namespace string) {
	if former := p.namespaces.get(namespace); former != nil {
		for _, host := range former.Hosts {
			p.hosts.remove(host)
		}
		if former.Pair != nil {
			p.aliases.remove(aliasKey{former.Pair.Alias, namespace})
		}
	}
}

// Certificate is what a namespace's hosts present, as PEM. It is kept apart from
// the Namespace, so that showing that cannot show the key.
type Certificate struct {
	Namespace string `json:"namespace"`
	Chain     string `json:"chain,omitempty"`
	Key       string `json:"key,omitempty"`
}

// Certificate returns the one that the namespace was given, or nil.
func (p *policy) Certificate(namespace string) *Certificate { return p.certificates.get(namespace) }

// SetCertificate stores a pair that the caller has checked. An empty chain removes it.
func (c *Cluster) SetCertificate(ctx context.Context, n *Namespace, chain, key []byte) error {
	_, err := c.change(ctx, command{SetCertificate: &setCertificate{Certificate{n.Name, string(chain), string(key)}, n.ID}}, false)
	return err
}

type setCertificate struct {
	Certificate
	ID ID `json:"id"` // of the namespace
}

func (s *setCertificate) plan(v *View) (edit, error) {
	if n := v.Namespace(s.Namespace); n == nil || n.ID != s.ID {
		return edit{}, fmt.Errorf("%w: %q", ErrUnknownNamespace, s.Namespace)
	}
	if len(s.Chain)+len(s.Key) > MaxCertificate {
		return edit{}, fmt.Errorf("%w: a certificate's chain and key can have %d bytes together", ErrLimit, MaxCertificate)
	}
	return edit{header: v.header, policy: policyEdit{certificate: &s.Certificate}}, nil
}
