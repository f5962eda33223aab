package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/txn"
)

func TestATransactionSpansTopicsAndOffsetsAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	for _, protocol := range []txnProtocol{oldestTxn, classicTxn, secondTxn} {
		n, c := startWithTopics(t)
		p := c.txnProducer("billing", protocol)
		for i, value := range []string{"kept", "dropped", "open"} {
			p.mustWrite("orders", value)
			p.mustWrite("refunds", value)
			p.mustCommitOffset("readers", "orders", int64(10+i))
			if value != "open" {
				p.mustEnd(value == "kept")
			}
		}
		want := func(offsets string, values ...string) {
			t.Helper()
			wantValues(t, p.committedValues("orders"), values...)
			wantValues(t, p.committedValues("refunds"), values...)
			equal(t, "offsets", p.committed("readers"), offsets)
		}
		want("orders[10]", "kept")
		n.restart()
		p.conn = dial(t, n.addr)
		want("orders[10]", "kept")
		p.mustEnd(true)
		want("orders[12]", "kept", "open")
	}
}

func TestAnOpenTransactionHoldsBackOnlyReadersOfCommittedEvents(t *testing.T) {
	t.Parallel()
	n, c := startWithTopics(t)
	c.produce("orders", batchAt(0, 1000))
	p := c.txnProducer("billing", secondTxn)
	p.mustWrite("orders", "open")
	c.produce("orders", batchOf("behind"))

	wantValues(t, c.values("orders"), "event", "open", "behind")
	held := c.fetch(committedOnly(fetchRequest("orders", 0)))[0]
	wantValues(t, valuesIn(t, held), "event")
	equal(t, "high watermark and stable offset", [2]int64{held.HighWatermark, held.LastStableOffset}, [2]int64{3, 1})
	wantValues(t, committedIn(t, c.fetch(committedOnly(fetchRequest("orders", 2)))[0]))
	equal(t, "end", c.endOffset("orders"), 3)
	for timestamp, want := range map[int64]int64{-1: 1, -2: 0, -3: -1, 1000: 0, 1001: -1} {
		equal(t, "stable answer", c.stableOffsetAt("orders", timestamp), want)
	}

	reader, poll := dial(t, n.addr), committedOnly(longPoll("orders", 1))
	reader.send(poll)
	p.mustWrite("orders", "still open")
	p.mustEnd(false)
	woken := fetched(reader.receive(poll))[0]
	wantValues(t, committedIn(t, woken), "behind")
	equal(t, "aborted transactions", len(woken.AbortedTransactions), 1)
	equal(t, "stable offset", c.stableOffsetAt("orders", -1), 5)
	equal(t, "aborted transactions are listed uncommitted", c.fetch(fetchRequest("orders", 0))[0].AbortedTransactions != nil, false)
}

func TestAbortedTransactionsAreListedInOrderOfTheirStart(t *testing.T) {
	t.Parallel()
	_, c := startWithTopics(t)
	outer, inner := c.txnProducer("outer", secondTxn), c.txnProducer("inner", classicTxn)
	outer.mustWrite("orders", "outer")
	inner.mustWrite("orders", "inner")
	inner.mustEnd(false)
	inner.mustWrite("orders", "kept")
	inner.mustEnd(true)
	outer.mustEnd(false)
	wantValues(t, c.committedValues("orders"), "kept")
}

func TestALateWriteOrOffsetOpensNoTransaction(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txnProtocol) {
		_, c := startWithTopics(t)
		p := c.txnProducer("billing", protocol)
		p.mustWrite("orders", "dropped")
		p.mustCommitOffset("readers", "orders", 1)
		late := []kmsg.Request{p.writeRequest("orders", "late"), p.writeRequest("refunds", "late"), p.offsetRequest("readers", "orders", 2)}
		p.mustEnd(false)
		want := kerr.TransactionAbortable
		if protocol == secondTxn {
			want = kerr.InvalidProducerEpoch
		}
		for _, req := range late {
			wantCode(t, c.outcome(req), want)
		}
		equal(t, "state", c.describeTransaction("billing").State, "CompleteAbort")
		equal(t, "stable offset", c.stableOffsetAt("orders", -1), c.endOffset("orders"))
		equal(t, "events in refunds", c.endOffset("refunds"), 0)
	})
}

