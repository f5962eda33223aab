package partition

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

func TestSequences(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	for i, step := range []struct {
		epoch    int16
		sequence int32
		offset   record.Offset
		err      error
	}{
		{0, 2, -1, ErrUnknownProducer},
		{0, 0, 0, nil},
		{0, 0, 0, nil},
		{0, 4, -1, ErrOutOfOrderSequence},
		{0, 1, -1, ErrOutOfOrderSequence},
		{0, 2, 2, nil}, {0, 4, 4, nil}, {0, 6, 6, nil}, {0, 8, 8, nil},
		{0, 0, 0, nil},
		{0, 10, 10, nil},
		{0, 0, -1, ErrOutOfOrderSequence},
		{1, 12, -1, ErrOutOfOrderSequence},
		{1, 0, 12, nil},
		{0, 10, -1, ErrStaleProducerEpoch},
		{1, 0, 12, nil},
	} {
		r = r.restart()
		offset, err := r.open(1, keepAll).Write(t.Context(), from(7, step.epoch, step.sequence, batchOf(1, 1, 2)))
		if offset != step.offset || !errors.Is(err, step.err) {
			t.Fatalf("step %d: got %d, %v; want %d, %v", i, offset, err, step.offset, step.err)
		}
	}
}

func TestSequencesWrap(t *testing.T) {
	var ps producers
	ps.commit(from(7, 0, math.MaxInt32-1, batchOf(1, 1, 2, 3)))
	if _, _, err := ps.check(from(7, 0, 1, batchOf(1, 1)), 0, 0); err != nil {
		t.Fatal(err)
	}
}

func TestNothingIsAnsweredOrReadBeforeTheSync(t *testing.T) {
	for name, size := range map[string]int{"journalled": 10, "in place": 5000} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, vfs.NewMem())
				p := r.open(1, keepAll)
				_, release := holdSyncs(r.disk)
				var appends [2]Append
				for i := range appends {
					appends[i] = Append{Batch: from(7, 0, 0, batchOf(size, 1)), Done: make(signal)}
					p.Append(&appends[i])
				}
				synctest.Wait()
				for i := range appends {
					select {
					case <-appends[i].Done.(signal):
						t.Errorf("append %d was answered before the sync", i)
					default:
					}
				}
				if span, status, _ := p.Read(0, 1<<20, true); span.Len() > 0 || status.End > 0 {
					t.Error("a reader saw the batch before the sync")
				}
				release()
				for i := range appends {
					if <-appends[i].Done.(signal); appends[i].Offset != 0 || appends[i].Err != nil {
						t.Errorf("append %d got %d, %v", i, appends[i].Offset, appends[i].Err)
					}
				}
			})
		})
	}
}

func TestFailedSyncRefusesWritesAndKeepsReads(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	p := r.open(1, keepAll)
	write(t, p, batchOf(10, 1))
	r.disk.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			r.disk.SetHook(nil)
			return errors.New("input/output error")
		}
		return nil
	})
	for range 2 {
		if _, err := p.Write(t.Context(), batchOf(10, 2)); !errors.Is(err, storage.ErrFailed) {
			t.Fatalf("got %v, want the failure", err)
		}
	}
	if span, status, err := p.Read(0, 1<<20, true); err != nil || span.End() != 1 || status.End != 1 || r.host.Err() == nil {
		t.Fatalf("read to %d of %d, %v", span.End(), status.End, err)
	}
}

func TestNearlyFullDiskRefusesEventsUntilThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, vfs.NewMem())
		p, essential := r.open(1, keepAll), r.open(2, Config{Essential: true, RetentionMs: -1, RetentionBytes: -1})
		write(t, p, batchOf(10, 1))
		r.disk.SetFreeBytes(1 << 20)
		time.Sleep(time.Second)
		if _, err := p.Write(t.Context(), batchOf(10, 2)); !errors.Is(err, storage.ErrDiskFull) {
			t.Fatalf("got %v, want a full disk", err)
		}
		write(t, essential, batchOf(10, 1))
		if start, err := p.DeleteBefore(t.Context(), 1); start != 1 || err != nil {
			t.Fatalf("deleting gave %d, %v", start, err)
		}
		r.disk.SetFreeBytes(1 << 30)
		time.Sleep(time.Second)
		if offset := write(t, p, batchOf(10, 3)); offset != 1 {
			t.Fatalf("got offset %d", offset)
		}
	})
}

func TestAppendTimeNeverRunsBackwards(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	config := keepAll
	config.AppendTime = true
	later := time.Now().Add(time.Hour).UnixMilli()
	stamped := batchOf(1, 1)
	stamped.SetAppendTime(later)
	write(t, r.open(1, keepAll), stamped)

	p := r.restart().open(1, config)
	write(t, p, batchOf(1, 5))
	for b, err := range p.Scan(1) {
		if must(t, err); !b.HasAppendTime() || b.MaxTimestamp() != later {
			t.Fatalf("got time %d, want %d", b.MaxTimestamp(), later)
		}
	}
}

func TestRemovalAnswersWritersAndWakesReaders(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	p := r.open(1, keepAll)
	woken := make(chan struct{}, 1)
	p.Watch(woken)
	held, release := holdSyncs(r.disk)
	defer release()
	a := Append{Batch: batchOf(10, 1), Done: make(signal)}
	p.Append(&a)
	<-held
	r.set.Remove([]replica.ID{1})
	<-a.Done.(signal)
	<-woken
	if _, _, err := p.Read(0, 1, true); !errors.Is(a.Err, replica.ErrNotLeader) || !errors.Is(err, replica.ErrNotLeader) {
		t.Fatalf("the writer got %v and the reader %v", a.Err, err)
	}
}
