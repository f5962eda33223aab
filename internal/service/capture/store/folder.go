package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

const (
	// partialFolder holds the files that have no name yet. No published name has a tilde.
	partialFolder = ".caudal~partial"
	// abandonedAfter is how long a partial file lies untouched before its writer counts as dead.
	abandonedAfter = time.Hour
)

// folder publishes by a hard link, which unlike a rename never replaces a file. It opens
// its root anew for each use, and so follows a share that is mounted again.
type folder struct {
	path string
	// onDemand makes the root if it is missing. Otherwise that is an outage.
	onDemand bool
	sweeps   rate.Sometimes
}

// Folder returns the store of a folder that is made when it is first written to.
func Folder(path string) Store { return newFolder(path, true) }

func newFolder(path string, onDemand bool) *folder {
	return &folder{path: path, onDemand: onDemand, sweeps: rate.Sometimes{Interval: abandonedAfter}}
}

// open keeps the server's own path from the tenants who read its errors.
func (f *folder) open() (*os.Root, error) {
	root, err := os.OpenRoot(f.path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		// Not wrapped: a folder that is away says nothing of the files in it.
		return nil, fmt.Errorf("open the folder: %s", failed.Err.Error())
	}
	return root, err
}

func (f *folder) within(do func(*os.Root) error) error {
	if f.onDemand {
		if err := os.Mkdir(f.path, 0o755); err == nil {
			if err := syncOpened(os.Open(filepath.Dir(f.path))); err != nil {
				return err
			}
		}
	}
	root, err := f.open()
	if err != nil {
		return err
	}
	return cmp.Or(do(root), root.Close())
}

func (f *folder) Create(_ context.Context, name string) (Upload, error) {
	u := &folderUpload{folder: f, name: name, partial: path.Join(partialFolder, rand.Text())}
	return u, f.within(func(root *os.Root) (err error) {
		f.sweeps.Do(func() { sweep(root) })
		if err := root.MkdirAll(partialFolder, 0o755); err != nil {
			return err
		}
		u.file, err = root.OpenFile(u.partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		return err
	})
}

// sweep removes what crashes have left. Whatever it misses, the next one finds.
func sweep(root *os.Root) {
	entries, _ := fs.ReadDir(root.FS(), partialFolder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = root.Remove(path.Join(partialFolder, entry.Name()))
		}
	}
}

func (f *folder) Size(_ context.Context, name string) (size int64, err error) {
	err = f.within(func(root *os.Root) error {
		info, err := root.Lstat(name)
		if err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		return err
	})
	return size, err
}

func (f *folder) ReadAt(_ context.Context, name string, dst []byte, offset int64) error {
	return f.within(func(root *os.Root) error {
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		_, err = file.ReadAt(dst, offset)
		return cmp.Or(withoutPath(err), file.Close())
	})
}

// Sync covers every folder above the file, since any of them may be new.
func (f *folder) Sync(name string) error {
	return f.within(func(root *os.Root) (err error) {
		for dir := name; dir != "." && err == nil; {
			dir = path.Dir(dir)
			err = syncOpened(root.Open(dir))
		}
		return err
	})
}

func syncOpened(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	// Windows and some network file systems cannot sync a folder, and need not.
	if err = dir.Sync(); runtime.GOOS == "windows" || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return withoutPath(cmp.Or(err, dir.Close()))
}

func (f *folder) List(ctx context.Context) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		err := f.within(func(root *os.Root) error {
			return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil || ctx.Err() != nil:
					return cmp.Or(err, ctx.Err())
				case entry.IsDir() && entry.Name() == partialFolder:
					return fs.SkipDir
				case entry.IsDir():
					return nil
				}
				info, err := root.Stat(name)
				if err != nil { // A link that leads nowhere, or out of the folder, fails only if it is read.
					info, err = entry.Info()
				}
				if err == nil && !yield(File{name, info.Size()}, nil) {
					return fs.SkipAll
				}
				return err
			})
		})
		if err != nil {
			yield(File{}, err)
		}
	}
}

type folderUpload struct {
	folder        *folder
	file          *os.File
	name, partial string
}

func (u *folderUpload) Write(data []byte) (int, error) {
	n, err := u.file.Write(data)
	return n, withoutPath(err)
}

func (u *folderUpload) Stage() error { return withoutPath(cmp.Or(u.file.Sync(), u.file.Close())) }

func (u *folderUpload) Publish() error {
	err := u.folder.within(func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(u.name), 0o755); err != nil {
			// Not wrapped: a file in the place of a folder does not mean that the name is taken.
			return errors.New(err.Error())
		}
		return root.Link(u.partial, u.name)
	})
	if err != nil {
		return err
	}
	return u.folder.Sync(u.name)
}

func (u *folderUpload) Close() {
	_ = u.file.Close()                                                               // Stage has reported what matters.
	_ = u.folder.within(func(root *os.Root) error { return root.Remove(u.partial) }) // A sweep gets what stays.
}

// withoutPath drops the full path by which an open file goes.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", failed.Op, failed.Err)
	}
	return err
}
