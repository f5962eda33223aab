package node

import (
	"crypto/tls"

	"caudal/internal/certs"
)

func (n *Node) loadIdentity() (err error) {
	c := n.config
	if c.TLSClientCA != "" {
		if n.clientAuthorities, err = certs.LoadClientAuthorities(c.TLSClientCA, n.logReload(c.TLSClientCA)); err != nil {
			return err
		}
	}
	if c.TLSCert == "" {
		n.identity, err = certs.Local(c.FS, n.tlsFolder(), n.ownHosts())
		return err
	}
	if n.identity, err = certs.Load(c.TLSCert, c.TLSKey); err != nil {
		return err
	}
	n.identity.Reloaded = n.logReload(c.TLSCert)
	for _, p := range n.ports {
		if p.TLS && p.Protocol != Cluster && !n.identity.Covers(p.AdvertisedHost) {
			c.Logger.Warn("the certificate does not cover the advertised host, so clients will reject it; set advertise",
				"listener", p.Name, "host", p.AdvertisedHost, "certificate", c.TLSCert)
		}
	}
	return nil
}

func (n *Node) logReload(file string) func(error) {
	return func(err error) {
		if err != nil {
			n.config.Logger.Warn("cannot use a changed certificate file, so its former content stays in use", "file", file, "error", err)
			return
		}
		n.config.Logger.Info("reloaded a certificate file", "file", file)
	}
}

// namespaceCertificate tells whether a host is a namespace's, and what that was given.
func (n *Node) namespaceCertificate(host string) (upload certs.Upload, known bool) {
	view := n.cluster.View()
	namespace := view.NamespaceAt(host)
	if namespace == nil {
		return upload, false
	}
	if c := view.Certificate(namespace.Name); c != nil {
		upload = certs.Upload{Chain: c.Chain, Key: c.Key}
	}
	return upload, true
}

// serverTLS is nil for a plain port.
func (n *Node) serverTLS(p port, hosted *certs.Hosted) *tls.Config {
	if !p.TLS {
		return nil
	}
	config := hosted.Server()
	// Small first records help a browser to start drawing. Elsewhere they only cost.
	config.DynamicRecordSizingDisabled = p.Protocol != HTTP
	if n.clientAuthorities != nil {
		return n.clientAuthorities.Verifying(config)
	}
	return config
}

// ClientTLS returns a new TLS configuration that trusts this node.
func (n *Node) ClientTLS() *tls.Config { return n.identity.Client() }
