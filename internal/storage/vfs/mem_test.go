package vfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"caudal/internal/storage/vfs"
)

// outcomes is every different thing that describe sees after many power cuts.
func outcomes(disk *vfs.Mem, keep float64, describe func(*vfs.Mem) string) []string {
	rng := rand.New(rand.NewPCG(1, 2))
	seen := map[string]bool{}
	for range 400 {
		seen[describe(disk.Crash(rng, keep))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func wantOutcomes(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("power cuts left %q, want %q", got, want)
	}
}

// sectors spells out one whole sector for each letter.
func sectors(letters string) []byte {
	var data []byte
	for _, letter := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{letter}, 512)...)
	}
	return data
}

// lettersOf is the reverse of sectors for the file "f", with _ for zeros.
func lettersOf(t *testing.T) func(*vfs.Mem) string {
	return func(disk *vfs.Mem) string {
		var letters []byte
		for sector := range slices.Chunk(read(t, disk, "f"), 512) {
			if !bytes.Equal(sector, sectors(string(sector[:1]))) {
				t.Fatal("a sector is torn")
			}
			letters = append(letters, sector[0])
		}
		return string(bytes.ReplaceAll(letters, []byte{0}, []byte("_")))
	}
}

func syncedFile(t *testing.T, letters string) (*vfs.Mem, vfs.File) {
	disk := vfs.NewMem()
	must(t, vfs.WriteAtomic(disk, "f", sectors(letters)))
	return disk, create(t, disk, "f", nil)
}

func writeSectors(t *testing.T, f vfs.File, first int64, letters string) {
	_, err := f.WriteAt(sectors(letters), first*512)
	must(t, err)
}

func TestCrashTearsOverwritesBySector(t *testing.T) {
	disk, f := syncedFile(t, "aa")
	writeSectors(t, f, 0, "bb")
	writeSectors(t, f, 1, "c")
	wantOutcomes(t, outcomes(disk, 0, lettersOf(t)), "aa")
	wantOutcomes(t, outcomes(disk, 0.5, lettersOf(t)), "aa", "ab", "ac", "ba", "bb", "bc")
	wantOutcomes(t, outcomes(disk, 1, lettersOf(t)), "bc")
	must(t, f.Sync())
	wantOutcomes(t, outcomes(disk, 0.5, lettersOf(t)), "bc")
}

func TestCrashSeparatesLengthFromBytes(t *testing.T) {
	disk, f := syncedFile(t, "a")
	writeSectors(t, f, 1, "b")
	writeSectors(t, f, 2, "c")
	wantOutcomes(t, outcomes(disk, 0.5, lettersOf(t)), "a", "a_", "a__", "a_c", "ab", "ab_", "abc")
	wantOutcomes(t, outcomes(disk, 0.5, func(crashed *vfs.Mem) string {
		f := create(t, crashed, "f", nil)
		size, err := f.Size()
		must(t, errors.Join(err, f.Truncate(4*512)))
		return fmt.Sprint(bytes.Count(read(t, crashed, "f")[size:], []byte{0}) == 4*512-int(size))
	}), "true")
}

func TestCrashMayUndoATruncation(t *testing.T) {
	disk, f := syncedFile(t, "abc")
	must(t, f.Truncate(512))
	wantOutcomes(t, outcomes(disk, 0.5, lettersOf(t)), "a", "abc")
}

func TestNamesNeedTheirFolderSynced(t *testing.T) {
	disk := vfs.NewMem()
	names := func(crashed *vfs.Mem) string {
		names, err := crashed.List("dir")
		if errors.Is(err, fs.ErrNotExist) {
			return "no folder"
		}
		return fmt.Sprint(names)
	}
	must(t, disk.MkdirAll("dir"))
	must(t, create(t, disk, "dir/a", []byte("x")).Sync())
	wantOutcomes(t, outcomes(disk, 0.5, names), "[]", "[a]", "no folder")
	must(t, disk.SyncDir("dir"))
	wantOutcomes(t, outcomes(disk, 0.5, names), "[a]", "no folder")
	must(t, disk.SyncDir("."))
	must(t, disk.Rename("dir/a", "dir/b"))
	wantOutcomes(t, outcomes(disk, 0.5, names), "[a]", "[b]")
	must(t, disk.SyncDir("dir"))
	must(t, disk.RemoveAll("dir"))
	wantOutcomes(t, outcomes(disk, 0.5, names), "[]", "[b]", "no folder")
}

func TestCloneKeepsUnsyncedChangesUnsynced(t *testing.T) {
	disk, f := syncedFile(t, "a")
	writeSectors(t, f, 0, "b")
	_, err := disk.Lock("lock")
	must(t, err)
	clone := disk.Clone()
	writeSectors(t, f, 0, "c")
	must(t, f.Sync())

	wantOutcomes(t, []string{lettersOf(t)(clone)}, "b")
	wantOutcomes(t, outcomes(clone, 0.5, lettersOf(t)), "a", "b")
	wantOutcomes(t, list(t, clone.Crash(nil, 0), "."), "f")
	_, err = clone.Lock("lock")
	must(t, err)
	writeSectors(t, create(t, clone, "f", nil), 0, "d")
	wantOutcomes(t, outcomes(disk, 0.5, lettersOf(t)), "c")
}

func TestWriteAtomicSurvivesACutAtEveryStep(t *testing.T) {
	disk, _ := syncedFile(t, "aaa")
	var steps []vfs.OpKind
	disk.SetHook(func(op vfs.Op) error {
		steps = append(steps, op.Kind)
		for _, got := range outcomes(disk, 0.5, lettersOf(t)) {
			if got != "aaa" && got != "bb" {
				t.Errorf("a cut before %v left %q", op, got)
			}
		}
		return nil
	})
	must(t, vfs.WriteAtomic(disk, "f", sectors("bb")))
	wantOutcomes(t, outcomes(disk, 0, lettersOf(t)), "bb")
	want := []vfs.OpKind{vfs.OpCreate, vfs.OpWrite, vfs.OpTruncate, vfs.OpSync, vfs.OpRename, vfs.OpSyncDir}
	if !slices.Equal(steps, want) {
		t.Errorf("the hook saw %q", steps)
	}
}

func TestHookFailsAChange(t *testing.T) {
	disk, f := syncedFile(t, "a")
	disk.SetHook(func(vfs.Op) error { return syscall.ENOSPC })
	_, err := f.WriteAt(sectors("b"), 0)
	wantError(t, "WriteAt", err, syscall.ENOSPC)
	wantError(t, "RemoveAll", disk.RemoveAll("f"), syscall.ENOSPC)
	wantOutcomes(t, outcomes(disk, 1, lettersOf(t)), "a")
	disk.SetHook(nil)
	must(t, f.Sync())
}
