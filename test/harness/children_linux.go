package harness

import (
	"os/exec"
	"syscall"
)

// EndWithParent has the kernel kill cmd if this process dies, so that a test that times out leaves nothing running.
func EndWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// holdForks lets no child start until release is called.
func holdForks() (release func()) {
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}
