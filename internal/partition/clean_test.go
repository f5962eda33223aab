package partition

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

const hour = 3600_000

func compacted(change func(*Compaction)) Config {
	config := Config{RetentionMs: -1, RetentionBytes: -1, SegmentBytes: 1500, SegmentMs: 60_000}
	config.Compaction = Compaction{Enabled: true, MaxLagMs: math.MaxInt64, TombstoneMs: hour}
	if change != nil {
		change(&config.Compaction)
	}
	return config
}

// keyed takes "key=value", or "key" for a tombstone.
func keyed(codec record.Codec, pairs ...string) record.Batch {
	builder := record.Builder{Codec: codec}
	for _, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "=")
		r := record.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
		if hasValue {
			r.Value = []byte(value)
		}
		builder.Add(r)
	}
	return builder.Batch()
}

// cleanAfter lets time pass in a synctest bubble, and then compacts as far as is due.
func cleanAfter(t *testing.T, p *Partition, wait time.Duration, maxKeys int) {
	t.Helper()
	time.Sleep(wait)
	for rewrites := uint64(math.MaxUint64); rewrites != p.segments.Load().Cleaning().Rewrites; {
		rewrites = p.segments.Load().Cleaning().Rewrites
		must(t, p.clean(t.Context(), time.Now(), maxKeys))
		time.Sleep(time.Second)
	}
}

func stateOf(events []event) map[string]event {
	state := map[string]event{}
	for _, e := range events {
		if state[e.key] = e; e.tombstone {
			delete(state, e.key)
		}
	}
	return state
}

// history writes at random, and knows what a reader of committed data should get.
type history struct {
	rng       *rand.Rand
	committed []event
	writers   [3]struct {
		sequence int32
		ended    int64
		open     []event
	}
}

func (h *history) write(t *testing.T, p *Partition) {
	id := h.rng.IntN(len(h.writers) + 1)
	if id < len(h.writers) && h.rng.IntN(3) == 0 {
		h.end(t, p, id)
		return
	}
	var pairs []string
	for range 1 + h.rng.IntN(5) {
		pair := fmt.Sprint("k", h.rng.IntN(12))
		if h.rng.IntN(4) > 0 {
			pair += "=" + strings.Repeat("v", h.rng.IntN(90))
		}
		pairs = append(pairs, pair)
	}
	b, serial, list := keyed(record.Codec(h.rng.IntN(2))*record.Snappy, pairs...), int64(0), &h.committed
	if id < len(h.writers) {
		w := &h.writers[id]
		b, serial, list = transactional(int64(id), 0, w.sequence, b), w.ended+1, &w.open
		w.sequence += int32(len(pairs))
	}
	offset, err := writeAs(p, serial, b)
	must(t, err)
	for i, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "=")
		*list = append(*list, event{offset + record.Offset(i), key, value, !hasValue})
	}
}

func (h *history) end(t *testing.T, p *Partition, id int) {
	w, commit := &h.writers[id], h.rng.IntN(3) > 0
	w.ended++
	if write(t, p, marker(int64(id), 0, w.ended, commit)); commit {
		h.committed = append(h.committed, w.open...)
		slices.SortFunc(h.committed, func(a, b event) int { return int(a.offset - b.offset) })
	}
	w.open = nil
}

func (h *history) endAll(t *testing.T, p *Partition) {
	for id := range h.writers {
		h.end(t, p, id)
	}
}

// check demands that a reader gets only committed events, and from them the right state.
func (h *history) check(t *testing.T, p *Partition) []event {
	t.Helper()
	got, stable := readCommitted(t, p), p.Status().Stable
	want := slices.DeleteFunc(slices.Clone(h.committed), func(e event) bool { return e.offset >= stable })
	for i, e := range got {
		if !slices.Contains(want, e) || i > 0 && e.offset <= got[i-1].offset {
			t.Fatalf("a reader gets %+v", e)
		}
	}
	if !maps.Equal(stateOf(got), stateOf(want)) {
		t.Fatalf("a reader ends with\n%v\nwant\n%v", stateOf(got), stateOf(want))
	}
	if last, err := p.LastEvent(stable); err != nil || len(got) > 0 && last.Offset != got[len(got)-1].offset {
		t.Fatalf("the last event is %+v, %v", last, err)
	}
	return got
}

