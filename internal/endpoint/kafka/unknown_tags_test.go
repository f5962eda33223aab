package kafka

import (
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/memory"
)

func TestUnknownTagsAreNotKeptPastTheirCharge(t *testing.T) {
	var tagged kmsg.OffsetFetchRequestTopic
	tagged.UnknownTags.Set(9, nil)
	body := (&kmsg.OffsetFetchRequest{Version: 6, Topics: slices.Repeat([]kmsg.OffsetFetchRequestTopic{tagged}, 100_000)}).AppendTo(nil)
	c := &call{
		header: header{flexible: true}, client: &client{ctx: t.Context()}, body: body,
		request: &kmsg.OffsetFetchRequest{Version: 6}, lease: memory.NewBudget(1 << 30).Lease(),
	}
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	before := heap()
	if err := c.decodeLarge(body); err != nil {
		t.Fatal(err)
	}
	if kept := (heap() - before) / len(c.body); kept > decodeFactor {
		t.Errorf("it keeps %d bytes for each of the request's", kept)
	}
	runtime.KeepAlive(c)
}
