package partition

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

func FuzzState(f *testing.F) {
	var state []byte
	// One epoch, a producer with an open transaction and a batch, and an aborted transaction.
	for _, n := range []int64{stateVersion, 0, 1, 2, 0, 0, 0, 1, 7, 0, 0, 1, 0, 0, 5, 1, 1, 0, 0, 5, -1, 1, 8, 4, 2, 2} {
		state = kbin.AppendVarlong(state, n)
	}
	f.Add(state)
	restore := func(state []byte) (*machine, error) {
		m := new(machine)
		m.segments.Store(segment.Open(vfs.NewMem(), "/log", 1, segment.State{}))
		return m, m.Restore(state)
	}
	if _, err := restore(state); err != nil {
		f.Fatal(err)
	}
	// A checksum guards the state, so the parser need not refuse one that makes no sense.
	f.Fuzz(func(t *testing.T, state []byte) {
		if _, err := restore(state); err == nil && len(state) > 0 {
			if _, err := restore(state[:len(state)-1]); err == nil {
				t.Error("it is taken without its last byte too")
			}
		}
	})
}
