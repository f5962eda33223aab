package quota

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var start = time.Unix(1_900_000_000, 0)

func TestAClientThatPausesAsToldGetsItsRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var buckets Buckets[string]
		perSecond := rapid.Int64Range(100, 1<<20).Draw(t, "rate")
		now, total := start, 0
		for _, n := range rapid.SliceOf(rapid.IntRange(1, 4<<20)).Draw(t, "requests") {
			now, total = now.Add(buckets.Charge(now, "shop", "till", perSecond, n)), total+n
			want := max(time.Duration(float64(total)/float64(perSecond)*float64(time.Second))-Burst, 0)
			if (now.Sub(start) - want).Abs() > time.Millisecond {
				t.Fatalf("%d bytes took %v, want %v", total, now.Sub(start), want)
			}
		}
	})
}

func TestIdlenessSavesOneBurstAndANewRateRepaysTheDebt(t *testing.T) {
	var buckets Buckets[string]
	for i, step := range []struct {
		at        time.Duration
		member    string
		perSecond int64
		n         int
		want      time.Duration
	}{
		{0, "till", 1000, 9000, 8 * time.Second},
		{0, "door", 1000, 1000, 0},
		{time.Hour, "till", 1000, 3000, 2 * time.Second},
		{time.Hour, "till", 4000, 2000, time.Second},
		{2 * time.Hour, "till", 10, 20, time.Second},
	} {
		if got := buckets.Charge(start.Add(step.at), "shop", step.member, step.perSecond, step.n); got != step.want {
			t.Errorf("step %d: %v, want %v", i, got, step.want)
		}
	}
}

func TestAFloodOfNamesGetsNeitherMemoryNorRate(t *testing.T) {
	var buckets Buckets[string]
	var pause time.Duration
	for i := range MaxBuckets + 100 {
		pause = buckets.Charge(start, "shop", fmt.Sprint(i), 1000, 1000)
	}
	if len(buckets.buckets) != MaxBuckets+1 || pause != 99*time.Second {
		t.Errorf("%d buckets, and the last name pauses %v", len(buckets.buckets), pause)
	}
	if pause := buckets.Charge(start, "bank", "vault", 1000, 1000); pause != 0 {
		t.Errorf("another account pauses %v", pause)
	}
	buckets.Charge(start.Add(2*time.Second), "shop", "late", 1000, 1)
	if len(buckets.buckets) != 2 {
		t.Errorf("%d buckets, want the new one and the one in debt", len(buckets.buckets))
	}
}
