package vfs

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"caudal/internal/memory"
)

func (o osFS) openCold(name string) (File, error) {
	if !takesDirect(name) {
		return o.Open(name)
	}
	file, err := openFile(name, os.O_RDONLY|unix.O_DIRECT)
	if err != nil {
		return nil, err
	}
	return coldFile{file.(osFile)}, nil
}

type coldFile struct{ osFile }

// ReadAt reads the whole blocks around p. It asks once, since going on from a file's ragged end would be refused.
func (f coldFile) ReadAt(p []byte, off int64) (n int, err error) {
	skip := int(off % BlockSize)
	size := (skip + len(p) + BlockSize - 1) / BlockSize * BlockSize
	buf := memory.Get(size + BlockSize)
	defer memory.Put(buf)
	blocks := buf[toNextBlock(buf):][:size]
	err = f.withDescriptor(func(fd int) (err error) {
		n, err = unix.Pread(fd, blocks, off-int64(skip))
		return pathError("read", f.Name(), err)
	})
	if n = copy(p, blocks[skip:max(n, skip)]); n < len(p) && err == nil {
		err = io.EOF
	}
	return n, err
}
