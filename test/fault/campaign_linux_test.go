//go:build !race

package fault

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

var (
	wantedFaults = flag.Int("faults", 0, "have TestCampaign inject this many faults, of every kind")
	clusters     = flag.Int("clusters", 3, "how many clusters share those faults at a time")
)

var everyFault = []fault{
	kill.lasting(), kill.brief(), pause.lasting(), pause.brief(), crashDuringPause, killAll, rollingRestart, wipe,
	isolate.lasting(), isolate.brief(), mute.lasting(), mute.brief(), deafen.lasting(), deafen.brief(),
	cutLink.lastingBetweenTwo(), cutLink.brief(), cutOneWay.lastingBetweenTwo(), cutOneWay.brief(), cutAllWays.brief(), lostReplies,
	joinAndLeave, dropAndCopy, clockAhead.brief(), clockBehind.brief(), clockAheadAndKill,
	slowDisk.brief(), noRoom.brief(), fullDisk.lasting(), failingSync.lasting(), failingSync.brief(),
	harmedSegment, harmedJournal, harmedCheckpoint, harmedCheckpoints,
}

// quickFaults are one of each family that the released binary's campaign lacks.
var quickFaults = []fault{killAll, crashDuringPause, clockAheadAndKill, failingSync.lasting(), joinAndLeave, harmedSegment}

// TestCampaign runs the whole product in episodes, each on a new cluster that is checked and then
// deleted. So memory and disk stay bounded, and a failure has a short history and a seed of its own.
func TestCampaign(t *testing.T) {
	t.Parallel()
	if *wantedFaults == 0 {
		runEpisode(t, *seed, quickFaults)
		return
	}
	var (
		mu       sync.Mutex
		total    = counts{}
		episodes sync.WaitGroup
		room     = make(chan struct{}, max(*clusters, 1))
		began    = time.Now()
	)
	for seed, left := *seed, *wantedFaults; left > 0; seed, left = seed+1, left-len(everyFault) {
		var faults []fault
		for _, i := range rand.New(rand.NewPCG(seed, 1)).Perm(len(everyFault))[:min(left, len(everyFault))] {
			faults = append(faults, everyFault[i])
		}
		room <- struct{}{}
		episodes.Go(func() {
			defer func() { <-room }()
			var done counts
			if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { done = runEpisode(t, seed, faults) }) {
				done = counts{"episodes failed, and not counted here": 1}
			}
			mu.Lock()
			defer mu.Unlock()
			for what, n := range done {
				total[what] += n
			}
		})
	}
	episodes.Wait()
	report := fmt.Sprintf("in %v:", time.Since(began).Round(time.Second))
	for _, what := range slices.Sorted(maps.Keys(total)) {
		report += fmt.Sprintf("\n%10d  %s", total[what], what)
	}
	t.Log(report)
}

func runEpisode(t *testing.T, seed uint64, faults []fault) counts {
	lake := t.TempDir()
	s := startSite(t, volatileBinary(t, "caudal"), "--capture-destination=default="+lake, "--scrub-interval=2s", "--scrub-rate=256MiB")
	s.rng = rand.New(rand.NewPCG(seed, 0))
	s.traffic = startTraffic(t, workload{addresses: s.listeners("kafka"), transactional: true, whole: &product{
		amqpAddresses: s.listeners("amqp"), httpAddresses: s.listeners("http"), lake: lake,
		rootKey: s.nodes[0].ConnectionString, operatorKey: s.nodes[0].OperatorConnectionString,
	}})
	must(t, s.suffer(faults...))
	s.verifyCopies()

	done := counts{"episodes passed": 1, "events acknowledged: compacted topic": len(s.table), "offset commits sent": len(s.commits)}
	maps.Copy(done, s.effects)
	for name, n := range s.struck {
		done["faults"] += n
		done["faults: "+name] += n
	}
	for a, steps := range s.steps {
		if a.kind == producing {
			done["events acknowledged: "+producers[a.index].protocol] += steps
		} else if slices.Contains(fates, fate(a.kind)) {
			done["transactions "+a.kind] += steps
		}
	}
	return done
}
