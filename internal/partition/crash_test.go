package partition

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage/vfs"
)

// progress is what a partition's one producer has been told. Its batch number n
// has sequence n and timestamp n, and so belongs at offset n.
type progress struct{ acknowledged, start record.Offset }

func numbered(n record.Offset) record.Batch {
	return from(9, 0, int32(n), batchOf([]int{20, 900, 20, 6000, 2500}[n%5], int64(n)))
}

func TestAcknowledgedEventsSurviveAPowerCutAtEveryOperation(t *testing.T) {
	type image struct {
		before vfs.Op
		disk   *vfs.Mem
		told   map[replica.ID]progress
	}
	var (
		mu     sync.Mutex
		told   = map[replica.ID]progress{1: {}, 2: {}}
		images []image
		kinds  = map[vfs.OpKind]bool{}
	)
	disk, rng := vfs.NewMem(), rand.New(rand.NewPCG(1, 2))
	disk.SetHook(func(op vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		kinds[op.Kind] = true
		for _, keep := range []float64{0, rng.Float64()} {
			images = append(images, image{op, disk.Crash(rng, keep), maps.Clone(told)})
		}
		return nil
	})
	r := newRig(t, disk)
	for range 2 {
		var producers sync.WaitGroup
		for id := replica.ID(1); id <= 2; id++ {
			p := r.open(id, keepAll)
			producers.Go(func() {
				produce(t, p, func(now progress) {
					mu.Lock()
					defer mu.Unlock()
					told[id] = now
				})
			})
		}
		producers.Wait()
		r = r.restart()
	}
	must(t, r.host.Close())
	for _, kind := range []vfs.OpKind{vfs.OpWrite, vfs.OpSync, vfs.OpSyncDir, vfs.OpRename, vfs.OpRemove} {
		if !kinds[kind] {
			t.Errorf("no cut came before a %v", kind)
		}
	}
	for _, im := range images {
		after := newRig(t, im.disk)
		for id, told := range im.told {
			if err := checkSurvivors(t, after.open(id, keepAll), told); err != nil {
				t.Fatalf("power cut before %v: replica %d: %v", im.before, id, err)
			}
		}
		must(t, after.host.Close())
	}
}

// produce keeps three batches in flight, and moves the log's start on the way.
func produce(t *testing.T, p *Partition, tell func(progress)) {
	status := p.Status()
	now := progress{status.End, status.Start}
	for round := range 10 {
		var done sync.WaitGroup
		appends := make([]Append, 3)
		for i := range appends {
			appends[i] = Append{Batch: numbered(now.acknowledged + record.Offset(i)), Done: &done}
			done.Add(1)
			p.Append(&appends[i])
		}
		done.Wait()
		for _, a := range appends {
			if a.Err != nil || a.Offset != now.acknowledged {
				t.Errorf("batch %d got offset %d, %v", now.acknowledged, a.Offset, a.Err)
			}
			now.acknowledged++
		}
		tell(now)
		if round == 7 {
			var err error
			if now.start, err = p.DeleteBefore(t.Context(), now.acknowledged-4); err != nil {
				t.Error(err)
			}
			tell(now)
		}
	}
}

func checkSurvivors(t *testing.T, p *Partition, told progress) error {
	// The producer repeats its last acknowledged batch, and those that were in flight.
	for n := max(told.acknowledged-1, 0); n < told.acknowledged+3; n++ {
		if n < told.acknowledged && p.Status().End < told.acknowledged {
			return fmt.Errorf("the log ends at %d, and %d events were acknowledged", p.Status().End, told.acknowledged)
		}
		if offset, err := p.Write(t.Context(), numbered(n)); offset != n || err != nil {
			return fmt.Errorf("a repeat of batch %d got offset %d: %w", n, offset, err)
		}
	}
	next := p.Status().Start
	if next != told.start && next != told.acknowledged-4 {
		return fmt.Errorf("the log starts at %d, not %d", next, told.start)
	}
	for b, err := range p.Scan(next) {
		if err != nil {
			return err
		}
		want := numbered(next)
		if want.Stamp(next, b.LeaderEpoch()); string(b) != string(want) {
			return fmt.Errorf("offset %d holds batch %d", next, b.BaseSequence())
		}
		next++
	}
	if next != told.acknowledged+3 {
		return fmt.Errorf("read up to %d of %d", next, told.acknowledged+3)
	}
	return nil
}