func TestCompactionKeepsTheNewestCommittedEventOfEachKey(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, h, config := newRig(t, vfs.NewMem()), &history{rng: rand.New(rand.NewPCG(seed, 1))}, compacted(nil)
				p := r.open(1, config)
				for range 8 {
					for range 20 {
						h.write(t, p)
					}
					cleanAfter(t, p, []time.Duration{10 * time.Second, 2 * time.Minute, time.Hour}[h.rng.IntN(3)], 1+h.rng.IntN(20))
					if h.rng.IntN(3) == 0 {
						r = r.restart()
						p = r.open(1, config)
					}
					h.check(t, p)
				}
				h.endAll(t, p)
				cleanAfter(t, p, time.Hour, 5)
				cleanAfter(t, p, time.Hour, 5)
				cleanAfter(t, p, time.Hour, 5)
				live := len(stateOf(h.committed))
				if got := h.check(t, p); len(got) != live {
					t.Errorf("%d events are left for %d keys", len(got), live)
				}
				files, err := r.disk.List(p.segments.Load().Dir())
				must(t, err)
				state := p.segments.Load().State()
				if len(files) != len(state.Segments) || len(p.transactions.aborted) > 0 || state.Cleaning.Due != 0 || p.Bytes() > int64(400*live+600) {
					t.Errorf("left: files %v, aborted %v, %d bytes, %+v", files, p.transactions.aborted, p.Bytes(), state.Cleaning)
				}
			})
		})
	}
}

func TestCompactionSurvivesAPowerCutAtEveryOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h, config := newRig(t, vfs.NewMem()), &history{rng: rand.New(rand.NewPCG(3, 1))}, compacted(nil)
		p := r.open(1, config)
		for range 40 {
			h.write(t, p)
		}
		h.endAll(t, p)
		var mu sync.Mutex
		var images []*vfs.Mem
		r.disk.SetHook(func(vfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, r.disk.Crash(h.rng, []float64{0, 0.5, 1}[len(images)%3]))
			return nil
		})
		cleanAfter(t, p, time.Hour, maxPassKeys)
		cleanAfter(t, p, time.Hour, maxPassKeys)
		must(t, r.host.Close())
		if len(images) < 50 {
			t.Fatalf("only %d operations", len(images))
		}
		for _, disk := range images {
			after := newRig(t, disk)
			p := after.open(1, config)
			h.check(t, p)
			cleanAfter(t, p, time.Hour, maxPassKeys)
			if got := h.check(t, p); len(got) > 12 {
				t.Fatalf("%d events are left for 12 keys", len(got))
			}
			must(t, after.host.Close())
		}
	})
}

func TestSettingsSayWhenEventsGo(t *testing.T) {
	type step struct {
		wait time.Duration
		left string
	}
	for name, c := range map[string]struct {
		change func(*Compaction)
		steps  []step
	}{
		"tombstones":  {nil, []step{{30 * time.Second, "a a b b"}, {time.Minute, "a b"}, {59 * time.Minute, "a b"}, {time.Minute, "a"}}},
		"least lag":   {func(c *Compaction) { c.MinLagMs = hour }, []step{{59 * time.Minute, "a a b b"}, {time.Minute, "a b"}}},
		"largest lag": {func(c *Compaction) { c.MaxLagMs = 20_000 }, []step{{10 * time.Second, "a a b b"}, {10 * time.Second, "a b"}}},
		"off":         {func(c *Compaction) { c.Enabled = false }, []step{{3 * time.Hour, "a a b b"}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newRig(t, vfs.NewMem()).open(1, compacted(c.change))
				write(t, p, keyed(record.Gzip, "a=1", "a=2", "b=1", "b"))
				for i, step := range c.steps {
					cleanAfter(t, p, step.wait, maxPassKeys)
					var left []string
					for _, e := range readCommitted(t, p) {
						left = append(left, e.key)
					}
					if got := strings.Join(left, " "); got != step.left {
						t.Fatalf("step %d leaves %q, want %q", i, got, step.left)
					}
				}
				if offset := write(t, p, keyed(record.None, "c=1")); offset != 4 {
					t.Errorf("the next event has offset %d", offset)
				}
			})
		})
	}
}

