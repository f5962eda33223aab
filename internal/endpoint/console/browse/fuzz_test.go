package browse

import (
	"reflect"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/record"
)

func FuzzCursor(f *testing.F) {
	topic := &cluster.Topic{Partitions: make([]cluster.Placement, 3)}
	f.Add(cursor{first: 1, offsets: []record.Offset{unknown, 300}}.String())
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseCursor(text, topic); err == nil {
			if again, err := parseCursor(c.String(), topic); err != nil || !reflect.DeepEqual(again, c) {
				t.Errorf("%+v becomes %+v: %v", c, again, err)
			}
		}
	})
}
