package vfs_test

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"

	"caudal/internal/storage/vfs"
)

func TestFilesWaitForADescriptor(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "file")
	must(t, vfs.WriteAtomic(vfs.OS, name, nil))
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	synctest.Test(t, func(t *testing.T) {
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max}))
		done := make(chan error, 2)
		go func() { done <- vfs.WriteAtomic(vfs.OS, name, []byte("kept")) }()
		go func() { done <- vfs.OS.SyncDir(dir) }()
		synctest.Wait()
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
		must(t, errors.Join(<-done, <-done))
	})
}
