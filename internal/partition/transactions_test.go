package partition

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

func transactional(id int64, epoch int16, sequence int32, b record.Batch) record.Batch {
	from(id, epoch, sequence, b).SetTransactional()
	return b
}

func writeAs(p *Partition, serial int64, b record.Batch) (record.Offset, error) {
	done := make(signal)
	a := &Append{Batch: b, Transaction: serial, Done: done}
	p.Append(a)
	<-done
	return a.Offset, a.Err
}

func marker(id int64, epoch int16, serial int64, commit bool) record.Batch {
	return record.Marker{ProducerID: id, ProducerEpoch: epoch, Serial: serial, Commit: commit}.Batch(1)
}

type event struct {
	offset     record.Offset
	key, value string
	tombstone  bool
}

// readCommitted reads as Kafka's consumer does, a little at a time.
func readCommitted(t testing.TB, p *Partition) (events []event) {
	t.Helper()
	for next := p.Status().Start; next < p.Status().Stable; {
		span, aborted, _, err := p.ReadStable(next, 500, true)
		must(t, err)
		data := make([]byte, span.Len())
		must(t, span.Fill(data, 0))
		aborting := map[int64]bool{}
		for b, err := range record.Split(data) {
			must(t, errors.Join(err, b.Verify()))
			aborted = slices.DeleteFunc(aborted, func(a Aborted) bool {
				aborting[a.ProducerID] = aborting[a.ProducerID] || a.First < b.NextOffset()
				return a.First < b.NextOffset()
			})
			if b.IsControl() {
				delete(aborting, b.ProducerID())
			} else if !b.IsTransactional() || !aborting[b.ProducerID()] {
				for r, err := range b.Records() {
					if must(t, err); r.Offset >= next {
						events = append(events, event{r.Offset, string(r.Key), string(r.Value), r.Value == nil})
					}
				}
			}
		}
		if span.End() <= next {
			t.Fatalf("a reader is stuck at offset %d of %+v", next, p.Status())
		}
		next = span.End()
	}
	return events
}

func TestSerialsKeepDelayedRequestsOutOfTheNextTransaction(t *testing.T) {
	r := newRig(t, vfs.NewMem())
	p := r.open(1, keepAll)
	events := func(epoch int16, sequence int32) record.Batch {
		return transactional(7, epoch, sequence, batchOf(1, 1))
	}
	for i, step := range []struct {
		serial      int64
		batch       record.Batch
		err         error
		stable, end record.Offset
	}{
		{0, events(0, 0), ErrTransactionEnded, 0, 0},
		{0, marker(7, 0, 0, false), ErrNoTransaction, 0, 0},
		{1, events(0, 0), nil, 0, 1},
		{0, from(7, 0, 1, batchOf(1, 1)), ErrInTransaction, 0, 1},
		{0, batchOf(1, 1), nil, 0, 2},
		{0, marker(7, 0, 1, false), nil, 3, 3},
		{1, events(0, 1), ErrTransactionEnded, 3, 3},
		{1, events(0, 0), nil, 3, 3}, // a repeat
		{2, events(0, 1), nil, 3, 4},
		{0, marker(7, 0, 1, false), nil, 3, 4}, // a repeat, which must not end number 2
		{0, marker(7, 1, 2, true), nil, 5, 5},
		{3, events(0, 2), ErrStaleProducerEpoch, 5, 5},
		{3, events(1, 2), ErrOutOfOrderSequence, 5, 5},
		{3, events(1, 0), nil, 5, 6},
		{0, marker(7, 0, 0, false), ErrStaleProducerEpoch, 5, 6},
		{0, marker(7, 1, 0, false), nil, 7, 7},
	} {
		if _, err := writeAs(p, step.serial, step.batch); !errors.Is(err, step.err) {
			t.Fatalf("step %d: %v, want %v", i, err, step.err)
		}
		r = r.restart()
		p = r.open(1, keepAll)
		if s := p.Status(); s.Stable != step.stable || s.End != step.end {
			t.Fatalf("step %d: stable at %d of %d, want %d of %d", i, s.Stable, s.End, step.stable, step.end)
		}
	}
	if got := readCommitted(t, p); len(got) != 2 || got[0].offset != 1 || got[1].offset != 3 {
		t.Errorf("a reader gets %v", got)
	}
	if last, err := p.LastEvent(7); last.Offset != 3 || err != nil {
		t.Errorf("the last event is %+v, %v", last, err)
	}
}

func TestAMarkerThatWentInPlaceKeepsItsMeaningThroughAPowerCut(t *testing.T) {
	disk := vfs.NewMem()
	p := newRig(t, disk).open(1, keepAll)
	// Whatever waits behind one sync in place goes in place together.
	held, release := holdSyncs(disk)
	appends := []*Append{
		{Batch: transactional(7, 0, 0, batchOf(5000, 1)), Transaction: 1}, {Batch: marker(7, 0, 1, false)}, {Batch: batchOf(5000, 2)},
	}
	for _, a := range appends {
		a.Done = make(signal)
		if p.Append(a); a == appends[0] {
			<-held
		}
	}
	p.replica.Report()
	release()
	<-appends[2].Done.(signal)
	after := newRig(t, disk.Crash(rand.New(rand.NewPCG(1, 2)), 0)).open(1, keepAll)
	if got := readCommitted(t, after); len(got) != 1 || got[0].offset != 2 {
		t.Errorf("a reader gets %d events", len(got))
	}
}

func TestAnOpenTransactionKeepsItsProducer(t *testing.T) {
	var ps producers
	ps.commit(transactional(7, 0, 0, batchOf(1, 1)))
	ps.commit(from(8, 0, 0, batchOf(1, 1)))
	for range silentSweeps + 1 {
		ps.sweep(1)
	}
	if ids := ps.storedIDs(); !slices.Equal(ids, []int64{7}) {
		t.Errorf("the partition remembers %v", ids)
	}
}
