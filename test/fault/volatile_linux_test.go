//go:build !race

package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"caudal/test/harness"
)

var buildVolatile = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "volatile")
	overlay, err := writeOverlay(dir)
	if err != nil {
		return "", err
	}
	flags := []string{"-tags=volatile", "-overlay=" + overlay}
	if *wantedFaults == 0 {
		// Nearly every package must be compiled again, which is much quicker without optimizing.
		flags = append(flags, "-gcflags=caudal/...=-N -l -dwarf=false")
	}
	return harness.Build(dir, flags...)
})

// volatileBinary loses its unsynced writes when it is killed, and takes volatile.Troubles.
// It makes no mistake unless name is a plant's.
func volatileBinary(t *testing.T, name string) string {
	binary, err := buildVolatile()
	must(t, err)
	named := filepath.Join(t.TempDir(), name)
	must(t, os.Symlink(binary, named))
	return named
}

// An overlay has changed sources by their files' names.
type overlay map[string]string

func (o overlay) source(file string) (string, error) {
	if source, changed := o[file]; changed {
		return source, nil
	}
	source, err := os.ReadFile(file)
	return string(source), err
}

// withImport adds one unless it is there, and moves no line.
func withImport(source, name, path string) string {
	clause := fmt.Sprintf("import %s %q; ", name, path)
	if strings.Contains(source, clause) {
		return source
	}
	return strings.Replace(source, "\nimport ", "\n"+clause+"import ", 1)
}

var clockReading = regexp.MustCompile(`([^.\w])time\.(Now|Since|Until)\b`)

// replaceClock changes Caudal's own sources. Changing package time would have every library compiled again.
func (o overlay) replaceClock(dir string) error {
	return filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := o.source(file)
		if strings.Contains(source, "\"time\"\n") && clockReading.MatchString(source) {
			source = clockReading.ReplaceAllString(source, "${1}jumpingClock.$2") + "var _ time.Duration\nvar _ = jumpingClock.Now\n"
			o[file] = withImport(source, "jumpingClock", "caudal/test/fault/volatile/clock")
		}
		return err
	})
}

func writeOverlay(dir string) (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	internal, sources, copies := filepath.Join(root, "internal"), overlay{}, map[string]string{}
	err = errors.Join(sources.plant(internal), sources.replaceClock(internal), os.MkdirAll(dir, 0o700))
	for file, source := range sources {
		copies[file] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		err = errors.Join(err, os.WriteFile(copies[file], []byte(source), 0o600))
	}
	listing, encodeErr := json.Marshal(map[string]any{"Replace": copies})
	name := filepath.Join(dir, "overlay.json")
	return name, errors.Join(err, encodeErr, os.WriteFile(name, listing, 0o600))
}
