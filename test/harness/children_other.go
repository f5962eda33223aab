//go:build !linux

package harness

import "os/exec"

// EndWithParent does nothing here: only Linux can tie a child's life to its parent's.
func EndWithParent(*exec.Cmd) {}

// holdForks does nothing here, where opening a socket may itself take the lock on forks.
func holdForks() (release func()) { return func() {} }