func TestNothingLateLandsInTheNextTransaction(t *testing.T) {
	t.Parallel()
	for commit, want := range map[bool][]string{true: {"first"}, false: {"second"}} {
		_, c := startWithTopics(t)
		p := c.txnProducer("billing", secondTxn)
		p.mustWrite("orders", "first")
		write, offset, end := p.writeRequest("orders", "late"), p.offsetRequest("readers", "orders", 9), p.endRequest(commit)
		p.decide(commit)
		wantCode(t, c.outcome(end), nil)
		p.mustWrite("orders", "second")
		wantCode(t, c.outcome(write), kerr.InvalidProducerEpoch)
		wantCode(t, c.outcome(offset), kerr.InvalidProducerEpoch)
		wantCode(t, c.outcome(end), kerr.ProducerFenced)
		p.mustEnd(!commit)
		wantValues(t, c.committedValues("orders"), want...)
		equal(t, "offsets", c.committed("readers"), "")
	}
}

func TestARepeatedWriteOrEndChangesNothing(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txnProtocol) {
		_, c := startWithTopics(t)
		p := c.txnProducer("billing", protocol)
		write, commit, abort := p.writeRequest("orders", "once"), p.endRequest(true), p.endRequest(false)
		p.mustWrite("orders", "once")
		wantCode(t, c.outcome(write), nil)
		p.mustEnd(true)
		wantCode(t, c.outcome(commit), nil)
		wantCode(t, c.outcome(abort), kerr.InvalidTxnState)
		wantValues(t, c.committedValues("orders"), "once")
		equal(t, "an event and a marker", c.endOffset("orders"), 2)
	})
}

func TestANewProducerFencesTheOldOne(t *testing.T) {
	t.Parallel()
	for protocol, fenced := range map[txnProtocol]*kerr.Error{
		oldestTxn: kerr.InvalidProducerEpoch, classicTxn: kerr.ProducerFenced, secondTxn: kerr.ProducerFenced,
	} {
		_, c := startWithTopics(t)
		old := c.txnProducer("billing", protocol)
		old.mustWrite("orders", "old")
		old.mustCommitOffset("readers", "orders", 1)
		p := c.txnProducer("billing", protocol)
		equal(t, "producer id", p.id, old.id)
		equal(t, "stable offset", c.stableOffsetAt("orders", -1), 2)
		p.mustWrite("orders", "new")

		wantCode(t, c.outcome(old.writeRequest("orders", "zombie")), kerr.InvalidProducerEpoch)
		wantCode(t, c.outcome(old.offsetRequest("readers", "orders", 2)), kerr.InvalidProducerEpoch)
		wantCode(t, c.outcome(old.addRequest("refunds", 0)), fenced)
		wantCode(t, c.outcome(old.endRequest(true)), fenced)
		again := initRequest("billing", 1000)
		again.ProducerID, again.ProducerEpoch = old.id, old.epoch
		wantCode(t, c.outcome(again), kerr.ProducerFenced)
		p.mustEnd(true)
		wantValues(t, c.committedValues("orders"), "new")
		equal(t, "offsets", c.committed("readers"), "")
	}
}

func TestATransactionTimesOutAndItsProducerRecovers(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txnProtocol) {
		_, c := startWithTopics(t)
		p := c.txnProducer("billing", protocol)
		wantCode(t, p.init(initRequest("billing", 1)), nil)
		wantCode(t, c.outcome(p.addRequest("orders", 0)), nil)
		c.roundTrip(p.writeRequest("orders", "too slow")) // it may come before the time-out or after
		c.awaitState("billing", "CompleteAbort")
		want := kerr.ProducerFenced
		if protocol == secondTxn {
			want = kerr.InvalidTxnState
		}
		wantCode(t, c.outcome(p.endRequest(true)), want)

		again := initRequest("billing", 600_000)
		again.ProducerID, again.ProducerEpoch = p.id, p.epoch
		wantCode(t, p.init(again), nil)
		p.mustWrite("orders", "in time")
		p.mustEnd(true)
		wantValues(t, c.committedValues("orders"), "in time")
	})
}

