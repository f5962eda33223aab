package coordinator_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
)

func TestTheLogStaysInProportionToTheLiveState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, valueBytes, writes = 200, 1000, 10_000
		log := newLog()
		c := start(t, log)
		c.set("litter", "useless")
		for i := range writes {
			c.set(fmt.Sprint(i%keys), fmt.Sprintf("%0*d", valueBytes, i))
			if status := log.Status(); status.End-status.Start > 5*keys {
				t.Fatalf("after %d writes to %d keys the log holds %d records", i, keys, status.End-status.Start)
			}
		}
		if written := log.Status().End; written > writes*3/2 {
			t.Errorf("%d writes cost %d records", writes, written)
		}
		expect(t, "", start(t, log.clone()).get("litter"))
	})
}

func TestCompactionSurvivesACrashAtEveryPoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		var crashes []*fakeLog
		log.before = func() error {
			crashes = append(crashes, log.clone())
			return nil
		}
		c := start(t, log)
		rng := rand.New(rand.NewPCG(1, 2))
		before, longestCompaction := map[string]string{}, 0
		for i := range 150 {
			key, value := fmt.Sprint(rng.IntN(20)), ""
			if rng.IntN(5) > 0 {
				value = fmt.Sprint(i, strings.Repeat("x", 100<<10)) // so that the live state takes several batches
			}
			crashes = nil
			expect(t, "ok", c.set(key, value))
			after := maps.Clone(before)
			if after[key] = value; value == "" {
				delete(after, key)
			}
			// The first crash comes ahead of the operation's own batch.
			for point, crashed := range append(crashes, log.clone()) {
				want := after
				if point == 0 {
					want = before
				}
				restarted := start(t, crashed)
				if got, err := restarted.contents(); err != nil || !maps.Equal(got, want) {
					t.Fatalf("operation %d, crash %d: %d keys came back, want %d; error %v", i, point, len(got), len(want), err)
				}
				restarted.Close()
			}
			before, longestCompaction = after, max(longestCompaction, len(crashes))
		}
		if longestCompaction < 5 {
			t.Errorf("no compaction took several batches: the most changes for one operation were %d", longestCompaction)
		}
	})
}
