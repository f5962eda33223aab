package capture

import (
	"testing"

	"caudal/internal/partition"
	"caudal/internal/record"
)

func TestProgressGoesBackToWhereTheLogWasCut(t *testing.T) {
	// Epoch 2 has the offsets up to 10, and epoch 4 those from there to 30.
	log := partition.Status{Epoch: 4, End: 30}
	endOfEpoch := func(epoch record.Epoch) (record.Epoch, record.Offset) {
		if epoch < 4 {
			return 2, 10
		}
		return 4, 30
	}
	for name, c := range map[string]struct {
		progress
		start       record.Offset
		next, reach record.Offset
		moved       bool
	}{
		"nothing lost":               {progress{Group: 7, Epoch: 2, Next: 10}, 0, 10, 10, false},
		"up to date":                 {progress{Group: 7, Epoch: 4, Next: 30}, 0, 30, 30, false},
		"enabled later":              {progress{Group: 7, Epoch: 2, Next: 5}, 25, 25, 25, false},
		"an epoch's tail":            {progress{Group: 7, Epoch: 2, Next: 20}, 0, 10, 10, true},
		"a whole epoch":              {progress{Group: 7, Epoch: 3, Next: 20}, 0, 10, 10, true},
		"an epoch used twice":        {progress{Group: 7, Epoch: 4, Next: 40}, 0, 10, 10, true},
		"an epoch yet to come":       {progress{Group: 7, Epoch: 5, Next: 20}, 0, 10, 10, true},
		"the whole log":              {progress{Group: 6, Epoch: 2, Next: 5}, 0, 0, 0, true},
		"half a pending window":      {progress{Group: 7, Epoch: 2, Next: 5, Pending: &window{From: 5, To: 20}}, 0, 5, 10, true},
		"where capture was to start": {progress{}, 40, 10, 10, true},
	} {
		s := state{progress: c.progress, start: start{Offset: c.start}, startVersion: uint64(c.start)}
		moved := s.forgetLost(7, log, endOfEpoch)
		if s.adoptStart(); moved != c.moved || s.Next != c.next || s.reach() != c.reach {
			t.Errorf("%s: moved is %t, and capture goes on from %d to %d", name, moved, s.Next, s.reach())
		}
	}
}
