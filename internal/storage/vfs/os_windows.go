package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// SyncDir only finds the folder: Windows has no documented way to sync one,
// and leaves names to NTFS's own journal.
func (osFS) SyncDir(dir string) error {
	_, err := os.Stat(dir)
	return err
}

func (osFS) FreeBytes(dir string) (int64, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, pathError("statfs", dir, err)
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return int64(free), pathError("statfs", dir, err)
}

func lock(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}
