//go:build !linux

package harness

import "os/exec"

// EndWithParent does nothing here: only Linux can tie a child's life to its parent's.
func EndWithParent(*exec.Cmd) {}
