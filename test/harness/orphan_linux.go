package harness

import (
	"os/exec"
	"syscall"
)

// EndWithParent has the kernel kill cmd if this process dies, so that a test that times out leaves nothing running.
func EndWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
