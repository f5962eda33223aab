package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/record"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

const dir = "/data"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDisk(t testing.TB) *vfs.Mem {
	disk := vfs.NewMem()
	must(t, disk.MkdirAll(dir))
	return disk
}

func open(disk vfs.FS) (*storage.Store, error) {
	return storage.Open(storage.Options{FS: disk, Dir: dir, Memory: 64 << 10, InPlaceBytes: 3000, ManyLogs: 2, Logger: slog.New(slog.DiscardHandler)})
}

// model plays a follower's Raft: it appends, truncates and commits at random,
// and keeps the log as it stood after each write.
type model struct {
	id       storage.ReplicaID
	log      *storage.Log
	term     uint64
	commit   uint64
	versions [][]raftpb.Entry
	stored   int
	mu       *sync.Mutex
}

func (m *model) entries() []raftpb.Entry { return m.versions[len(m.versions)-1] }
func (m *model) Installed([]byte)        { panic("the model sends no image") }
func (m *model) Snapshot() []byte        { return fmt.Append(nil, m.log.Applied()) }

func (m *model) Stored([]raftpb.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stored++
}

func (m *model) write(rng *rand.Rand) {
	entries := slices.Clone(m.entries())
	first := len(entries)
	if m.term == 0 || rng.IntN(4) == 0 {
		m.term++
		first = int(m.commit) + rng.IntN(len(entries)-int(m.commit)+1)
		entries = append(entries[:first], raftpb.Entry{Term: m.term, Index: uint64(first + 1)})
	}
	for range rng.IntN(4) {
		e := raftpb.Entry{Term: m.term, Index: uint64(len(entries) + 1), Data: storage.CommandData([]byte{byte(rng.Int())})}
		if rng.IntN(5) > 0 {
			e.Data = batchAt(nextOffset(entries), m.term, []int{10, 700, 4000}[rng.IntN(3)])
		}
		entries = append(entries, e)
	}
	m.commit += rng.Uint64N(uint64(len(entries))-m.commit+1) / 2
	m.mu.Lock()
	m.versions = append(m.versions, entries)
	m.mu.Unlock()
	m.log.Append(&raftpb.Message{Entries: entries[first:], Term: m.term, Commit: m.commit, Responses: []raftpb.Message{{}}})
}

func batchAt(offset record.Offset, term uint64, size int) record.Batch {
	var builder record.Builder
	builder.Add(record.Record{Value: bytes.Repeat([]byte{byte(term), byte(offset)}, size/2)})
	b := builder.Batch()
	b.Stamp(offset, record.Epoch(term))
	return b
}

func nextOffset(entries []raftpb.Entry) record.Offset {
	for _, e := range slices.Backward(entries) {
		if b, _ := storage.Payload(e); b != nil {
			return b.NextOffset()
		}
	}
	return 0
}

func applyCommitted(l *storage.Log) {
	for e, ok := l.Recovered(); ok; e, ok = l.Recovered() {
		l.Apply(e)
	}
}

func sameEntry(a, b raftpb.Entry) bool {
	return a.Index == b.Index && a.Term == b.Term && bytes.Equal(a.Data, b.Data)
}

// entriesFrom returns applied entries if index is one, and else the others.
func entriesFrom(t *testing.T, store *storage.Store, l *storage.Log, index uint64, maxBytes int) (entries []raftpb.Entry) {
	t.Helper()
	var err error
	if last, _ := l.LastIndex(); index > l.Applied() {
		entries, err = l.Entries(index, last+1, uint64(maxBytes))
	} else {
		l.LoadEntries(index, maxBytes, func(loaded []raftpb.Entry, failure error) { entries, err = loaded, failure })
		pump(store, func() bool { return entries != nil || err != nil })
	}
	must(t, err)
	return entries
}

// versionOf returns the last of the versions that the log matches, or -1.
func versionOf(t *testing.T, store *storage.Store, l *storage.Log, versions [][]raftpb.Entry) int {
	t.Helper()
	if l == nil {
		return slices.IndexFunc(versions[:1], func(v []raftpb.Entry) bool { return len(v) == 0 })
	}
	applyCommitted(l)
	first, _ := l.FirstIndex()
	last, _ := l.LastIndex()
	got := entriesFrom(t, store, l, first, math.MaxInt)
	if next := first + uint64(len(got)); next <= last {
		got = append(got, entriesFrom(t, store, l, next, math.MaxInt)...)
	}
	for i, want := range slices.Backward(versions) {
		if uint64(len(want)) != last || !slices.EqualFunc(got, want[first-1:], sameEntry) {
			continue
		}
		for _, e := range want[max(first, 2)-2:] {
			if term, err := l.Term(e.Index); term != e.Term {
				t.Fatalf("entry %d has term %d, %v; want %d", e.Index, term, err, e.Term)
			}
			if e.Index >= first && !sameEntry(entriesFrom(t, store, l, e.Index, 1)[0], e) {
				t.Fatalf("entry %d came wrong when it was asked for alone", e.Index)
			}
		}
		return i
	}
	return -1
}

