package vfs

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"caudal/internal/memory"
)

// OpenDirect saves a copy, and the kernel's walk over a cached folio of up to
// 2 MiB for each small write. It asks for that only where the file system states
// that blocks are aligned enough, since some accept O_DIRECT and fail the writes.
func (o osFS) OpenDirect(name string) (File, error) {
	cached, err := o.OpenWrite(name)
	if err != nil {
		return nil, err
	}
	if !takesDirect(name) {
		return cached, nil
	}
	direct, err := openFile(name, os.O_RDWR|unix.O_DIRECT)
	if err = errors.Join(err, cached.Close()); err != nil {
		return nil, err
	}
	return directFile{direct.(osFile)}, nil
}

func takesDirect(name string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, name, 0, unix.STATX_DIOALIGN, &stat) == nil &&
		stat.Dio_offset_align != 0 && max(stat.Dio_offset_align, stat.Dio_mem_align) <= BlockSize
}

type directFile struct{ osFile }

// Sync keeps its processor. A journal has one short sync at a time, and a hand-over for each costs small events a tenth more CPU.
func (f directFile) Sync() error { return f.syncWith(unix.Fdatasync) }

// WriteAt copies p unless it starts on a block in memory too, as Go's large buffers do.
func (f directFile) WriteAt(p []byte, off int64) (int, error) {
	if toNextBlock(p) > 0 {
		buf := memory.Get(len(p) + BlockSize)
		defer memory.Put(buf)
		aligned := buf[toNextBlock(buf):]
		p = aligned[:copy(aligned, p)]
	}
	return f.osFile.WriteAt(p, off)
}

func toNextBlock(p []byte) uintptr { return -uintptr(unsafe.Pointer(unsafe.SliceData(p))) % BlockSize }
