package volatile

import (
	"errors"
	"syscall"
	"testing"

	"caudal/internal/storage/vfs"
)

func TestASyncAfterAFailedOneSavesOnlyWhatIsNew(t *testing.T) {
	defer present.Store(new(Troubles))
	real := vfs.NewMem()
	f, err := Over(real).OpenWrite("f")
	if err != nil {
		t.Fatal(err)
	}
	present.Store(&Troubles{Full: true})
	if _, err := f.WriteAt([]byte("xyz"), 0); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a write to a full disk: %v", err)
	}
	present.Store(&Troubles{SyncsFail: true})
	if _, err := f.WriteAt([]byte("a"), 0); err != nil || !errors.Is(f.Sync(), syscall.EIO) {
		t.Errorf("the write failed, or its sync did not: %v", err)
	}
	present.Store(new(Troubles))
	_, err = f.WriteAt([]byte("b"), 1)
	err = errors.Join(err, f.Sync())
	if saved, _ := vfs.ReadFile(real, "f"); err != nil || string(saved) != "\x00b" {
		t.Errorf("the disk has %q: %v", saved, err)
	}
}
