package segment_test

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"testing"
	"time"

	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

const firstFile = dir + "/00000000000000000000.seg"

// watchedDisk counts the bytes that are read, and fails the reads of files with a suffix.
type watchedDisk struct {
	vfs.FS
	read    int
	suffix  string
	failure error
}

func (d *watchedDisk) Open(name string) (vfs.File, error) {
	if d.failure != nil && strings.HasSuffix(name, d.suffix) {
		return nil, d.failure
	}
	file, err := d.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return watchedFile{file, d}, nil
}

type watchedFile struct {
	vfs.File
	disk *watchedDisk
}

func (f watchedFile) ReadAt(p []byte, off int64) (int, error) {
	f.disk.read += len(p)
	return f.File.ReadAt(p, off)
}

// inPlace returns a log whose batches are all in its file, and whose slots are all in memory.
func inPlace(t *testing.T, batches, size int) *fixture {
	f := newFixture(t, 1<<30)
	for range batches {
		f.add(t, 1, size, 0, segment.InPlace)
	}
	return f
}

func TestAnIndexThatHasLostItsFolderFailsNoSync(t *testing.T) {
	f := inPlace(t, 3, 40_000)
	must(t, f.disk.RemoveAll(dir))
	must(t, f.log.Sync())
}

func TestAnUnreadableIndexHidesNoEvents(t *testing.T) {
	f := inPlace(t, 5, 40_000)
	f.restart(t, 1)
	f.log = segment.Open(&watchedDisk{FS: f.disk, suffix: ".idx", failure: syscall.EIO}, dir, 7, f.log.State())
	f.checkRead(t, 3, 50_000, true)
}

// An operator trims or skips as far as the report says.
func TestDamageEndsAtASlotThatIsNotWrittenYet(t *testing.T) {
	f := inPlace(t, 10, 40_000)
	file, err := f.disk.OpenWrite(firstFile)
	must(t, err)
	must(t, errors.Join(flip(50_000)(file), file.Close()))
	for _, err = range f.log.ScanCold(0) {
	}
	if found, ok := errors.AsType[*segment.DamageError](err); !ok || found.Offset != 1 || found.Resume != 2 {
		t.Fatalf("got %v, want damage to offset 1 alone", err)
	}
	f.checkRead(t, 2, 50_000, true)
}

// A node in a cluster would give up its whole store for damage.
func TestAStagedBatchThatMayNotBeReadIsNoDamage(t *testing.T) {
	f := inPlace(t, 1, 100)
	for failure, want := range map[error]bool{fs.ErrPermission: false, syscall.EMFILE: false, fs.ErrNotExist: true} {
		log := segment.Open(&watchedDisk{FS: f.disk, failure: failure}, dir, 7, segment.State{})
		must(t, log.Restage(1, f.batches[0], segment.Roll|segment.InPlace, time.Now()))
		if _, err := log.ReadStaged(1, f.batches[0]); !errors.Is(err, failure) || errors.As(err, new(*segment.DamageError)) != want {
			t.Errorf("%v gave %v", failure, err)
		}
	}
}

// The scrub's rate counts the bytes that it is lent, a mebibyte at a time.
func TestAColdScanReadsLittleMoreThanItLends(t *testing.T) {
	for _, size := range []int{20_000, 130_000, 1 << 20} {
		f := inPlace(t, 1+(2<<20)/size, size)
		disk, lent := &watchedDisk{FS: f.disk}, 0
		must(t, f.log.Sync())
		for batch, err := range segment.Open(disk, dir, 7, f.log.State()).ScanCold(0) {
			must(t, err)
			if lent += len(batch); lent >= 1<<20 {
				break
			}
		}
		if disk.read > lent+lent/4 {
			t.Errorf("it read %d bytes to lend %d, in batches of %d", disk.read, lent, size)
		}
	}
}
