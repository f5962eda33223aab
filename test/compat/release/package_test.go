// Package release tries what users install: the Debian package, and the settings in the Compose and Kubernetes files.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"caudal/test/harness"
)

const source = "../../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := harness.Output(cmd)
	must(t, err)
	return out
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func start(t *testing.T, binary string, args ...string) (*harness.Process, error) {
	node, err := harness.Start(binary, t.TempDir(), args...)
	if err == nil {
		t.Cleanup(func() { must(t, node.Kill()) })
	}
	return node, err
}

func TestThePackageServesByItsOwnUnitAndSettings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	built, err := harness.Build(dir)
	must(t, err)
	run(t, "", source+"/scripts/package-debian", built, built, dir+"/caudal.deb")
	root := dir + "/root"
	run(t, "", "dpkg-deb", "--extract", dir+"/caudal.deb", root)

	_, command, _ := strings.Cut(read(t, root, "lib/systemd/system/caudal.service"), "ExecStart=")
	command, _, _ = strings.Cut(command, "\n")
	words := strings.Fields(strings.ReplaceAll(" "+command, " /", " "+root+"/"))
	binary := words[0]
	node, err := start(t, binary, words[2:]...)
	must(t, err)
	run(t, "", binary, "topic", "create", "orders", "--data-dir", node.DataDir)
	run(t, "3 apples\n", binary, "produce", "orders", "--data-dir", node.DataDir)

	for want, got := range map[string]string{
		"3 apples":          run(t, "", binary, "consume", "orders", "--from-beginning", "--exit-at-end", "--data-dir", node.DataDir),
		`"platform":"`:      run(t, "", binary, "version", "--json"),
		"\ndescribe\t":      run(t, "", binary, "__complete", "topic", "de"),
		"BEGIN CERTIFICATE": run(t, "", binary, "ca", "--data-dir", node.DataDir),
		"__start_caudal":    read(t, root, "usr/share/bash-completion/completions/caudal"),
		"etcd.io/raft":      read(t, root, "usr/share/doc/caudal/copyright"),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %.300q", want, got)
		}
	}
}
