package volatile

import (
	"encoding/json"
	"os"
	"sync/atomic"
	"time"

	"caudal/test/fault/volatile/clock"
)

const troublesPoll = 25 * time.Millisecond

// Troubles are what is wrong with a node's machine.
type Troubles struct {
	// SyncDelay is added to each sync.
	SyncDelay time.Duration
	// A disk with NoRoom says so. One that is Full has not, and fails each write.
	NoRoom, Full bool
	// A sync that fails forgets its writes, as Linux does, and so the next one succeeds without them.
	SyncsFail  bool
	ClockAhead time.Duration
}

var present atomic.Pointer[Troubles]

func init() { present.Store(new(Troubles)) }

func troublesFile(dataDir string) string { return dataDir + ".troubles" }

// Inflict replaces the troubles of the node on a data folder, in this run of it and in later ones.
func (t Troubles) Inflict(dataDir string) error {
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return os.WriteFile(troublesFile(dataDir), data, 0o600)
}

// Suffer has this process take what Inflict gives it, for as long as it lives.
func Suffer(dataDir string) {
	look := func() {
		// A file that is missing, or half written, changes nothing.
		var t Troubles
		if data, err := os.ReadFile(troublesFile(dataDir)); err == nil && json.Unmarshal(data, &t) == nil {
			present.Store(&t)
			clock.Set(t.ClockAhead)
		}
	}
	look()
	go func() {
		for range time.Tick(troublesPoll) {
			look()
		}
	}()
}
