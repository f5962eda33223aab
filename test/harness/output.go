package harness

import (
	"fmt"
	"os/exec"
	"strings"
)

// Output runs cmd and returns what it printed. Its error holds the command's complaints.
func Output(cmd *exec.Cmd) (string, error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, Tail(complaints.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

// Tail is as much of a log's end as a failed test should show.
func Tail(text string) string { return text[max(0, len(text)-4000):] }
