package vfs

import (
	"io"
	"io/fs"
	"sync/atomic"
)

// memFile is an open file on a Mem. It outlives its name, as on Unix.
type memFile struct {
	disk      *Mem
	name      string
	inode     *inode
	writable  bool
	holdsLock bool
	closed    atomic.Bool
}

// refusal says why the file cannot be used at off, if it cannot.
func (f *memFile) refusal(off int64, writing bool) error {
	switch {
	case f.closed.Load():
		return fs.ErrClosed
	case writing && !f.writable:
		return fs.ErrPermission
	case off < 0:
		return fs.ErrInvalid
	}
	return nil
}

func (f *memFile) change(kind OpKind, off int64, apply func()) error {
	return f.disk.change(kind, f.name, func() error {
		err := f.refusal(off, kind != OpSync)
		if err == nil {
			apply()
		}
		return err
	})
}

func (f *memFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.refusal(off, false); err != nil {
		return 0, pathError("read", f.name, err)
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if n := f.inode.data.read(p, off); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *memFile) WriteAt(p []byte, off int64) (int, error) {
	if err := f.change(OpWrite, off, func() { f.inode.write(p, off) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *memFile) Truncate(size int64) error {
	return f.change(OpTruncate, size, func() { f.inode.truncate(size) })
}

func (f *memFile) Sync() error { return f.change(OpSync, 0, f.inode.syncData) }

func (*memFile) Uncache(_, _ int64) {}

func (f *memFile) Size() (int64, error) {
	if err := f.refusal(0, false); err != nil {
		return 0, pathError("stat", f.name, err)
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.inode.data.size, nil
}

func (f *memFile) CopyTo(w io.Writer, off, n int64) error { return copyBuffered(w, f, off, n) }

func (f *memFile) Close() error {
	if f.closed.Swap(true) {
		return pathError("close", f.name, fs.ErrClosed)
	}
	if f.holdsLock {
		f.inode.locked.Store(false)
	}
	return nil
}

// wholeBlocks refuses the writes that a real direct file may refuse.
type wholeBlocks struct {
	File
	name string
}

func (f wholeBlocks) WriteAt(p []byte, off int64) (int, error) {
	if off%BlockSize != 0 || len(p)%BlockSize != 0 {
		return 0, pathError("write", f.name, fs.ErrInvalid)
	}
	return f.File.WriteAt(p, off)
}
