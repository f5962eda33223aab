package bridge_test

import (
	"bytes"
	"net/http/httptest"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/endpoint/metrics"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

// stalled is the connection of a client that is slow to take its answer.
type stalled struct {
	*httptest.ResponseRecorder
	meanwhile func()
}

func (s stalled) Write(data []byte) (int, error) {
	s.meanwhile()
	return s.ResponseRecorder.Write(data)
}

func TestAnAnswerFromACompressedBatchCountsInFull(t *testing.T) {
	n := nodetest.Start(t, 1).Nodes[0]
	c := client{t, n, "binary"}
	c.topic("dense", 1)
	k := c.kafka(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(16<<20))
	must(k.ProduceSync(t.Context(), &kgo.Record{Topic: "dense", Value: bytes.Repeat([]byte("x"), 3<<20)}).First())

	const answerBytes, spareBytes = 4 << 20, node.MinMemory / 4
	budget := n.Routes()[metrics.Pattern].(*metrics.Handler).Budget // The endpoints share one.
	isCounted := func() bool {
		probe := budget.Lease()
		defer probe.Shrink(0)
		return !probe.GrowIfSpare(spareBytes - answerBytes)
	}
	slow := httptest.NewRecorder()
	c.serve(stalled{slow, func() {
		if !isCounted() {
			t.Error("the budget does not count the answer while it waits for its client")
		}
	}}, c.request("GET", assigned(c, "dense", "")+"/records?timeout=5000", ""))
	if slow.Body.Len() < answerBytes || isCounted() {
		t.Errorf("the answer has %d bytes, or is still counted", slow.Body.Len())
	}
}
