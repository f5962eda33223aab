package vfs

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// Go keeps these two as they are for outside callers: see go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// awaitDisk makes a system call on a descriptor, and gives up its processor first. An ordinary call can keep that
// for 10 ms or more, so that as many syncs as there are processors would stop every other goroutine.
func awaitDisk(call uintptr, fd int) error {
	if errno := callWithoutProcessor(call, uintptr(fd)); errno != 0 {
		return errno
	}
	return nil
}

// The stack must not grow, nor the race detector run, between the two calls to the runtime.
//
//go:nosplit
//go:norace
func callWithoutProcessor(call, argument uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(call, argument, 0, 0, 0, 0, 0)
	exitsyscall()
	return errno
}