func TestATransactionEndsAlthoughItsTopicIsGone(t *testing.T) {
	t.Parallel()
	_, c := startWithTopics(t)
	p := c.txnProducer("billing", classicTxn)
	p.mustWrite("orders", "kept")
	p.mustWrite("refunds", "gone")
	p.mustCommitOffset("", "refunds", 1)
	wantCode(t, c.deleteTopics(kmsg.DeleteTopicsRequestTopic{Topic: new("refunds")})[0].ErrorCode, nil)
	c.createTopic("refunds", 1)
	p.mustEnd(true)
	wantValues(t, c.committedValues("orders"), "kept")
	equal(t, "markers in the new topic", c.endOffset("refunds"), 0)
}

func TestBadTransactionRequests(t *testing.T) {
	t.Parallel()
	_, c := startWithTopics(t)
	longest := strings.Repeat("x", txn.MaxNameBytes)
	wantCode(t, c.outcome(initRequest(longest, 900_000)), nil)
	wantCode(t, c.outcome(initRequest(longest+"x", 1000)), kerr.InvalidRequest)
	for _, timeout := range []int32{-1, 0, 900_001} {
		wantCode(t, c.outcome(initRequest("billing", timeout)), kerr.InvalidTransactionTimeout)
	}
	wantCode(t, c.describeTransaction("billing").ErrorCode, kerr.TransactionalIDNotFound)

	p := c.txnProducer("billing", classicTxn)
	added := c.roundTrip(p.addRequest("orders", 0, 1)).(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions
	wantCode(t, added[0].ErrorCode, kerr.OperationNotAttempted)
	wantCode(t, added[1].ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, c.outcome(p.endRequest(true)), kerr.InvalidTxnState)
	wantCode(t, c.outcome(p.offsetRequest(longest, "orders", 1)), kerr.InvalidGroupID)
	p.txnProtocol = oldestTxn
	wantCode(t, c.outcome(p.writeRequest("orders", "not added")), kerr.InvalidTxnState)
	wantCode(t, c.outcome(p.offsetRequest("readers", "orders", 1)), kerr.InvalidTxnState)

	stranger := *p
	stranger.txnProtocol, stranger.id = secondTxn, p.id+1
	wantCode(t, c.outcome(stranger.writeRequest("orders", "wrong id")), kerr.InvalidProducerIDMapping)
	p.mustWrite("orders", "open")
	mixed := p.writeRequest("orders", "second")
	mixed.Topics = append(mixed.Topics, stranger.writeRequest("refunds", "wrong id").Topics...)
	wantCode(t, c.roundTrip(mixed).(*kmsg.ProduceResponse).Topics[1].Partitions[0].ErrorCode, kerr.InvalidProducerIDMapping)
	plain := batchOf("outside")
	plain.SetProducer(p.id, p.epoch, 2)
	wantCode(t, c.outcome(produceRequest("orders", plain)), kerr.InvalidTxnState)
	p.mustEnd(true)
	wantValues(t, c.committedValues("orders"), "open", "second")
}

func TestOffsetsInATransactionAreFencedByTheGroup(t *testing.T) {
	t.Parallel()
	_, c := startWithTopics(t)
	id := c.createTopic("returns", 1)
	p, member := c.txnProducer("billing", secondTxn), c.joinAlone("readers")
	commitAs := func(m groupMember) int16 {
		req := p.offsetRequest("readers", "", 5)
		req.Version, req.Topics[0].TopicID, req.MemberID, req.Generation = 6, id, m.id, m.generation
		return c.outcome(req)
	}
	wantCode(t, commitAs(groupMember{member.id, member.generation + 1}), kerr.IllegalGeneration)
	wantCode(t, commitAs(groupMember{"nobody", member.generation}), kerr.UnknownMemberID)
	wantCode(t, commitAs(member), nil)
	p.mustEnd(true)
	equal(t, "offsets", c.committed("readers"), "returns[5]")
}
