package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// descriptorPause is shorter than a listener's, so that a freed descriptor goes to a file first.
const descriptorPause = 2 * time.Millisecond

// OS is the real disk.
var OS FS = osFS{}

type osFS struct{}

type osFile struct{ *os.File }

func openFile(name string, flag int) (File, error) {
	f, err := openPatiently(name, flag)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// openPatiently waits while descriptors are used up. Any crowd of connections
// can do that for a while, and a failed write would stop all writes until a restart.
func openPatiently(name string, flag int) (*os.File, error) {
	for {
		f, err := os.OpenFile(name, flag|syscall.O_NONBLOCK, 0o600) // A file ignores that, and Go saves four system calls.
		if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return f, err
		}
		time.Sleep(descriptorPause)
	}
}

func (osFS) Open(name string) (File, error)      { return openFile(name, os.O_RDONLY) }
func (osFS) OpenWrite(name string) (File, error) { return openFile(name, os.O_RDWR|os.O_CREATE) }
func (osFS) Rename(from, to string) error        { return os.Rename(from, to) }
func (osFS) RemoveAll(name string) error         { return os.RemoveAll(name) }
func (osFS) MkdirAll(dir string) error           { return os.MkdirAll(dir, 0o700) }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}

func (osFS) Lock(name string) (io.Closer, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(f); err != nil {
		return nil, errors.Join(pathError("lock", name, err), f.Close())
	}
	return f, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// pathError names the file in an error, and passes nil through.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
