package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// OpKind is a kind of change to a disk.
type OpKind string

// The changes that a hook sees.
const (
	OpCreate   OpKind = "create"
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpSync     OpKind = "sync"
	OpSyncDir  OpKind = "syncdir"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove"
	OpMkdir    OpKind = "mkdir"
)

// Op is a change that is about to happen. A rename carries the new name, and a
// change to an open file the name by which it was opened.
type Op struct {
	Kind OpKind
	Name string
}

// Mem is a disk in memory that knows what has been synced. Relative names start
// at its root, which always exists.
type Mem struct {
	hook atomic.Pointer[func(Op) error]
	free atomic.Int64

	mu   sync.Mutex
	root *inode
}

// NewMem returns an empty disk that reports a terabyte of free space.
func NewMem() *Mem {
	m := &Mem{root: newFolder()}
	m.free.Store(1 << 40)
	return m
}

// SetHook has hook called before each change, on the caller's goroutine and
// with no lock held, so it may call Crash. Its error fails the change, which
// then has no effect. Nil removes the hook.
func (m *Mem) SetHook(hook func(Op) error) { m.hook.Store(&hook) }

// SetFreeBytes sets what FreeBytes reports. Only a hook makes writes fail.
func (m *Mem) SetFreeBytes(n int64) { m.free.Store(n) }

// change runs the hook, then apply under the lock.
func (m *Mem) change(kind OpKind, name string, apply func() error) error {
	if hook := m.hook.Load(); hook != nil && *hook != nil {
		if err := (*hook)(Op{kind, name}); err != nil {
			return pathError(string(kind), name, err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError(string(kind), name, apply())
}

// fromRoot gives a name's elements, with a slash between them.
func fromRoot(name string) string {
	if name = filepath.ToSlash(name); !path.IsAbs(name) {
		name = "/" + name
	}
	return path.Clean(name)[1:]
}

func (m *Mem) walk(elements string) (*inode, error) {
	n := m.root
	for elements != "" {
		var element string
		element, elements, _ = strings.Cut(elements, "/")
		if !n.isFolder() {
			return nil, syscall.ENOTDIR
		}
		if n = n.names[element]; n == nil {
			return nil, fs.ErrNotExist
		}
	}
	return n, nil
}

func (m *Mem) folder(elements string) (*inode, error) {
	n, err := m.walk(elements)
	if err == nil && !n.isFolder() {
		return nil, syscall.ENOTDIR
	}
	return n, err
}

// parent finds the folder that holds name, and the last element of name.
func (m *Mem) parent(name string) (*inode, string, error) {
	above, last := path.Split(fromRoot(name))
	if last == "" {
		return nil, "", fs.ErrInvalid
	}
	dir, err := m.folder(above)
	return dir, last, err
}

// ensure returns what is at name, and puts fresh there if nothing is.
func (m *Mem) ensure(kind OpKind, name string, fresh *inode) (*inode, error) {
	n, err := m.find(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return n, err
	}
	err = m.change(kind, name, func() error {
		dir, base, err := m.parent(name)
		if err != nil {
			return err
		}
		if dir.names[base] == nil {
			dir.relink(link{base, fresh})
		}
		n = dir.names[base]
		return nil
	})
	return n, err
}

func (m *Mem) find(name string) (*inode, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.walk(fromRoot(name))
	return n, pathError("open", name, err)
}

// Open implements FS.
func (m *Mem) Open(name string) (File, error) {
	n, err := m.find(name)
	if err != nil {
		return nil, err
	}
	return m.open(name, n, false)
}

// OpenWrite implements FS.
func (m *Mem) OpenWrite(name string) (File, error) {
	n, err := m.ensure(OpCreate, name, new(inode))
	if err != nil {
		return nil, err
	}
	return m.open(name, n, true)
}

// OpenDirect implements FS.
func (m *Mem) OpenDirect(name string) (File, error) {
	f, err := m.OpenWrite(name)
	if err != nil {
		return nil, err
	}
	return wholeBlocks{f, name}, nil
}

func (m *Mem) open(name string, n *inode, writable bool) (File, error) {
	if n.isFolder() {
		return nil, pathError("open", name, syscall.EISDIR)
	}
	return &memFile{disk: m, name: name, inode: n, writable: writable}, nil
}

// Rename implements FS. Between two folders, its two halves survive a power cut separately.
func (m *Mem) Rename(from, to string) error {
	return m.change(OpRename, to, func() error {
		source, oldName, err := m.parent(from)
		if err != nil {
			return err
		}
		target, newName, err := m.parent(to)
		if err != nil {
			return err
		}
		moved, replaced := source.names[oldName], target.names[newName]
		switch {
		case moved == nil:
			return fs.ErrNotExist
		case replaced != nil && replaced.isFolder():
			return fs.ErrExist
		case replaced != nil && moved.isFolder():
			return syscall.ENOTDIR
		case source == target:
			source.relink(link{oldName, nil}, link{newName, moved})
		default:
			source.relink(link{oldName, nil})
			target.relink(link{newName, moved})
		}
		return nil
	})
}

// RemoveAll implements FS. As on a real disk, a tree goes one name at a time.
func (m *Mem) RemoveAll(name string) error {
	n, err := m.find(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, child := range m.children(n) {
		if err := m.RemoveAll(filepath.Join(name, child)); err != nil {
			return err
		}
	}
	err = m.change(OpRemove, name, func() error {
		dir, base, err := m.parent(name)
		if err == nil {
			dir.relink(link{base, nil})
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// MkdirAll implements FS.
func (m *Mem) MkdirAll(dir string) error {
	if n, err := m.find(dir); err == nil && n.isFolder() {
		return nil
	}
	dir = filepath.Clean(dir)
	if above := filepath.Dir(dir); above != dir {
		if err := m.MkdirAll(above); err != nil {
			return err
		}
	}
	n, err := m.ensure(OpMkdir, dir, newFolder())
	if err == nil && !n.isFolder() {
		return pathError("mkdir", dir, syscall.ENOTDIR)
	}
	return err
}

// List implements FS.
func (m *Mem) List(dir string) ([]string, error) {
	n, err := m.find(dir)
	if err != nil {
		return nil, err
	}
	if !n.isFolder() {
		return nil, pathError("list", dir, syscall.ENOTDIR)
	}
	return m.children(n), nil
}

func (m *Mem) children(n *inode) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return sortedNames(n.names)
}

// SyncDir implements FS.
func (m *Mem) SyncDir(dir string) error {
	return m.change(OpSyncDir, dir, func() error {
		n, err := m.folder(fromRoot(dir))
		if err == nil {
			n.syncNames()
		}
		return err
	})
}

// Lock implements FS.
func (m *Mem) Lock(name string) (io.Closer, error) {
	n, err := m.ensure(OpCreate, name, new(inode))
	if err != nil {
		return nil, err
	}
	if !n.locked.CompareAndSwap(false, true) {
		return nil, pathError("lock", name, ErrLocked)
	}
	return &memFile{disk: m, name: name, inode: n, holdsLock: true}, nil
}

// FreeBytes implements FS.
func (m *Mem) FreeBytes(dir string) (int64, error) {
	if _, err := m.find(dir); err != nil {
		return 0, err
	}
	return m.free.Load(), nil
}
