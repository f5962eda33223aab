package partition

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

// pass lets time go by on the fake clock, and does the chores at the end.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	r.set.doChores(r.t.Context(), time.Now())
	all, _ := r.set.list()
	for _, p := range all {
		must(r.t, p.replica.AwaitLeader(r.t.Context()))
	}
}

func wantBounds(t *testing.T, p *Partition, start, end record.Offset) {
	t.Helper()
	if status := p.Status(); status.Start != start || status.End != end {
		t.Fatalf("the log holds %d to %d, want %d to %d", status.Start, status.End, start, end)
	}
}

func TestRetentionByAgeEmptiesAQuietPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, vfs.NewMem())
		config := keepAll
		config.RetentionMs = time.Hour.Milliseconds()
		p := r.open(1, config)
		write(t, p, batchOf(10, time.Now().UnixMilli()))
		r.pass(10 * time.Minute)
		write(t, p, batchOf(10, time.Now().UnixMilli()))
		r.pass(45 * time.Minute)
		wantBounds(t, p, 0, 2)
		r.pass(7 * time.Minute)
		wantBounds(t, p, 1, 2)
		r.pass(10 * time.Minute)
		wantBounds(t, p, 2, 2)

		r.pass(time.Second)
		if names, err := r.disk.List("/data/logs/1"); err != nil || len(names) > 0 {
			t.Fatalf("files left: %v, %v", names, err)
		}
		if offset := write(t, r.restart().open(1, config), batchOf(10, 1)); offset != 2 {
			t.Fatalf("the next event got offset %d", offset)
		}
	})
}

func TestRetentionBySize(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	config := keepAll
	config.RetentionBytes = int64(3 * len(batchOf(1000, 1)))
	p := r.open(1, config)
	for end := record.Offset(1); end < 50; end++ {
		write(t, p, batchOf(1000, 1))
		r.pass(0)
		wantBounds(t, p, max(end-3, 0), end)
	}
}

func TestSilentProducersAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, vfs.NewMem())
		p := r.open(1, keepAll)
		write(t, p, from(7, 0, 0, batchOf(1, 1)))
		r.pass(0)
		for range 4 {
			r.pass(sweepInterval)
		}
		if _, err := p.Write(t.Context(), from(7, 0, 5, batchOf(1, 1))); !errors.Is(err, ErrOutOfOrderSequence) {
			t.Fatalf("within a day: got %v", err)
		}
		r.pass(sweepInterval)
		p = r.restart().open(1, keepAll)
		// It cannot be told from a new producer with a lower id, but can from one with a higher.
		write(t, p, from(7, 0, 5, batchOf(1, 1)))
		if _, err := p.Write(t.Context(), from(8, 0, 5, batchOf(1, 1))); !errors.Is(err, ErrUnknownProducer) {
			t.Fatalf("a newer producer: got %v", err)
		}
	})
}
