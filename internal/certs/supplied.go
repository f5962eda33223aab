package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"sync"
)

// supplied follows a pair of files. Reading them costs little beside a handshake,
// and needs no timer and no signal.
type supplied struct {
	certFile, keyFile string

	mu         sync.Mutex
	chain, key []byte // as they were last read
	pair       *tls.Certificate
}

// Load reads a supplied certificate chain and its key from PEM files. Each handshake
// presents what the files hold then or, while that is no valid pair, the last one that was.
func Load(certFile, keyFile string) (*Identity, error) {
	s := &supplied{certFile: certFile, keyFile: keyFile}
	pair, _, err := s.reload()
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(certFile)
	if err != nil {
		return nil, err
	}
	i := &Identity{CAFile: absolute, Name: firstName(pair.Leaf)}
	i.current = func() (*tls.Certificate, error) {
		pair, changed, err := s.reload()
		if changed && i.Reloaded != nil {
			i.Reloaded(err)
		}
		return pair, nil
	}
	return i, nil
}

func (s *supplied) reload() (pair *tls.Certificate, changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	chain, chainErr := ReadPEM(s.certFile)
	key, keyErr := ReadPEM(s.keyFile)
	if s.pair != nil && bytes.Equal(chain, s.chain) && bytes.Equal(key, s.key) {
		return s.pair, false, nil
	}
	s.chain, s.key = chain, key
	if err = cmp.Or(chainErr, keyErr); err == nil {
		pair, err = ParsePair(chain, key)
	}
	if err != nil {
		return s.pair, true, fmt.Errorf("load certificate %s with key %s: %w", s.certFile, s.keyFile, err)
	}
	s.pair = pair
	return pair, true, nil
}
