package vfs

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Sync leaves out the modification time, which would cost a file system commit on every overwrite.
func (f osFile) Sync() error {
	return f.syncWith(func(fd int) error { return awaitDisk(unix.SYS_FDATASYNC, fd) })
}

func (f osFile) syncWith(sync func(fd int) error) error {
	return f.withDescriptor(func(fd int) error {
		for {
			if err := sync(fd); !errors.Is(err, unix.EINTR) {
				return pathError("sync", f.Name(), err)
			}
		}
	})
}

func (f osFile) Uncache(from, to int64) {
	// The last block stays, or the next append would have to read it back.
	if from, to = from/BlockSize*BlockSize, to/BlockSize*BlockSize; from < to {
		_ = f.withDescriptor(func(fd int) error { return unix.Fadvise(fd, from, to-from, unix.FADV_DONTNEED) }) // It is only advice.
	}
}

// CopyTo calls sendfile itself, since io.Copy would use the position that all readers share.
func (f osFile) CopyTo(w io.Writer, off, n int64) error {
	conn, ok := w.(*net.TCPConn)
	if !ok {
		return copyBuffered(w, f, off, n)
	}
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return f.withDescriptor(func(file int) error {
		end := off + n
		var sendErr error
		// Returning false waits for room in the socket, or for its write deadline.
		waitErr := socket.Write(func(fd uintptr) bool {
			for off < end && sendErr == nil {
				sent, err := unix.Sendfile(int(fd), file, &off, int(min(end-off, 1<<30)))
				switch {
				case errors.Is(err, unix.EAGAIN):
					return false
				case errors.Is(err, unix.EINTR):
				case err != nil:
					sendErr = os.NewSyscallError("sendfile", err)
				case sent == 0:
					sendErr = io.ErrUnexpectedEOF
				}
			}
			return true
		})
		return cmp.Or(waitErr, sendErr)
	})
}

// withDescriptor keeps the descriptor from being closed and reused while use runs.
func (f osFile) withDescriptor(use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) { err = use(int(fd)) }) != nil {
		return pathError("use", f.Name(), os.ErrClosed)
	}
	return err
}
