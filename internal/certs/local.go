package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"caudal/internal/storage/vfs"
)

// A key shares a file with its certificate, so that one rename stores both.
const (
	authorityFile = "authority.pem"
	serverFile    = "server.pem"
	publicFile    = "ca.pem" // the authority's certificate alone, for clients
)

// renewBefore is how long before its end a server certificate is replaced.
const renewBefore = 30 * 24 * time.Hour

// local keeps a server certificate fresh.
type local struct {
	authority *tls.Certificate
	hosts     []string

	mu     sync.Mutex
	server *tls.Certificate
}

// Local returns an identity for hosts, kept in dir, whose parent must exist.
// The authority is made once, since clients have been told to trust it. The
// server's certificate is replaced when hosts change or it nears its end.
func Local(disk vfs.FS, dir string, hosts []string) (*Identity, error) {
	authority, err := openAuthority(disk, dir)
	if err != nil {
		return nil, fmt.Errorf("open the certificate authority in %s: %w", dir, err)
	}
	l := &local{authority: authority, hosts: hosts}
	name := filepath.Join(dir, serverFile)
	// Whatever is wrong with the stored certificate, a new one mends it.
	if l.server, err = readPair(disk, name); err != nil || !l.fits(l.server.Leaf) {
		if l.server, err = issueServer(authority, hosts); err != nil {
			return nil, fmt.Errorf("issue a certificate for %v: %w", hosts, err)
		}
		if err := writePair(disk, name, l.server); err != nil {
			return nil, err
		}
	}
	return &Identity{CAFile: filepath.Join(dir, publicFile), authority: authority, current: l.current}, nil
}

func (l *local) fits(leaf *x509.Certificate) bool {
	uncovered := func(host string) bool { return leaf.VerifyHostname(host) != nil }
	return isFresh(leaf) &&
		len(leaf.DNSNames)+len(leaf.IPAddresses) == len(l.hosts) && !slices.ContainsFunc(l.hosts, uncovered) &&
		leaf.CheckSignatureFrom(l.authority.Leaf) == nil
}

func isFresh(leaf *x509.Certificate) bool {
	return time.Now().After(leaf.NotBefore) && time.Until(leaf.NotAfter) > renewBefore
}

// current renews in memory only, so that a handshake never waits for the disk.
// The next start renews the stored certificate.
func (l *local) current() (*tls.Certificate, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !isFresh(l.server.Leaf) {
		renewed, err := issueServer(l.authority, l.hosts)
		if err != nil {
			return nil, err
		}
		l.server = renewed
	}
	return l.server, nil
}

func openAuthority(disk vfs.FS, dir string) (*tls.Certificate, error) {
	authority, err := readPair(disk, filepath.Join(dir, authorityFile))
	if errors.Is(err, fs.ErrNotExist) {
		authority, err = createAuthority(disk, dir)
	}
	if err != nil {
		return nil, err
	}
	public, name := encodeCertificate(authority), filepath.Join(dir, publicFile)
	if stored, err := vfs.ReadFile(disk, name); err == nil && bytes.Equal(stored, public) {
		return authority, nil
	}
	return authority, vfs.WriteAtomic(disk, name, public)
}

func createAuthority(disk vfs.FS, dir string) (*tls.Certificate, error) {
	if err := disk.MkdirAll(dir); err != nil {
		return nil, err
	}
	if err := disk.SyncDir(filepath.Dir(dir)); err != nil {
		return nil, err
	}
	authority, err := issueAuthority()
	if err != nil {
		return nil, err
	}
	return authority, writePair(disk, filepath.Join(dir, authorityFile), authority)
}

func readPair(disk vfs.FS, name string) (*tls.Certificate, error) {
	data, err := vfs.ReadFile(disk, name)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return &pair, nil
}

func writePair(disk vfs.FS, name string, pair *tls.Certificate) error {
	key, err := encodeKey(pair)
	if err != nil {
		return err
	}
	return vfs.WriteAtomic(disk, name, append(encodeCertificate(pair), key...))
}
