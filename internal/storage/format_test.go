package storage_test

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

var rewrite = flag.Bool("rewrite", false, "write the golden files again")

type goldenOwner struct{ stored int }

func (o *goldenOwner) Stored([]raftpb.Message) { o.stored++ }
func (o *goldenOwner) Installed([]byte)        {}
func (o *goldenOwner) Snapshot() []byte        { return []byte("state") }

// The bytes are frozen: folders of every release must open in all later ones.
func TestFilesKeepTheirFormat(t *testing.T) {
	disk := newDisk(t)
	store, err := open(disk)
	must(t, err)
	must(t, store.Close())
	// An empty checkpoint with a known seed.
	empty, err := hex.DecodeString("43444c43000000010102030405060708090a0b0c0d0e0f1000000000a836d866")
	must(t, err)
	must(t, vfs.WriteAtomic(disk, dir+"/checkpoint", empty))

	store, err = open(disk)
	must(t, err)
	store.SetTime(time.UnixMilli(1_700_000_000_000))
	log, owner := store.Create(5, 4, raftpb.ConfState{Voters: []uint64{5}}), &goldenOwner{}
	log.Attach(owner)
	for i, data := range [][]byte{nil, batchAt(0, 1, 4), batchAt(1, 1, 40_000), storage.CommandData([]byte("x"))} {
		entry := raftpb.Entry{Index: uint64(i + 1), Term: 1, Data: data}
		log.Append(&raftpb.Message{Entries: []raftpb.Entry{entry}, Term: 1, Vote: 5, Commit: uint64(i), Responses: []raftpb.Message{{}}})
		pump(store, func() bool { return owner.stored > i })
		applyCommitted(log)
	}
	var dump strings.Builder
	show := func(name string, from, limit int) {
		data, err := vfs.ReadFile(disk, dir+"/"+name)
		must(t, err)
		fmt.Fprintf(&dump, "%s from byte %d\n%s\n", name, from, hex.Dump(data[from:min(from+limit, len(data))]))
	}
	for round := range 4 {
		show("journal/0", round*4096, 128)
	}
	must(t, store.Close())
	show("checkpoint", 0, 256)
	show("logs/5/00000000000000000000.seg", 0, 112)
	show("logs/5/00000000000000000000.idx", 0, 256)

	const golden = "testdata/format-1.txt"
	if *rewrite {
		must(t, os.WriteFile(golden, []byte(dump.String()), 0o600))
	}
	want, err := os.ReadFile(golden)
	must(t, err)
	if dump.String() != string(want) {
		t.Fatalf("the files differ from %s:\n%s", golden, dump.String())
	}
}
