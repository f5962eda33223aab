package volatile

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"caudal/internal/storage/vfs"
)

const (
	sectorSize = 512
	// syncTime gives a kill a fair chance to fall inside a sync.
	syncTime = time.Millisecond
)

// unsynced is shared by all who have the file open, and outlasts them.
type unsynced struct {
	mu    sync.Mutex
	edits []edit
	// forgotten counts the first edits, whose sync has failed. They can be read until the next one.
	forgotten int
}

// An edit writes data at an offset or, without data, makes that the file's length.
type edit struct {
	at   int64
	data []byte
}

type file struct {
	real vfs.File
	*unsynced
}

func (f *file) hold(e edit) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.edits = append(f.edits, e)
}

func (f *file) WriteAt(p []byte, at int64) (int, error) {
	if present.Load().Full {
		return 0, syscall.ENOSPC
	}
	if len(p) > 0 {
		f.hold(edit{at, bytes.Clone(p)})
	}
	return len(p), nil
}

func (f *file) Truncate(size int64) error {
	f.hold(edit{at: size})
	return nil
}

func (f *file) Size() (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size()
}

func (f *file) size() (int64, error) {
	size, err := f.real.Size()
	for _, e := range f.edits {
		if end := e.at + int64(len(e.data)); e.data == nil || end > size {
			size = end
		}
	}
	return size, err
}

func (f *file) ReadAt(p []byte, at int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	size, err := f.size()
	if err != nil {
		return 0, err
	}
	clear(p)
	if _, err := f.real.ReadAt(p, at); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	for _, e := range f.edits {
		reached := p[min(max(e.at-at, 0), int64(len(p))):]
		if e.data == nil {
			clear(reached)
		}
		copy(reached, e.data[min(max(at-e.at, 0), int64(len(e.data))):])
	}
	if n := max(size-at, 0); n < int64(len(p)) {
		return int(n), io.EOF
	}
	return len(p), nil
}

func (f *file) CopyTo(w io.Writer, at, n int64) error {
	_, err := io.CopyN(w, io.NewSectionReader(f, at, n), n)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Sync leaves the first write torn while it takes its time. The real file needs no sync, since only the process dies.
func (f *file) Sync() error {
	if err := f.tear(); err != nil {
		return err
	}
	troubles := present.Load()
	time.Sleep(syncTime + troubles.SyncDelay)
	f.mu.Lock()
	defer f.mu.Unlock()
	if troubles.SyncsFail {
		f.forgotten = len(f.edits)
		return syscall.EIO
	}
	for f.edits, f.forgotten = f.edits[f.forgotten:], 0; len(f.edits) > 0; f.edits = f.edits[1:] {
		if err := f.apply(f.edits[0]); err != nil {
			return err
		}
	}
	f.edits = nil
	return nil
}

func (f *file) tear() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.edits) == 0 || len(f.edits[0].data) < 2*sectorSize {
		return nil
	}
	return f.apply(edit{f.edits[0].at, f.edits[0].data[:sectorSize]})
}

func (f *file) apply(e edit) error {
	if e.data == nil {
		return f.real.Truncate(e.at)
	}
	_, err := f.real.WriteAt(e.data, e.at)
	return err
}

func (f *file) Close() error { return f.real.Close() }

func (f *file) Uncache(from, to int64) { f.real.Uncache(from, to) }
