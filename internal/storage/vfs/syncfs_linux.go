package vfs

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Before Linux 5.8, syncfs did not report a failed write.
var syncfsReports = sync.OnceValue(func() bool {
	var system unix.Utsname
	var major, minor int
	if unix.Uname(&system) != nil {
		return false
	}
	_, err := fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 8)
})

// SyncWhole trusts only ext4 and XFS, since syncfs may do nothing at all on FUSE and its like.
// The folder is opened first, so that it hears of every write that fails from then on.
func (osFS) SyncWhole(dir string, write func() error) (err error) {
	folder, err := openPatiently(dir, os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return ErrNoWholeSync
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	return osFile{folder}.withDescriptor(func(fd int) error {
		var disk unix.Statfs_t
		if unix.Fstatfs(fd, &disk) != nil || disk.Type != unix.EXT4_SUPER_MAGIC && disk.Type != unix.XFS_SUPER_MAGIC || !syncfsReports() {
			return ErrNoWholeSync
		}
		if err := write(); err != nil {
			return err
		}
		return pathError("sync the disk of", dir, awaitDisk(unix.SYS_SYNCFS, fd))
	})
}
