package mirror

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"caudal/internal/record"
)

func TestAnOffsetThatMustWaitIsNotTakenForCopied(t *testing.T) {
	ends := map[address]record.Offset{{"ready", 0}: 5, {"leaderless", 0}: unknownEnd}
	for _, c := range []struct {
		topic  string
		err    error
		copies int
		whole  bool
	}{
		{"ready", nil, 1, true}, {"unmirrored", nil, 0, true},
		{"leaderless", nil, 0, false}, {"ready", kerr.UnstableOffsetCommit, 0, false},
	} {
		wanted, whole := within(kadm.OffsetResponses{c.topic: {0: {Offset: kadm.Offset{Topic: c.topic, At: 3}, Err: c.err}}}, ends)
		if len(wanted) != c.copies || whole != c.whole {
			t.Errorf("%+v gives %v and %t", c, wanted, whole)
		}
	}
}
