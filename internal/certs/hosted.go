package certs

import (
	"crypto/tls"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// hostedCacheSize bounds the certificates that are kept ready. Another takes a millisecond.
const hostedCacheSize = 1024

// Upload is a certificate chain and its key as PEM. The zero value is none.
type Upload struct{ Chain, Key string }

// Hosted chooses the certificates of hosts that come and go while the node runs.
type Hosted struct {
	identity *Identity
	find     func(host string) (upload Upload, known bool)
	uploaded *lru.Cache[Upload, *tls.Certificate]
	issued   *lru.Cache[string, *tls.Certificate]
}

// Hosting returns the identity with further hosts, which find tells of at each handshake.
func (i *Identity) Hosting(find func(host string) (upload Upload, known bool)) *Hosted {
	h := &Hosted{identity: i, find: find}
	// Only a size below 1 fails.
	h.uploaded, _ = lru.New[Upload, *tls.Certificate](hostedCacheSize)
	h.issued, _ = lru.New[string, *tls.Certificate](hostedCacheSize)
	return h
}

// Server returns a new configuration for a listener. A known host gets its upload if that
// covers it, or else a certificate from the local authority. The rest get the node's own.
// Each issued certificate names one host, so that it tells of no others.
func (h *Hosted) Server() *tls.Config {
	config := h.identity.Server()
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		host := strings.ToLower(hello.ServerName)
		upload, known := h.find(host)
		if upload != (Upload{}) {
			if pair, err := h.parse(upload); err != nil || pair.Leaf.VerifyHostname(host) == nil {
				return pair, err
			}
		}
		if known && h.identity.authority != nil {
			return h.issue(host)
		}
		return h.identity.current()
	}
	return config
}

func (h *Hosted) parse(upload Upload) (*tls.Certificate, error) {
	if pair, ok := h.uploaded.Get(upload); ok {
		return pair, nil
	}
	// One that has expired is presented all the same, since the client's error then names the cause.
	pair, err := tls.X509KeyPair([]byte(upload.Chain), []byte(upload.Key))
	if err != nil {
		return nil, err
	}
	h.uploaded.Add(upload, &pair)
	return &pair, nil
}

func (h *Hosted) issue(host string) (*tls.Certificate, error) {
	if pair, ok := h.issued.Get(host); ok && isFresh(pair.Leaf) {
		return pair, nil
	}
	pair, err := issueServer(h.identity.authority, []string{host})
	if err == nil {
		h.issued.Add(host, pair)
	}
	return pair, err
}
