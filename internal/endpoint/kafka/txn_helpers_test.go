package kafka_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/record"
)

// txnProtocol has the versions that a producer speaks.
type txnProtocol struct{ produce, offsets, end int16 }

var (
	oldestTxn  = txnProtocol{3, 0, 0}
	classicTxn = txnProtocol{11, 4, 4}
	secondTxn  = txnProtocol{12, 5, 5}
)

func inBothProtocols(t *testing.T, test func(*testing.T, txnProtocol)) {
	t.Parallel()
	t.Run("classic", func(t *testing.T) { test(t, classicTxn) })
	t.Run("second", func(t *testing.T) { test(t, secondTxn) })
}

// txnProducer builds requests apart from sending them, so that a test can delay them.
type txnProducer struct {
	*conn
	txnProtocol
	name      string
	id        int64
	epoch     int16
	sequences map[string]int32 // of each topic's partition 0
}

func initRequest(name string, timeoutMs int32) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 5, TransactionalID: &name, TransactionTimeoutMillis: timeoutMs, ProducerID: -1, ProducerEpoch: -1}
}

// settled repeats a request for as long as its code only means "later".
func (c *conn) settled(request func() int16) (code int16) {
	c.t.Helper()
	eventually(c.t, "the coordinator answers", func() bool {
		code = request()
		return !slices.Contains([]*kerr.Error{
			kerr.ConcurrentTransactions, kerr.NotCoordinator, kerr.NotEnoughReplicas, kerr.NotLeaderForPartition,
		}, kerr.TypedErrorForCode(code))
	})
	return code
}

func (c *conn) txnProducer(name string, protocol txnProtocol) *txnProducer {
	c.t.Helper()
	p := &txnProducer{conn: c, txnProtocol: protocol, name: name}
	wantCode(c.t, p.init(initRequest(name, 600_000)), nil)
	return p
}

func (p *txnProducer) init(req *kmsg.InitProducerIDRequest) int16 {
	p.t.Helper()
	return p.settled(func() int16 {
		resp := p.initProducer(req)
		if resp.ErrorCode == 0 {
			p.id, p.epoch, p.sequences = resp.ProducerID, resp.ProducerEpoch, map[string]int32{}
		}
		return resp.ErrorCode
	})
}

func (p *txnProducer) addRequest(topic string, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: min(p.end, 3), TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
	}
}

// writeRequest is the next batch for a topic's partition 0.
func (p *txnProducer) writeRequest(topic, value string) *kmsg.ProduceRequest {
	batch := batchOf(value)
	batch.SetProducer(p.id, p.epoch, p.sequences[topic])
	batch.SetTransactional()
	req := produceRequest(topic, batch)
	req.Version, req.TransactionID = p.txnProtocol.produce, &p.name
	return req
}

func (p *txnProducer) offsetRequest(group, topic string, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: p.offsets, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
}

func (p *txnProducer) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: p.end, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

// outcome sends a request until it has a lasting code, and returns its first.
func (c *conn) outcome(req kmsg.Request) int16 {
	c.t.Helper()
	return c.settled(func() int16 { return firstCode(c.roundTrip(req)) })
}

func firstCode(resp kmsg.Response) int16 {
	switch resp := resp.(type) {
	case *kmsg.ProduceResponse:
		return produced(resp)[0].ErrorCode
	case *kmsg.InitProducerIDResponse:
		return resp.ErrorCode
	case *kmsg.AddPartitionsToTxnResponse:
		return resp.Topics[0].Partitions[0].ErrorCode
	case *kmsg.AddOffsetsToTxnResponse:
		return resp.ErrorCode
	case *kmsg.TxnOffsetCommitResponse:
		return resp.Topics[0].Partitions[0].ErrorCode
	case *kmsg.EndTxnResponse:
		return resp.ErrorCode
	case *kmsg.WriteTxnMarkersResponse:
		return resp.Markers[0].Topics[0].Partitions[0].ErrorCode
	case *kmsg.DescribeProducersResponse:
		return resp.Topics[0].Partitions[0].ErrorCode
	}
	panic(fmt.Sprintf("no code in %T", resp))
}

