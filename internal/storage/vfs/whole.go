package vfs

import (
	"errors"
	"io"
	"path/filepath"
)

// WriteAtomic durably replaces a file: a power cut leaves the old bytes or the
// new ones, and perhaps a stray NAME.tmp, which the next call reuses. Calls for
// one name must not overlap.
func WriteAtomic(fs FS, name string, data []byte) error {
	temp := name + ".tmp"
	f, err := fs.OpenWrite(temp)
	if err != nil {
		return err
	}
	if err := errors.Join(replaceContent(f, data), f.Close()); err != nil {
		return err
	}
	if err := fs.Rename(temp, name); err != nil {
		return err
	}
	return fs.SyncDir(filepath.Dir(name))
}

func replaceContent(f File, data []byte) error {
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	if err := f.Truncate(int64(len(data))); err != nil {
		return err
	}
	return f.Sync()
}

// ReadFile returns all the bytes of a file.
func ReadFile(fs FS, name string) (data []byte, err error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data = make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(f, 0, size), data)
	return data, err
}
