package certs

import (
	"crypto/tls"
	"path/filepath"

	"caudal/internal/storage/vfs"
)

// ExportAuthority returns the authority that Local keeps in dir, with its private key.
func ExportAuthority(disk vfs.FS, dir string) ([]byte, error) {
	return vfs.ReadFile(disk, filepath.Join(dir, authorityFile))
}

// ImportAuthority replaces the authority in dir by an exported one. The next Local
// issues the server's certificate from it.
func ImportAuthority(disk vfs.FS, dir string, authority []byte) error {
	pair, err := tls.X509KeyPair(authority, authority)
	if err != nil {
		return err
	}
	return writePair(disk, filepath.Join(dir, authorityFile), &pair)
}
