package usage

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/peer"
	"caudal/internal/storage/vfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// unsteady loses commits or their answers, and lets a lost commit arrive late.
type unsteady struct {
	*ledger.Ledger
	luck *rand.Rand // nil once it is steady
	late []ledger.Commit
}

func (u *unsteady) Commit(ctx context.Context, book ledger.Book, c ledger.Commit) (uint64, error) {
	for _, late := range u.late {
		_, _ = u.Ledger.Commit(ctx, book, late)
	}
	if u.late = nil; u.luck != nil {
		switch u.luck.IntN(4) {
		case 0:
			u.late = append(u.late, c)
			fallthrough
		case 1:
			return 0, coordinator.ErrUnavailable
		case 2:
			_, _ = u.Ledger.Commit(ctx, book, c)
			return 0, coordinator.ErrUnavailable
		}
	}
	return u.Ledger.Commit(ctx, book, c)
}

func open(t *testing.T) (*Recorder, *unsteady) {
	c := clustertest.Open(t, vfs.NewMem()).Cluster
	l := &unsteady{Ledger: ledger.Open(c, peer.NewRouter(c, 1<<20), clustertest.Logger)}
	t.Cleanup(l.Close)
	r := Open(Options{Cluster: c, Ledger: l, Logger: clustertest.Logger, Prices: map[string]float64{"throughput-unit-hour": 0.03, "gb-in": 0.1}})
	t.Cleanup(r.Close)
	return r, l
}

// gone is traffic of a namespace that no longer exists.
func gone(units int, bytes int64) []broker.Traffic {
	return []broker.Traffic{{
		ID: cluster.ID{1}, Namespace: "shop", PeakUnits: [cluster.UnitKinds]int{units},
		Topics: []broker.TopicTraffic{{Counts: broker.Counts{broker.BytesIn: bytes}}, {Counts: broker.Counts{broker.CapturedBytes: 1}}},
	}}
}

func TestNothingIsCountedTwiceOrLost(t *testing.T) {
	r, l := open(t)
	l.luck = rand.New(rand.NewPCG(7, 0))
	// The days straddle the age at which hours are folded.
	first, failures := time.Now().Truncate(day).Add(-(hourlyDays+1)*day), 0
	for hour := range 48 {
		for _, units := range []int{1, 3, 2} {
			r.Add(first.Add(time.Duration(hour)*time.Hour), gone(units, 1e9))
			if r.folded = time.Now().Truncate(day); hour >= 24 {
				r.folded = time.Time{} // The first day is over.
			}
			if r.Flush(t.Context()) != nil {
				failures++
			}
		}
	}
	l.luck, r.folded = nil, time.Time{}
	r.Add(first, gone(0, 0))
	if err := r.Flush(t.Context()); err != nil || failures == 0 {
		t.Fatalf("the last flush gave %v after %d failures", err, failures)
	}
	want := Line{Namespace: "shop", Deleted: true, ThroughputUnitHours: 144, Traffic: Traffic{BytesIn: 144e9, CapturedBytes: 145}, Cost: 18.72}
	if got := must(r.Report(t.Context(), nil, Period{From: first})); len(got.Namespaces) != 2 || got.Namespaces[1] != want || got.Cost != want.Cost {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for from, want := range map[time.Duration]int64{90 * time.Minute: 72, day + 90*time.Minute: 3} {
		period := Period{first.Add(from), first.Add(from + time.Minute)}
		if got := must(r.Report(t.Context(), nil, period)).Of("Shop"); got.Namespaces[0].ThroughputUnitHours != want {
			t.Errorf("%v gives %+v, want %d unit-hours", period, got, want)
		}
	}
	if stored := must(l.ReadAll(t.Context(), r.book.name, ledger.Query{})); len(stored.Entries) != 1+24+1 {
		t.Errorf("the book has %d entries, want a day, 24 hours and a receipt", len(stored.Entries))
	}
	own := r.Cluster.View().Namespace(cluster.DefaultNamespace)
	if got := must(r.Report(t.Context(), own, Period{From: first})); len(got.Namespaces) != 1 || got.Cost != 0 {
		t.Errorf("another namespace sees %+v", got)
	}
}

func TestPeriods(t *testing.T) {
	at := func(text string) time.Time { return must(time.Parse(time.DateTime, text)) }
	now := at("2026-03-10 12:30:00")
	for given, want := range map[Period]Period{
		{}:                              {at("2026-03-01 00:00:00"), at("2026-03-10 13:00:00")},
		{To: at("2026-03-01 00:00:00")}: {at("2026-02-01 00:00:00"), at("2026-03-01 00:00:00")},
	} {
		if got := must(given.Whole(now)); got != want {
			t.Errorf("%v gives %v, want %v", given, got, want)
		}
	}
	if _, err := (Period{From: now.Add(time.Hour)}).Whole(now); !errors.Is(err, cluster.ErrInvalid) {
		t.Errorf("a period that ends before it begins gives %v", err)
	}
}

func TestPrices(t *testing.T) {
	got := must(ParsePrices([]string{" GB_in = 0.5", "million-events-in=2e-2"}))
	if !maps.Equal(got, map[string]float64{"gb-in": 0.5, "million-events-in": 0.02}) {
		t.Errorf("got %v", got)
	}
	for _, bad := range [][]string{{"gb-in"}, {"gb-in=0", "5"}, {"gb-in=-1"}, {"gb-in=NaN"}, {"gb-in=Inf"}, {"tb-in=1"}, {"gb-in=1", "GB-IN=2"}} {
		if _, err := ParsePrices(bad); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}
