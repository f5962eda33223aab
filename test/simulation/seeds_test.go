package simulation

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Blocks of seeds run side by side, each until its first failure.
const seedsPerBlock = 1000

var (
	onlySeed                   = flag.Uint64("seed", 0, "run this seed alone, and tell its story")
	firstSeed, lastSeed uint64 = 1, 200
)

func TestMain(m *testing.M) {
	flag.Func("seeds", "run the seeds from 1 to `N`, or those in a range such as 5001-9000 (default 200)", func(text string) error {
		first, last, isRange := strings.Cut(text, "-")
		if !isRange {
			first, last = "1", text
		}
		var errFirst, errLast error
		firstSeed, errFirst = strconv.ParseUint(first, 10, 63)
		if lastSeed, errLast = strconv.ParseUint(last, 10, 63); errFirst != nil || errLast != nil || lastSeed < firstSeed {
			return errors.New("neither a count nor a rising range")
		}
		return nil
	})
	// A world is a few megabytes, and makes many times that in garbage.
	debug.SetGCPercent(1000)
	m.Run()
}

// coverage counts what has happened.
type coverage map[string]int

const thinnedImages = "copies rebuilt from a compacted one"

func (c coverage) String() (lines string) {
	for _, what := range slices.Sorted(maps.Keys(c)) {
		lines += fmt.Sprintf("\n%10d  %s", c[what], what)
	}
	return lines
}

func TestFaultsLoseNothing(t *testing.T) {
	if *onlySeed != 0 {
		t.Log(runSeed(t, *onlySeed, func(line string) { t.Log(line) }))
		return
	}
	var mu sync.Mutex
	total := coverage{}
	t.Cleanup(func() {
		t.Logf("seeds %d to %d covered:%v", firstSeed, lastSeed, total)
		if !t.Failed() && total["seeds passed"] >= 200 && total[thinnedImages] == 0 {
			t.Error("no copy was rebuilt from a compacted one")
		}
	})
	for first := firstSeed; first <= lastSeed; first += seedsPerBlock {
		last := min(first+seedsPerBlock-1, lastSeed)
		t.Run(fmt.Sprint(first, "-", last), func(t *testing.T) {
			t.Parallel()
			for seed := first; seed <= last; seed++ {
				covered := runSeed(t, seed, nil)
				mu.Lock()
				for what, n := range covered {
					total[what] += n
				}
				mu.Unlock()
			}
		})
	}
}

// In each, a leader demotes the only other voter, sends it one more entry, and loses power before its own sync.
func TestAVoterLearnsOfACommitThatItHasForgotten(t *testing.T) {
	for _, seed := range []uint64{75812, 97736, 98183} {
		runSeed(t, seed, nil)
	}
}

// A follower takes an image without leaving the in-sync set. The image would pin its leader's log, and so stop compaction.
func TestALeaderDoesNotSleepOnAnImage(t *testing.T) { runSeed(t, 70026, nil) }

func TestASeedReplays(t *testing.T) {
	story := func(seed uint64) (lines []string) {
		runSeed(t, seed, func(line string) { lines = append(lines, line) })
		return lines
	}
	for _, seed := range []uint64{1, 2, 3, compactingEvery, largeEvery} {
		if first := story(seed); len(first) == 0 || !slices.Equal(first, story(seed)) {
			t.Errorf("seed %d told two stories", seed)
		}
	}
}

// These share no factor with each other, or with the numbers that choose the rest of a world.
const (
	largeEvery      = 13
	compactingEvery = 11
)

// runSeed makes the world that a seed chooses, and runs it to its end.
func runSeed(t *testing.T, seed uint64, listener func(line string)) coverage {
	size, workload, name := small, runProducers, "producers"
	if seed%largeEvery == 0 {
		size = large
	}
	if seed%compactingEvery == 0 {
		workload, name = runCompaction, "compaction"
	}
	w := newWorld(t, seed, size.nodes[seed%3], func(w *world) {
		w.listener, w.slowDisks, w.rebuildRate = listener, seed%2 == 0, 20_000<<(seed%5)
	})
	defer func() {
		for _, stop := range w.coroutines {
			stop()
		}
		if failure := recover(); failure != nil {
			t.Errorf("seed %d, at %s: %v\n%s", seed, w.age, failure, debug.Stack())
		}
	}()
	workload(w, size)
	for _, n := range w.nodes {
		if len(n.broken) > 0 {
			w.fail("sound replicas call themselves broken: %v", n.broken)
		}
	}
	for _, g := range w.groups {
		w.covered["events committed"] += int(g.end)
		w.covered["terms with a leader"] += len(g.leaders)
	}
	w.covered["seeds passed"]++
	w.covered["seeds of "+name+" in a "+size.name+" world"]++
	w.covered["seconds simulated"] += int(w.age.Round(time.Second).Seconds())
	return w.covered
}

func runProducers(w *world, size size) {
	if size.twoGroups || w.rng.IntN(4) > 0 {
		w.addGroup(2, w.someNodes(3)...)
	}
	if size.twoGroups || len(w.groups) == 0 {
		w.addGroup(1+2*w.rng.IntN(2), w.someNodes(1+2*w.rng.IntN(2))...)
	}
	var producers []*producer
	for _, g := range w.groups {
		producers = append(producers, g.produce(1, 130*time.Millisecond), g.produce(2, 470*time.Millisecond))
	}
	w.suffer(size)
	for _, p := range producers {
		p.finish()
		w.covered["outcomes left unknown, and retried"] += p.unknown
	}
	w.awaitRest()
	for _, g := range w.groups {
		g.checkWhole()
		g.write(3, 0, 10)
	}
}
