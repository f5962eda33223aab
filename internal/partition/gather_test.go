package partition

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/storage/vfs"
)

const syncTime = 100 * time.Microsecond

// countRounds makes the journal's syncs take a while.
func countRounds(disk *vfs.Mem) *atomic.Int64 {
	rounds := new(atomic.Int64)
	disk.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && op.Name == "/data/journal/0" {
			rounds.Add(1)
			time.Sleep(syncTime)
		}
		return nil
	})
	return rounds
}

func TestWritersThatWaitForTheirAnswersShareRoundsAndAreNotHeldBack(t *testing.T) {
	for _, writers := range []int{1, 2, 7} {
		synctest.Test(t, func(t *testing.T) {
			const events, away = 6, 10 * time.Microsecond
			r := newRig(t, vfs.NewMem())
			p := r.open(1, keepAll)
			rounds, began := countRounds(r.disk), time.Now()
			var writing sync.WaitGroup
			for i := range writers {
				writing.Go(func() {
					for range events {
						time.Sleep(away + time.Duration(i))
						write(t, p, batchOf(10, 1))
					}
				})
			}
			writing.Wait()
			// The first writer may be a round ahead, and then the last round waits for it in vain.
			spare := min(writers-1, 1)
			limit := time.Duration(events+spare)*(syncTime+2*away) + time.Duration(spare)*500*time.Microsecond
			if took := time.Since(began); rounds.Load() < events || rounds.Load() > int64(events+spare) || took > limit {
				t.Errorf("%d writers took %d rounds and %v, want at most %d and %v", writers, rounds.Load(), took, events+spare, limit)
			}
		})
	}
}

func TestAStreamGetsFewRoundsAndNoEventWaitsLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const events, apart = 60, 47 * time.Microsecond
		r := newRig(t, vfs.NewMem())
		p := r.open(1, keepAll)
		rounds := countRounds(r.disk)
		var writing sync.WaitGroup
		for range events {
			time.Sleep(apart)
			writing.Go(func() {
				began := time.Now()
				if write(t, p, batchOf(10, 1)); time.Since(began) > 500*time.Microsecond+2*syncTime {
					t.Errorf("an event waited for %v", time.Since(began))
				}
			})
		}
		writing.Wait()
		if unpaced := int64(events * apart / syncTime); rounds.Load() == 0 || rounds.Load() > unpaced/2 {
			t.Errorf("%d rounds, want at most half of %d", rounds.Load(), unpaced)
		}
	})
}
