//go:build !race

package fault

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A plant is a mistake, made in copies of source files. One build has them
// all, and makes the one that its program is named after.
type plant struct {
	edits []edit
	// faults bring it to light.
	faults []fault
	want   error
}

// In wrong, PLANTED stands for the condition that turns it on.
type edit struct{ file, right, wrong string }

var plants = map[string]plant{
	// A cut misses it only if the node has just synced. The first that does not ends the campaign.
	"acknowledge before the sync": {[]edit{
		{"storage/journal/journal.go", "err = file.Sync()", "if !PLANTED || j.next.Number%64 == 0 { err = file.Sync() }"},
		// The node would notice the loss itself.
		{"storage/journal/reached.go", "if err != nil || len(data) < 8", "if PLANTED || err != nil || len(data) < 8"},
	}, slices.Repeat([]fault{killAll}, 10), errLost},

	"skip the duplicate check": {[]edit{
		{"partition/append.go", "if repeated {", "if repeated && !PLANTED {"},
	}, slices.Repeat([]fault{lostReplies}, 3), errDuplicated},

	"answer a repeat with another offset": {[]edit{
		{"partition/append.go", "= original.offset, original.appendTime", "= original.offset, original.appendTime; if PLANTED { a.Offset /= 2 }"},
	}, slices.Repeat([]fault{lostReplies}, 3), errMoved},

	"forget what was aborted": {[]edit{
		{"partition/transactions.go", "aborted = before.aborted.within(from, span.End())", "if !PLANTED { aborted = before.aborted.within(from, span.End()) }"},
	}, slices.Repeat([]fault{lostReplies}, 2), errUncommitted},

	"keep events from readers": {[]edit{
		{"partition/read.go", "return span, status, p.explain(segments, err)", "if PLANTED && from > 0 { span = segment.Span{} }; return span, status, p.explain(segments, err)"},
	}, slices.Repeat([]fault{lostReplies}, 10), errStalled},
}

// plant goes in order, so that the build finds its last result in the cache.
func (o overlay) plant(dir string) error {
	for _, name := range slices.Sorted(maps.Keys(plants)) {
		for _, e := range plants[name].edits {
			file := filepath.Join(dir, e.file)
			source, err := o.source(file)
			if err != nil {
				return err
			}
			if strings.Count(source, e.right) != 1 {
				return fmt.Errorf("%s no longer has exactly one %q: move the plant %q", file, e.right, name)
			}
			condition := fmt.Sprintf("(plantedPath.Base(plantedOS.Args[0]) == %q)", name)
			source = strings.Replace(source, e.right, strings.ReplaceAll(e.wrong, "PLANTED", condition), 1)
			o[file] = withImport(withImport(source, "plantedOS", "os"), "plantedPath", "path")
		}
	}
	return nil
}

func TestCheckerCatchesPlantedMistakes(t *testing.T) {
	t.Parallel()
	for name, p := range plants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startAlone(t, volatileBinary(t, name))
			s.traffic = startTraffic(t, workload{addresses: s.listeners("kafka"), transactional: errors.Is(p.want, errUncommitted)})
			if errors.Is(p.want, errStalled) {
				// The short wait begins once there are events, however slow the machine is.
				must(t, s.awaitState(s.ctx, func() error {
					if s.steps[activity{producing, 1}] < producers[1].stride {
						return errors.New("too few events are acknowledged")
					}
					return nil
				}))
				s.patience = 3 * time.Second
			}
			err := s.suffer(p.faults...)
			if t.Log("the clients:", err); !errors.Is(err, p.want) {
				err = s.verify()
			}
			if t.Log("the checker:", err); !errors.Is(err, p.want) {
				t.Errorf("the checker found nothing %v", p.want)
			}
		})
	}
}
