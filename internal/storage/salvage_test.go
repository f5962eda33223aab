package storage_test

import (
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/record"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

// appendAlone appends and applies batches that go in place, as a lone voter does.
func appendAlone(store *storage.Store, count, size int) {
	log := store.Log(1)
	for range count {
		var builder record.Builder
		builder.Add(record.Record{Value: make([]byte, size)})
		batch := builder.Batch()
		_, end := log.Segments().Bounds()
		batch.Stamp(end, 1)
		e := raftpb.Entry{Index: log.Applied() + 1, Term: 1, Data: batch}
		log.Append(&raftpb.Message{Entries: []raftpb.Entry{e}})
		pump(store, func() bool { last, _ := log.LastIndex(); return last == e.Index })
		log.Apply(e)
	}
}

func TestSalvageLeavesNoSlotsOfTheBatchesThatItGivesUp(t *testing.T) {
	disk := newDisk(t)
	store, err := open(disk)
	must(t, err)
	store.Create(1, 1, raftpb.ConfState{Voters: []uint64{1}})
	appendAlone(store, 1, 10_000)
	must(t, store.Close())
	store, err = open(disk)
	must(t, err)
	appendAlone(store, 4, 50_000)
	must(t, store.Log(1).Segments().Sync())
	killed := disk.Clone()
	must(t, store.Close())

	must(t, killed.RemoveAll(dir+"/journal/1"))
	_, err = storage.Salvage(killed, dir, time.Now(), false)
	must(t, err)
	store, err = open(killed)
	must(t, err)
	appendAlone(store, 5, 35_000)
	// This is what a hurried checkpoint and a kill leave.
	state := store.Log(1).Segments().State()
	log := segment.Open(killed.Clone(), store.Log(1).Segments().Dir(), 1, state)
	must(t, store.Close())
	for offset := state.End - 1; offset >= 0; offset-- { // Each read must seek.
		if span, err := log.Read(offset, 0, true); err != nil || span.End() != offset+1 {
			t.Errorf("a read at %d ends at %d: %v", offset, span.End(), err)
		}
	}
}

func TestADraftRefusesOffsetsThatNoLogCanHave(t *testing.T) {
	if err := storage.NewDraft(vfs.NewMem(), dir).Add(1, 1, &storage.Image{Start: -5, End: -5}, 1, segment.Rolling{}); err == nil {
		t.Fatal("it took a log that ends at -5")
	}
}