// image is a disk after a cut, and the versions that each log may have on it.
type image struct {
	what    string
	disk    *vfs.Mem
	allowed map[storage.ReplicaID][][]raftpb.Entry
}

func (im image) check(t *testing.T) {
	t.Helper()
	store, err := open(im.disk)
	if err != nil {
		t.Fatalf("%s: %v", im.what, err)
	}
	for id, allowed := range im.allowed {
		v := versionOf(t, store, store.Log(id), allowed)
		if v < 0 {
			t.Fatalf("%s: replica %d has none of the %d logs that it may have", im.what, id, len(allowed))
		}
		// Readers may have seen it now, so it must outlast the next cut.
		im.allowed[id] = allowed[v : v+1]
	}
	cut := im.disk.Crash(rand.New(rand.NewPCG(1, 1)), 0)
	must(t, store.Close())
	for _, disk := range []*vfs.Mem{cut, im.disk} {
		store, err = open(disk)
		must(t, err)
		for id, allowed := range im.allowed {
			if versionOf(t, store, store.Log(id), allowed) < 0 {
				t.Fatalf("%s: replica %d changed in a second restart", im.what, id)
			}
		}
		must(t, store.Close())
	}
}

// pump runs the jobs that finish until done says so.
func pump(store *storage.Store, done func() bool) {
	for store.Advance(); !done(); store.Advance() {
		(<-store.Finished())()
	}
}

func TestEveryStoredWriteSurvivesACutAtEveryOperation(t *testing.T) {
	seeds := uint64(4)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var mu sync.Mutex
			var models []*model
			var images []image
			wholeSyncs := 0
			disk, cuts := newDisk(t), rand.New(rand.NewPCG(seed, 1))
			disk.SetHook(func(op vfs.Op) error {
				mu.Lock()
				defer mu.Unlock()
				if op.Kind == vfs.OpSync && op.Name == dir+"/logs" {
					wholeSyncs++
				}
				for how, cut := range map[string]*vfs.Mem{"power cut": disk.Crash(cuts, cuts.Float64()), "kill": disk.Clone()} {
					im := image{fmt.Sprint(how, " before ", op), cut, map[storage.ReplicaID][][]raftpb.Entry{}}
					for _, m := range models {
						im.allowed[m.id] = m.versions[m.stored:]
					}
					must(t, cut.MkdirAll(dir))
					images = append(images, im)
				}
				return nil
			})
			store, err := open(disk)
			must(t, err)
			for id := range storage.ReplicaID(2) {
				m := &model{id: id + 1, versions: [][]raftpb.Entry{nil}, mu: &mu}
				m.log = store.Create(m.id, 1, raftpb.ConfState{Voters: []uint64{1, 2, 3}})
				m.log.Attach(m)
				m.log.Segments().SetRolling(segment.Rolling{Bytes: 12_000, Age: time.Hour})
				mu.Lock()
				models = append(models, m)
				mu.Unlock()
			}
			exercise(store, models, rand.New(rand.NewPCG(seed, 2)))
			for _, m := range models {
				if versionOf(t, store, m.log, m.versions[len(m.versions)-1:]) < 0 {
					t.Fatalf("replica %d differs from its model", m.id)
				}
			}
			must(t, store.Close())
			if wholeSyncs == 0 {
				t.Error("no checkpoint synced the whole disk")
			}
			for _, im := range images {
				im.check(t)
			}
		})
	}
}

func exercise(store *storage.Store, models []*model, rng *rand.Rand) {
	for range 70 {
		m := models[rng.IntN(len(models))]
		m.write(rng)
		if rng.IntN(2) == 0 {
			pump(store, func() bool { return m.stored >= len(m.versions)-1-rng.IntN(2) })
			applyCommitted(m.log)
		}
		if rng.IntN(12) == 0 {
			_, end := m.log.Segments().Bounds()
			m.log.Segments().SetStart(record.Offset(rng.Int64N(int64(end) + 1)))
			m.log.Reclaim()
			store.Tick()
		}
	}
	for _, m := range models {
		pump(store, func() bool { return m.stored == len(m.versions)-1 })
	}
}