func TestFewNewBytesWaitForTheDirtyRatio(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, vfs.NewMem()).open(1, compacted(func(c *Compaction) { c.DirtyRatio = 0.5 }))
		for _, c := range []struct {
			size, left int
		}{{1000, 1}, {100, 2}, {1000, 1}} {
			write(t, p, keyed(record.None, "a="+strings.Repeat("v", c.size)))
			if cleanAfter(t, p, time.Hour, maxPassKeys); len(readCommitted(t, p)) != c.left {
				t.Fatalf("after %d more bytes, %d events are left", c.size, len(readCommitted(t, p)))
			}
		}
	})
}

func TestAScanOutlastsTheSegmentsThatItBeganWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, vfs.NewMem()).open(1, compacted(nil))
		for _, key := range []string{"a", "b", "b", "c"} {
			write(t, p, keyed(record.None, key+"="+strings.Repeat("v", 1000)))
		}
		time.Sleep(time.Hour)
		var offsets []record.Offset
		for b, err := range p.Scan(0) {
			if must(t, err); b.Count() > 0 {
				offsets = append(offsets, b.BaseOffset())
			}
			cleanAfter(t, p, 0, maxPassKeys)
		}
		if !slices.Equal(offsets, []record.Offset{0, 2, 3}) {
			t.Errorf("the scan gave offsets %v", offsets)
		}
	})
}

func TestATombstonesTimeCountsFromItsOwnPartitionsPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, vfs.NewMem())
		p := r.open(1, compacted(nil))
		write(t, p, keyed(record.None, "a"))
		time.Sleep(2 * time.Minute)
		tick := time.Now()
		time.Sleep(time.Hour) // other partitions' passes
		r.set.clean(t.Context(), tick)
		if cleanAfter(t, p, time.Minute, maxPassKeys); len(readCommitted(t, p)) != 1 {
			t.Error("the tombstone has gone after a minute")
		}
	})
}

func TestAnEmptiedBatchComesAloneOnlyIfNothingFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, vfs.NewMem()).open(1, compacted(nil))
		write(t, p, keyed(record.None, "a"))
		cleanAfter(t, p, time.Hour, maxPassKeys)
		cleanAfter(t, p, time.Hour, maxPassKeys)
		if span, _, err := p.Read(0, 1000, true); err != nil || span.Len() != record.HeaderSize || span.End() != 1 {
			t.Errorf("at the end, a read gives %d bytes up to offset %d, %v", span.Len(), span.End(), err)
		}
		write(t, p, keyed(record.None, "b=1"))
		if span, _, err := p.Read(0, 1000, true); err != nil || span.End() != 2 {
			t.Errorf("a read ends at offset %d, %v", span.End(), err)
		}
	})
}

func TestCompactionRestsUnlessItIsDueAgainAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, vfs.NewMem()).open(1, compacted(nil))
		rested := func(writes int) (rested bool) {
			for range writes {
				write(t, p, keyed(record.None, "k="+strings.Repeat("v", 500)))
			}
			time.Sleep(2 * time.Minute)
			rewrites := p.segments.Load().Cleaning().Rewrites
			// The second look comes before a checkpoint has put the last segment in place.
			for range 2 {
				must(t, p.Compact(t.Context(), Cleaning{time.Now(), maxPassKeys, awaitAdoption, func() { rested = true }}))
			}
			time.Sleep(time.Second)
			if rewritten := p.segments.Load().Cleaning().Rewrites > rewrites; rewritten != (writes > 0) {
				t.Fatalf("after %d writes, rewritten is %v", writes, rewritten)
			}
			return rested
		}
		got := []bool{rested(9), rested(9), rested(0), rested(9)}
		if want := []bool{true, false, false, true}; !slices.Equal(got, want) {
			t.Fatalf("the passes rested %v, want %v", got, want)
		}
	})
}
