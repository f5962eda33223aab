package partition

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/vfs"
)

func mirrored(c Config) Config {
	c.Mirrored = true
	return c
}

func copyBatch(p *Partition, mirror int64, b record.Batch) error {
	done, status := make(chan error, 1), p.Status()
	p.Copy(Tenure{mirror, status.Epoch}, status.End, slices.Clone(b), func(err error) { done <- err })
	return <-done
}

func at(offset record.Offset, b record.Batch) record.Batch {
	b.Stamp(offset, 77)
	return b
}

func catchUp(t *testing.T, copied, source *Partition) {
	t.Helper()
	for b, err := range source.Scan(copied.Status().End) {
		must(t, errors.Join(err, b.CheckCopy()))
		must(t, copyBatch(copied, 1, b))
	}
}

func TestACopyReadsAsItsSourceThroughCompactionCrashesAndPromotion(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := &history{rng: rand.New(rand.NewPCG(seed, 1))}
				source, r := newRig(t, vfs.NewMem()).open(1, compacted(nil)), newRig(t, vfs.NewMem())
				p := r.open(1, mirrored(keepAll))
				for range 6 {
					for range 25 {
						h.write(t, source)
					}
					cleanAfter(t, source, time.Minute, 100)
					catchUp(t, p, source)
					if h.rng.IntN(2) == 0 {
						r = newRig(t, r.disk.Crash(h.rng, 0.5))
						p = r.open(1, mirrored(keepAll))
					}
					if got, want := p.Status(), source.Status(); got.End != want.End || got.Stable != want.Stable {
						t.Fatalf("the copy is %+v, and its source %+v", got, want)
					}
					h.check(t, p)
				}
				open := p.OpenTransactions()
				must(t, errors.Join(p.Promote(t.Context(), 1), p.Promote(t.Context(), 1)))
				if s := p.Status(); s.Stable != s.End || s.End != source.Status().End+record.Offset(open) {
					t.Fatalf("after %d aborts, the copy is %+v and its source %+v", open, s, source.Status())
				}
				h.check(t, p)
			})
		})
	}
}

func TestASourceCannotOpenTransactionsWithoutBound(t *testing.T) {
	p := newRig(t, vfs.NewMem()).open(1, mirrored(keepAll))
	opening := func(id int64) record.Batch {
		var builder record.Builder
		builder.Add(record.Record{})
		b := builder.Batch()
		b.SetTransactional()
		b.SetProducer(id, 0, 0)
		return at(record.Offset(id), b)
	}
	done, tenure := make(chan error, mostCopiedTransactions), Tenure{1, p.Status().Epoch}
	for id := range int64(mostCopiedTransactions) {
		p.Copy(tenure, record.Offset(id), opening(id), func(err error) { done <- err })
	}
	for range mostCopiedTransactions {
		must(t, <-done)
	}
	if err := copyBatch(p, 1, opening(mostCopiedTransactions)); !errors.Is(err, errManyTransactions) {
		t.Fatalf("one more gave %v", err)
	}
}

func TestPromotionOutlastsACrashAndARestart(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	p := r.open(1, mirrored(keepAll))
	must(t, copyBatch(p, 3, at(10, transactional(5, 9, 40, batchOf(1, 1)))))
	if _, err := p.Write(t.Context(), batchOf(1, 1)); !errors.Is(err, replica.ErrNotLeader) {
		t.Fatalf("a producer's batch got %v", err)
	}
	if write(t, p, marker(5, 9, 1, true)); p.Status().End != 11 {
		t.Fatal("a local coordinator's marker took an offset")
	}
	if b, _ := first(p); b.LeaderEpoch() != p.Status().Epoch {
		t.Fatalf("the copy has the epoch %d", b.LeaderEpoch())
	}
	must(t, p.Promote(t.Context(), 3))

	r = newRig(t, r.disk.Crash(rand.New(rand.NewPCG(1, 1)), 0))
	for range 2 {
		// The metadata of this node may still say that the topic is mirrored.
		if err := copyBatch(r.open(1, mirrored(keepAll)), 3, at(20, batchOf(1, 1))); !errors.Is(err, ErrPromoted) {
			t.Fatalf("a late copy got %v", err)
		}
		r = r.restart()
	}
	p = r.open(1, keepAll)
	// The source's producer 5 was at epoch 9.
	if offset := write(t, p, from(5, 0, 0, keyed(record.None, "k=local"))); offset != 12 {
		t.Fatalf("the first local event has the offset %d", offset)
	}
	must(t, p.Promote(t.Context(), 3))
	if got := readCommitted(t, p); len(got) != 1 || got[0].value != "local" {
		t.Fatalf("a reader gets %+v", got)
	}
	if state, err := p.Producer(t.Context(), 5); err != nil || !state.Known {
		t.Fatalf("a repeated promotion has forgotten a local producer: %v", err)
	}
	must(t, copyBatch(r.open(1, mirrored(keepAll)), 4, at(20, batchOf(1, 1))))
}

func first(p *Partition) (record.Batch, error) {
	for b, err := range p.Scan(p.Status().Start) {
		return slices.Clone(b), err
	}
	return nil, nil
}

func TestLostMarkersHoldUpNoReader(t *testing.T) {
	p := newRig(t, vfs.NewMem()).open(1, mirrored(keepAll))
	must(t, copyBatch(p, 1, at(0, transactional(1, 0, 0, batchOf(1, 1))).Emptied()))
	must(t, copyBatch(p, 1, at(1, transactional(2, 0, 0, batchOf(1, 1)))))
	must(t, copyBatch(p, 1, at(2, marker(2, 0, 0, true)).Emptied()))
	if s := p.Status(); s.Stable != 3 {
		t.Fatalf("emptied batches leave %+v", s)
	}
	must(t, copyBatch(p, 1, at(3, transactional(3, 0, 0, batchOf(1, 1)))))
	must(t, p.Abandon(t.Context(), Tenure{1, p.Status().Epoch}))
	must(t, copyBatch(p, 1, at(50, keyed(record.None, "k=later"))))
	if got := readCommitted(t, p); len(got) != 1 || got[0].offset != 50 {
		t.Fatalf("past a gap, a reader gets %+v", got)
	}
	if err := copyBatch(p, 1, at(50, batchOf(1, 1))); !errors.Is(err, ErrOutOfStep) {
		t.Fatalf("a repeated batch got %v", err)
	}
}

func TestAFrozenPartitionTakesOnlyMarkers(t *testing.T) {
	r, frozen := newRig(t, vfs.NewMem()), keepAll
	frozen.Frozen = true
	_, err := writeAs(r.open(1, keepAll), 1, transactional(1, 0, 0, keyed(record.None, "k=v")))
	must(t, err)
	p := r.open(1, frozen)
	if _, err := p.Write(t.Context(), batchOf(1, 1)); err == nil {
		t.Fatal("it took an event")
	}
	if write(t, p, marker(1, 0, 1, true)); len(readCommitted(t, p)) != 1 {
		t.Fatal("its transaction did not end")
	}
}
