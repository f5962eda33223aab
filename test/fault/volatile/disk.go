// Package volatile holds a file's writes in the process's memory until its Sync,
// so that `kill -9`, which spares the page cache, loses them as a power cut would.
// A test can also make the disk slow, full or failing, with Troubles.
//
// Names are not held back. Losing those is left to the tests on vfs.Mem.
package volatile

import (
	"maps"
	"path/filepath"
	"strings"
	"sync"

	"caudal/internal/storage/vfs"
)

type disk struct {
	vfs.FS
	mu    sync.Mutex
	files map[string]*unsynced
}

// Over returns a file system that passes on to real only what is synced.
func Over(real vfs.FS) vfs.FS { return &disk{FS: real, files: map[string]*unsynced{}} }

func (d *disk) Open(name string) (vfs.File, error)       { return d.open(name, d.FS.Open) }
func (d *disk) OpenWrite(name string) (vfs.File, error)  { return d.open(name, d.FS.OpenWrite) }
func (d *disk) OpenDirect(name string) (vfs.File, error) { return d.OpenWrite(name) }

func (d *disk) open(name string, openReal func(string) (vfs.File, error)) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	real, err := openReal(name)
	if err != nil {
		return nil, err
	}
	if d.files[name] == nil {
		d.files[name] = new(unsynced)
	}
	return &file{real, d.files[name]}, nil
}

func (d *disk) FreeBytes(dir string) (int64, error) {
	if present.Load().NoRoom {
		return 0, nil
	}
	return d.FS.FreeBytes(dir)
}

func (d *disk) Rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.FS.Rename(from, to); err != nil {
		return err
	}
	d.forget(to)
	for name, edits := range maps.Clone(d.files) {
		if isWithin(name, from) {
			d.files[to+name[len(from):]] = edits
		}
	}
	d.forget(from)
	return nil
}

func (d *disk) RemoveAll(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(name)
	return d.FS.RemoveAll(name)
}

func (d *disk) forget(tree string) {
	maps.DeleteFunc(d.files, func(name string, _ *unsynced) bool { return isWithin(name, tree) })
}

func isWithin(name, tree string) bool {
	return name == tree || strings.HasPrefix(name, tree+string(filepath.Separator))
}
