package ledger

import (
	"bytes"
	"testing"

	"caudal/internal/coordinator"
)

func FuzzReplay(f *testing.F) {
	stored := row{Book{Name: "capture"}, Entry{Key: "00003/start", Version: 7, Value: []byte("{}")}}
	f.Add(stored.storedKey(), stored.storedValue())
	f.Fuzz(func(t *testing.T, key, value []byte) {
		m := newMachine(nil)
		if m.Replay(coordinator.Record{Key: key, Value: value}) != nil {
			return
		}
		for live := range m.Live() {
			if !bytes.Equal(live.Key, clockKey) && (!bytes.Equal(live.Key, key) || !bytes.Equal(live.Value, value)) {
				t.Errorf("it is written again as %q, %q", live.Key, live.Value)
			}
		}
	})
}
