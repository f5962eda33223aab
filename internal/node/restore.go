package node

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"caudal/internal/certs"
	"caudal/internal/service/backup"
)

// Restore fills a new or empty data folder from a backup, for a later Start. Only DataDir, FS and
// Logger count. After an error the folder holds no data.
func Restore(config Config, archive *backup.Archive) (err error) {
	if err := config.complete(); err != nil {
		return err
	}
	n := &Node{config: config}
	defer func() { err = errors.Join(err, n.unwind()) }()
	// Claiming a folder changes it, so the first look comes before that.
	for _, step := range []func() error{n.checkEmpty, n.claimFolder, n.checkEmpty} {
		if err := step(); err != nil {
			return err
		}
	}
	disk, dir := config.FS, config.DataDir
	err = archive.Restore(disk, dir, func(authority []byte) error {
		if err := makeDurableFolder(disk, n.tlsFolder()); err != nil {
			return err
		}
		return certs.ImportAuthority(disk, n.tlsFolder(), authority)
	})
	if err != nil {
		names, _ := n.contents() // What cannot be listed stays, and no node opens it.
		for _, name := range names {
			err = errors.Join(err, disk.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

func (n *Node) checkEmpty() error {
	names, err := n.contents()
	if len(names) > 0 {
		return fmt.Errorf("%s is not empty: it holds %q. A restore overwrites nothing, so name a new folder with --data-dir", n.config.DataDir, names[0])
	}
	return err
}

// contents leaves out what an empty data folder may hold.
func (n *Node) contents() ([]string, error) {
	names, err := n.config.FS.List(n.config.DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == LockFile || name == "lost+found" }), err
}
