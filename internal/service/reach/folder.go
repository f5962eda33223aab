package reach

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Folder gives the regular files directly in one allowed folder. It follows no links.
type Folder struct{ root *os.Root }

// Open opens a regular file with the flags of os.OpenFile. It creates one with mode 0640, and truncates none.
func (f *Folder) Open(name string, flag int) (*os.File, error) {
	if filepath.Base(name) != name {
		return nil, fmt.Errorf("name %q is %w: it is a path", name, ErrRefused)
	}
	named, err := f.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && flag&os.O_CREATE != 0:
		return f.root.OpenFile(name, flag|os.O_EXCL, 0o640)
	case err != nil:
		return nil, err
	case !named.Mode().IsRegular():
		return nil, fmt.Errorf("%q is %w: it is not a regular file", name, ErrRefused)
	}
	// The name may be a link or a pipe by now, so opening must neither change anything nor wait.
	file, err := f.root.OpenFile(name, flag&^(os.O_CREATE|os.O_TRUNC)|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(named, opened) {
		return nil, errors.Join(fmt.Errorf("open %q: %w", name, ErrReplaced), file.Close())
	}
	return file, nil
}

// List returns the folder's entries by name.
func (f *Folder) List() ([]fs.DirEntry, error) { return fs.ReadDir(f.root.FS(), ".") }

// Sync makes the names of new files durable.
func (f *Folder) Sync() error {
	folder, err := f.root.Open(".")
	if err != nil {
		return err
	}
	// Windows and some network file systems cannot sync a folder, and need not.
	if err = folder.Sync(); runtime.GOOS == "windows" || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return errors.Join(err, folder.Close())
}

// Close leaves the files open that were opened from the folder.
func (f *Folder) Close() error { return f.root.Close() }
