package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"caudal/internal/storage/vfs"
)

// LockFile is the file in the data folder that a running node holds.
const LockFile = "lock"

// claimFolder creates and locks the data folder, and withdraws the last run's
// node.json.
func (n *Node) claimFolder() error {
	disk, dir := n.config.FS, n.config.DataDir
	if err := makeDurableFolder(disk, dir); err != nil {
		return fmt.Errorf("create data folder %s: %w", dir, err)
	}
	if disk == vfs.OS {
		if err := makePrivate(dir); err != nil {
			n.config.Logger.Warn("other users can list the data folder; give it mode 0700", "folder", dir, "reason", err)
		}
	}
	lock, err := disk.Lock(filepath.Join(dir, LockFile))
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("data folder %s is %w: is another node using it?", dir, vfs.ErrLocked)
	}
	if err != nil {
		return fmt.Errorf("lock data folder %s: %w", dir, err)
	}
	n.onClose(lock.Close)
	return disk.RemoveAll(filepath.Join(dir, InfoFile))
}

// makeDurableFolder syncs the name of every folder that it creates, since a
// power cut that took one of them would take all the data below it.
func makeDurableFolder(disk vfs.FS, dir string) error {
	parent := filepath.Dir(dir)
	_, err := disk.List(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		// Whoever made the folder may not have synced its name. The parent may
		// also be read-only or not ours to open, and then is not ours to sync.
		_ = disk.SyncDir(parent)
		return err
	}
	if err := makeDurableFolder(disk, parent); err != nil {
		return err
	}
	if err := disk.MkdirAll(dir); err != nil {
		return err
	}
	return disk.SyncDir(parent)
}

// makePrivate gives mode 0700 to a folder that was made for the node. One that
// already holds files may be shared with other programs, and is left alone.
func makePrivate(dir string) error {
	stat, err := os.Stat(dir)
	if err != nil || stat.Mode().Perm()&0o077 == 0 {
		return err
	}
	names, err := vfs.OS.List(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return name != "lost+found" }) {
		return fmt.Errorf("it has mode %#o and was not empty", stat.Mode().Perm())
	}
	return os.Chmod(dir, 0o700)
}
