// Package harness builds the caudal binary and runs it as a child process, for tests and benchmarks that must see
// what a user sees. It does not depend on package testing.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Build compiles the caudal command into dir, with further flags for `go build`, and returns its path. The working
// directory must be inside the source tree. Without flags, it takes the binary that CAUDAL_TEST_BINARY names, if
// any, which spares a run of many suites a link for each.
func Build(dir string, flags ...string) (string, error) {
	if built := os.Getenv("CAUDAL_TEST_BINARY"); built != "" && len(flags) == 0 {
		return built, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	binary, err := filepath.Abs(filepath.Join(dir, "caudal"))
	if err != nil {
		return "", err
	}
	build := exec.Command("go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"./cmd/caudal"})...)
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build caudal: %w\n%s", err, out)
	}
	return binary, nil
}

// Root returns the top folder of the source tree, also when called from a nested module.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "caudal").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("find the source tree: %w\n%s", err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
