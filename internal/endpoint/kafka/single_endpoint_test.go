package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOneNodeServesWhatOthersHold(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{2}, {1}, {3}})
	at := c.dialBalanced(c.Node(1))

	resp := at.metadata(metadataRequest(12, "orders"))
	equal(t, "brokers", len(resp.Brokers), 1)
	equal(t, "broker", fmt.Sprint(resp.Brokers[0].NodeID, resp.ControllerID), "0 0")
	equal(t, "address", address(resp.Brokers[0].Host, resp.Brokers[0].Port), c.balancer.Addr().String())
	for _, p := range resp.Topics[0].Partitions {
		equal(t, "partition", fmt.Sprint(p.ErrorCode, p.Leader, p.Replicas, p.ISR), "0 0 [0] [0]")
	}
	found := at.roundTrip(&kmsg.FindCoordinatorRequest{CoordinatorKey: c.groupAt(c.Node(3))}).(*kmsg.FindCoordinatorResponse)
	equal(t, "coordinator", fmt.Sprint(found.NodeID, " ", address(found.Host, found.Port)), "0 "+c.balancer.Addr().String())

	batch := batchOf("event")
	for range 3 {
		at.produce("orders", batch, batch, batch)
	}
	size := int32(len(batch))
	for _, limits := range []struct {
		request, partition int32
		want               [3]int
	}{
		{100 * size, 100 * size, [3]int{3, 3, 3}},
		{100 * size, 2*size + 1, [3]int{2, 2, 2}},
		{7 * size, 100 * size, [3]int{3, 3, 1}},
		{100 * size, 1, [3]int{1, 0, 0}},
		{-1, -1, [3]int{1, 0, 0}},
	} {
		req := fetchRequest("orders", 0, 0, 0)
		req.MaxBytes = limits.request
		for i := range req.Topics[0].Partitions {
			req.Topics[0].Partitions[i].PartitionMaxBytes = limits.partition
		}
		var got [3]int
		for i, p := range at.fetch(req) {
			got[i] = len(valuesIn(t, p))
			equal(t, "high watermark", p.HighWatermark, 3)
		}
		equal(t, fmt.Sprint("batches within ", limits), got, limits.want)
	}

	large := strings.Repeat("x", 900_000)
	waiting := longPoll("orders", 3, 3, 3)
	at.send(waiting)
	c.dialBalanced(c.Node(3)).produce("orders", batchOf(large))
	wantValues(t, valuesIn(t, fetched(at.receive(waiting))[0]), large)
	brief := fetchRequest("orders", 4, 3, 3)
	brief.MaxWaitMillis = 20
	equal(t, "the end after a wait in vain", at.fetch(brief)[0].HighWatermark, 4)

	equal(t, "start", at.deleteRecords("orders", 0, 2).LowWatermark, 2)
	equal(t, "bounds", fmt.Sprint(at.startOffset("orders"), at.endOffset("orders")), "2 4")
	equal(t, "offset at a later time", listed(at.roundTrip(listOffsetsRequest("orders", time.Now().Add(time.Hour).UnixMilli()))).Offset, -1)
	wantCode(t, at.fetch(longPoll("orders", 1))[0].ErrorCode, kerr.OffsetOutOfRange)
	wantCode(t, at.deleteRecords("orders", 0, 9).ErrorCode, kerr.OffsetOutOfRange)
	_, epoch := at.logEnd("orders")
	diverging := longPoll("orders", 9)
	diverging.Topics[0].Partitions[0].LastFetchedEpoch = epoch
	equal(t, "where it diverges", at.fetch(diverging)[0].DivergingEpoch.EndOffset, 4)

	id := at.initProducer(&kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}).ProducerID
	sequenced := func(sequence int32) kmsg.ProduceResponseTopicPartition {
		b := edited(t, batch, func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, 0, sequence })
		return produced(c.dialBalanced(c.Nodes[sequence%3]).roundTrip(produceRequest("orders", b)))[0]
	}
	wantCode(t, sequenced(2).ErrorCode, kerr.UnknownProducerID)
	equal(t, "offsets", fmt.Sprint(sequenced(0).BaseOffset, sequenced(0).BaseOffset, sequenced(1).BaseOffset), "4 4 5")
	wantCode(t, sequenced(3).ErrorCode, kerr.OutOfOrderSequenceNumber)

	c.Node(2).Kill()
	c.awaitCode(kerr.LeaderNotAvailable, func() int16 { return at.metadata(metadataRequest(12, "orders")).Topics[0].Partitions[0].ErrorCode })
	parts := at.fetch(fetchRequest("orders", 2, 2, 2))
	wantCode(t, parts[0].ErrorCode, kerr.NotLeaderForPartition)
	wantValues(t, valuesIn(t, parts[2]), "event")
}