// oneLog returns an open store whose only log has applied a few random writes.
func oneLog(t *testing.T, disk vfs.FS, writes int) (*storage.Store, *model) {
	store, err := open(disk)
	must(t, err)
	m := &model{id: 1, versions: [][]raftpb.Entry{nil}, mu: new(sync.Mutex)}
	m.log = store.Create(1, 1, raftpb.ConfState{Voters: []uint64{1}})
	m.log.Attach(m)
	rng := rand.New(rand.NewPCG(3, 3))
	for range writes {
		m.write(rng)
		pump(store, func() bool { return m.stored == len(m.versions)-1 })
		applyCommitted(m.log)
	}
	return store, m
}

func TestFailedSyncStopsWrites(t *testing.T) {
	disk := newDisk(t)
	store, m := oneLog(t, disk, 1)
	broken, syncs := errors.New("input/output error"), 0
	disk.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			if syncs++; syncs == 1 {
				return broken
			}
		}
		return nil
	})
	m.log.Append(&raftpb.Message{Term: m.term + 1, Responses: []raftpb.Message{{}}})
	pump(store, func() bool { return store.Err() != nil })
	m.log.Append(&raftpb.Message{Term: m.term + 2, Responses: []raftpb.Message{{}}})
	if err := store.Close(); !errors.Is(err, storage.ErrFailed) || !errors.Is(err, broken) || m.stored != 1 || syncs != 1 {
		t.Fatalf("got %v after %d stored writes and %d syncs; want the failure, 1 and 1", err, m.stored, syncs)
	}
}

func TestIdleJournalIsSealedSoThatDamageIsNotTakenForATornWrite(t *testing.T) {
	disk := newDisk(t)
	store, _ := oneLog(t, disk, 1)
	store.Tick()
	store.Tick()
	pump(store, func() bool { return !store.Writing() })
	damaged := disk.Clone()
	must(t, store.Close())
	overwrite(t, damaged, dir+"/journal/0", 40, []byte{0xAA})
	if _, err := open(damaged); err == nil || !strings.Contains(err.Error(), "journal/0 is damaged at byte 0") {
		t.Fatalf("got %v, want damage", err)
	}
}

func overwrite(t *testing.T, disk vfs.FS, name string, at int64, data []byte) {
	file, err := disk.OpenWrite(name)
	must(t, err)
	_, err = file.WriteAt(data, at)
	must(t, errors.Join(err, file.Close()))
}

func TestFolderWithoutAWholeCheckpointIsRefusedAndKept(t *testing.T) {
	for want, harm := range map[string]func(*vfs.Mem){
		"checkpoint is missing": func(disk *vfs.Mem) { must(t, disk.RemoveAll(dir+"/checkpoint")) },
		"checksum":              func(disk *vfs.Mem) { overwrite(t, disk, dir+"/checkpoint", 30, []byte{0xAA}) },
	} {
		disk := newDisk(t)
		store, _ := oneLog(t, disk, 20)
		must(t, store.Close())
		harm(disk)
		must(t, disk.RemoveAll(dir+"/journal/checkpoint"))
		disk.SetHook(func(op vfs.Op) error {
			if op.Kind != vfs.OpSyncDir {
				t.Errorf("the refusal changed the folder: %v", op)
			}
			return nil
		})
		if _, err := open(disk); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCleanStartNeedsNoSegment(t *testing.T) {
	disk := newDisk(t)
	store, m := oneLog(t, disk, 30)
	must(t, store.Close())
	must(t, disk.RemoveAll(dir+"/logs/1"))
	store, found, err := storage.Inspect(disk, dir)
	if err != nil || found.Rounds != 0 || string(store.Log(1).State()) != string(m.Snapshot()) {
		t.Fatalf("replayed %d rounds, %v", found.Rounds, err)
	}
}

func TestRemovedLogLosesItsFiles(t *testing.T) {
	disk := newDisk(t)
	store, _ := oneLog(t, disk, 30)
	store.Remove(1)
	must(t, store.Close())
	store, err := open(disk)
	must(t, err)
	if names, err := disk.List(dir + "/logs"); err != nil || len(names) > 0 || store.Log(1) != nil {
		t.Fatalf("left %v, %v", names, err)
	}
	must(t, store.Close())
}
