package vfs

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestSyncReportsTheSystemsRefusal(t *testing.T) {
	// A pipe cannot be synced.
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	if err := (osFile{w}).Sync(); !errors.Is(err, syscall.EINVAL) {
		t.Fatalf("got %v, want %v", err, syscall.EINVAL)
	}
}
