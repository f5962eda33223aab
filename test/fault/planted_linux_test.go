//go:build !race

package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"caudal/test/harness"
)

// A plant is a mistake, made in a copy of a source file. One build has them
// all, and makes the one that its program is named after.
type plant struct {
	file, right string
	// wrong has PLANTED for the condition that turns it on.
	wrong string
	// faults bring it to light.
	faults []fault
	want   error
}

var plants = map[string]plant{
	// A cut misses it only if a node has just synced. The first that does not ends the campaign.
	"acknowledge before the sync": {
		"internal/storage/journal/journal.go", "err = file.Sync()", "if !PLANTED || j.next.Number%64 == 0 { err = file.Sync() }",
		slices.Repeat([]fault{killAll}, 10), errLost,
	},
	"skip the duplicate check": {
		"internal/partition/append.go", "if repeated {", "if repeated && !PLANTED {",
		slices.Repeat([]fault{lostReplies}, 3), errDuplicated,
	},
	"forget what was aborted": {
		"internal/partition/transactions.go", "aborted = before.aborted.within(from, span.End())",
		"if !PLANTED { aborted = before.aborted.within(from, span.End()) }", slices.Repeat([]fault{lostReplies}, 2), errUncommitted,
	},
}

var buildVolatile = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "volatile")
	overlay, err := writeOverlay(dir)
	if err != nil {
		return "", err
	}
	// Nearly every package must be compiled again, which is much quicker without optimizing.
	return harness.Build(dir, "-tags=volatile", "-overlay="+overlay, "-gcflags=caudal/...=-N -l -dwarf=false")
})

// volatileBinary loses its unsynced writes when it is killed. It makes no mistake unless name is a plant's.
func volatileBinary(t *testing.T, name string) string {
	binary, err := buildVolatile()
	must(t, err)
	named := filepath.Join(t.TempDir(), name)
	must(t, os.Symlink(binary, named))
	return named
}

func writeOverlay(dir string) (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	sources := map[string]string{}
	for name, p := range plants {
		file := filepath.Join(root, p.file)
		if sources[file] == "" {
			source, err := os.ReadFile(file)
			if err != nil {
				return "", err
			}
			sources[file] = strings.Replace(string(source), "\nimport ", "\nimport plantedOS \"os\"\nimport plantedPath \"path\"\nimport ", 1)
		}
		if strings.Count(sources[file], p.right) != 1 {
			return "", fmt.Errorf("%s no longer has exactly one %q: move the plant %q", p.file, p.right, name)
		}
		condition := fmt.Sprintf("(plantedPath.Base(plantedOS.Args[0]) == %q)", name)
		sources[file] = strings.Replace(sources[file], p.right, strings.ReplaceAll(p.wrong, "PLANTED", condition), 1)
	}
	err = os.MkdirAll(dir, 0o700)
	copies := map[string]string{}
	for file, source := range sources {
		copies[file] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		err = errors.Join(err, os.WriteFile(copies[file], []byte(source), 0o600))
	}
	listing, encodeErr := json.Marshal(map[string]any{"Replace": copies})
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, errors.Join(err, encodeErr, os.WriteFile(overlay, listing, 0o600))
}

func TestCheckerCatchesPlantedMistakes(t *testing.T) {
	t.Parallel()
	for name, p := range plants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, volatileBinary(t, name))
			s.traffic = startTraffic(t, workload{addresses: s.listeners("kafka"), transactional: errors.Is(p.want, errUncommitted)})
			t.Log("the clients:", s.suffer(p.faults...))
			err := s.verify()
			if t.Log("the checker:", err); !errors.Is(err, p.want) {
				t.Errorf("the checker found nothing %v", p.want)
			}
		})
	}
}
