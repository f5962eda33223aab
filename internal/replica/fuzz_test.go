package replica

import (
	"maps"
	"testing"
)

func FuzzAnnouncements(f *testing.F) {
	f.Add(appendLeadership(appendLeadership(nil, 7, Leadership{Term: 3, Leader: 9, InSync: []ID{9, 10}, Settled: 2}), 8, Leadership{Term: 1}))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var again []byte
		for group, l := range leaderships(encoded) {
			again = appendLeadership(again, group, l)
		}
		if first, second := maps.Collect(leaderships(encoded)), maps.Collect(leaderships(again)); !maps.EqualFunc(first, second, Leadership.equal) {
			t.Fatalf("%v came back as %v", first, second)
		}
	})
}
