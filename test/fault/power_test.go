package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"caudal/internal/storage/vfs"
)

// A step is one atomic request, and all that a client can see after it.
type step struct {
	name string
	do   func(*machine) error
	// state is empty if the step changes nothing.
	state string
}

// A state lists each topic with its retention, its group's offset and its events as offset=key.
var story = []step{
	{"first start", (*machine).start, "no topics"},
	{"create orders", createTopic("orders"), "orders 604800000 ms, at -1:"},
	{"produce", produce("orders", "a", 10), "orders 604800000 ms, at -1: 0=a"},
	{"change retention", setRetention("orders", "-1"), "orders -1 ms, at -1: 0=a"},
	{"produce a large batch", produce("orders", "b", 300<<10), "orders -1 ms, at -1: 0=a 1=b"},
	{"commit", commitAt("orders", 1), "orders -1 ms, at 1: 0=a 1=b"},
	{"kill and start", restart((*vfs.Mem).Clone), ""},
	{"produce after recovery", produce("orders", "c", 10), "orders -1 ms, at 1: 0=a 1=b 2=c"},
	{"delete records", deleteBefore("orders", 1), "orders -1 ms, at 1: 1=b 2=c"},
	{"create scratch", createTopic("scratch"), "orders -1 ms, at 1: 1=b 2=c; scratch 604800000 ms, at -1:"},
	{"produce to scratch", produce("scratch", "x", 300<<10), "orders -1 ms, at 1: 1=b 2=c; scratch 604800000 ms, at -1: 0=x"},
	{"stop", (*machine).stop, ""},
	{"start", (*machine).start, ""},
	{"delete scratch", deleteTopic("scratch"), "orders -1 ms, at 1: 1=b 2=c"},
	{"create scratch again", createTopic("scratch"), "orders -1 ms, at 1: 1=b 2=c; scratch 604800000 ms, at -1:"},
	{"cut the power and start", restart(func(disk *vfs.Mem) *vfs.Mem { return disk.Crash(rand.New(rand.NewPCG(2, 2)), 0.5) }), ""},
	{"commit again", commitAt("orders", 3), "orders -1 ms, at 3: 1=b 2=c; scratch 604800000 ms, at -1:"},
	{"delete all records", deleteBefore("orders", 3), "orders -1 ms, at 3:; scratch 604800000 ms, at -1:"},
	{"produce to the empty log", produce("orders", "d", 10), "orders -1 ms, at 3: 3=d; scratch 604800000 ms, at -1:"},
	{"last stop", (*machine).stop, ""},
}

// stateAfter is the state once this many steps are done.
func stateAfter(steps int) string {
	for _, s := range slices.Backward(story[:max(1, min(steps, len(story)))]) {
		if s.state != "" {
			return s.state
		}
	}
	panic("the first step has no state")
}

// A cut is the disk as the power failed, while the step after those acknowledged was under way.
type cut struct {
	name         string
	disk         *vfs.Mem
	acknowledged int
}

// cutEverywhere tells the story once, and cuts the power before each change to
// the disk and after each step.
func cutEverywhere(t *testing.T) []cut {
	var (
		mu           sync.Mutex
		cuts         []cut
		acknowledged int
		rng          = rand.New(rand.NewPCG(1, 1))
	)
	m := &machine{t: t, ctx: patient(t), disk: vfs.NewMem()}
	m.beforeChange = func(disk *vfs.Mem, moment string) {
		mu.Lock()
		defer mu.Unlock()
		// The share of unsynced writes that survives. Outside a campaign, the moments take turns at them.
		shares := []float64{0, 0.5, 1}
		if *campaignLength == 0 {
			shares = shares[(len(cuts)+int(*seed%3))%3:][:1]
		}
		for _, keep := range shares {
			name := fmt.Sprintf("%s/%s, keeping %g", story[min(acknowledged, len(story)-1)].name, moment, keep)
			cuts = append(cuts, cut{name, disk.Crash(rng, keep), acknowledged})
		}
	}
	for _, s := range story {
		if err := s.do(m); err != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		mu.Lock()
		acknowledged++
		mu.Unlock()
		m.beforeChange(m.disk, "between steps")
	}
	return cuts
}

func TestPowerCutKeepsWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	cuts := cutEverywhere(t)
	t.Logf("%d cuts", len(cuts))
	for i, c := range cuts {
		if testing.Short() && i%10 > 0 {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			m := &machine{t: t, ctx: patient(t), disk: c.disk}
			must(t, m.start())
			got, before, after := m.state(), stateAfter(c.acknowledged), stateAfter(c.acknowledged+1)
			if got != before && got != after {
				t.Fatalf("found  %q\nwant   %q\nor     %q", got, before, after)
			}
			if strings.HasPrefix(got, "orders") {
				must(t, produce("orders", "new", 10)(m))
			} else {
				must(t, createTopic("orders")(m))
			}
			must(t, m.stop())
		})
	}
}