func (p *txnProducer) mustWrite(topic, value string) {
	p.t.Helper()
	if p.txnProtocol != secondTxn {
		wantCode(p.t, p.outcome(p.addRequest(topic, 0)), nil)
	}
	wantCode(p.t, p.outcome(p.writeRequest(topic, value)), nil)
	p.sequences[topic]++
}

func (p *txnProducer) mustCommitOffset(group, topic string, offset int64) {
	p.t.Helper()
	if p.txnProtocol != secondTxn {
		wantCode(p.t, p.outcome(&kmsg.AddOffsetsToTxnRequest{
			Version: p.end, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group,
		}), nil)
	}
	wantCode(p.t, p.outcome(p.offsetRequest(group, topic, offset)), nil)
}

// decide does not wait for the markers.
func (p *txnProducer) decide(commit bool) {
	p.t.Helper()
	var resp *kmsg.EndTxnResponse
	wantCode(p.t, p.settled(func() int16 {
		resp = p.roundTrip(p.endRequest(commit)).(*kmsg.EndTxnResponse)
		return resp.ErrorCode
	}), nil)
	if p.txnProtocol == secondTxn {
		p.id, p.epoch, p.sequences = resp.ProducerID, resp.ProducerEpoch, map[string]int32{}
	}
}

func (p *txnProducer) mustEnd(commit bool) {
	p.t.Helper()
	p.decide(commit)
	p.awaitState(p.name, map[bool]string{true: "CompleteCommit", false: "CompleteAbort"}[commit])
}

func (c *conn) describeTransaction(name string) kmsg.DescribeTransactionsResponseTransactionState {
	c.t.Helper()
	return c.roundTrip(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{name}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}

func (c *conn) awaitState(name, state string) {
	c.t.Helper()
	eventually(c.t, name+" is "+state, func() bool { return c.describeTransaction(name).State == state })
}

func committedOnly(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.IsolationLevel = 1
	return req
}

// committedIn passes over aborted batches as Kafka's consumers do.
func committedIn(t testing.TB, p kmsg.FetchResponseTopicPartition) (values []string) {
	t.Helper()
	wantCode(t, p.ErrorCode, nil)
	coming, aborting := p.AbortedTransactions, map[int64]bool{}
	for batch, err := range record.Split(p.RecordBatches) {
		must(t, err)
		for ; len(coming) > 0 && coming[0].FirstOffset < int64(batch.NextOffset()); coming = coming[1:] {
			aborting[coming[0].ProducerID] = true
		}
		if batch.IsControl() {
			delete(aborting, batch.ProducerID())
		} else if !aborting[batch.ProducerID()] {
			values = append(values, valuesIn(t, kmsg.FetchResponseTopicPartition{RecordBatches: batch})...)
		}
	}
	return values
}

// committedValues returns what a reader of committed events gets from partition 0.
func (c *conn) committedValues(topic string) (values []string) {
	c.t.Helper()
	return committedIn(c.t, c.fetch(committedOnly(fetchRequest(topic, 0)))[0])
}

func (c *conn) stableOffsetAt(topic string, timestamp int64) int64 {
	c.t.Helper()
	req := listOffsetsRequest(topic, timestamp)
	req.IsolationLevel = 1
	p := listed(c.roundTrip(req))
	wantCode(c.t, p.ErrorCode, nil)
	return p.Offset
}

func abortRequest(p *txnProducer, topic string) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{0}}},
	}}}
}

// startWithTopics is a connection to a new node that has "orders" and "refunds".
func startWithTopics(t *testing.T) (*testNode, *conn) {
	n := startNode(t)
	c := dial(t, n.addr)
	c.createTopic("orders", 1)
	c.createTopic("refunds", 1)
	return n, c
}
