package compat

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The first versions of KIP-890's second protocol.
const (
	enrollingProduce = 12
	enrollingCommit  = 5
	epochRaisingEnd  = 5
)

// transactor is a transactional producer that does things in any order.
type transactor struct {
	*sequenceTopic
	writer
	second   bool  // the protocol that it speaks
	stranger int64 // another producer's id
}

func transactionMoves(s *sequence) []func() {
	t := s.newTopic(2)
	x := t.newTransactor(s.IntN(2) == 0)
	fetch := func() { t.fetch(1 << 20) } // Markers differ in size, so a limit would cut elsewhere.
	moves := []func(){
		x.initialize, x.write, x.write, x.write, x.write, x.commitOffset, x.commitOffset, x.end, x.end, x.end, x.describe, x.describe,
		t.producePlain, fetch, fetch, fetch, t.describeProducers, func() { t.listOffsets(-1) }, func() { t.fetchCommits(outsider) },
	}
	if !x.second {
		moves = append(moves, x.addPartition, x.addPartition, x.addPartition, x.addPartition, x.addGroup, x.addGroup)
	}
	return moves
}

func (t *sequenceTopic) newTransactor(second bool) *transactor {
	x := &transactor{sequenceTopic: t, writer: writer{id: -1, epoch: -1}, second: second, stranger: t.newIdempotentWriter().writer.id}
	for x.writer.id < 0 {
		x.initialize()
	}
	return x
}

func (x *transactor) protocolVersion(key kmsg.Key, oldest, firstOfSecond int16) int16 {
	if x.second {
		return x.version(key, firstOfSecond)
	}
	return x.version(key, oldest, firstOfSecond-1)
}

// claim is the producer's identity, or a near miss.
func (x *transactor) claim() writer {
	id := x.writer.id
	return mostly(x.sequence, x.writer, writer{id: x.stranger, epoch: x.epoch}, writer{id: id, epoch: x.epoch + 1}, writer{id: id, epoch: max(x.epoch-1, 0)})
}

func (x *transactor) transactionalID() string { return mostly(x.sequence, x.name, "missing") }

func (x *transactor) adopt(id int64, epoch int16) {
	if id != x.writer.id || epoch != x.epoch {
		x.writer = writer{id, epoch, map[int32]int32{}}
	}
}

func (x *transactor) awaitMarkers() {
	x.each(func(d *side) {
		d.until("the markers are written", func() bool {
			described := d.call(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}}).(*kmsg.DescribeTransactionsResponse)
			return !strings.HasPrefix(described.TransactionStates[0].State, "Prepare")
		})
	})
}

func (x *transactor) initialize() {
	as := writer{id: -1, epoch: -1}
	if x.writer.id >= 0 && x.IntN(2) == 0 {
		as = x.claim()
	}
	x.initializeAs(x.version(kmsg.InitProducerID), as)
}

func (x *transactor) initializeAs(version int16, as writer) {
	given := x.ask(&kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: mostly(x.sequence, &x.name, new("")),
		TransactionTimeoutMillis: mostly[int32](x.sequence, longTimeout, 0, 2*longTimeout), ProducerID: as.id, ProducerEpoch: as.epoch,
	}).(*kmsg.InitProducerIDResponse)
	if x.awaitMarkers(); given.ErrorCode == 0 {
		x.adopt(given.ProducerID, given.ProducerEpoch)
	} else {
		x.remark = "after a refused InitProducerId"
		x.ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}})
	}
}

func (x *transactor) addPartition() {
	as, p := x.claim(), x.place()
	x.ask(&kmsg.AddPartitionsToTxnRequest{
		Version: x.version(kmsg.AddPartitionsToTxn), TransactionalID: x.transactionalID(), ProducerID: as.id, ProducerEpoch: as.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.topic, Partitions: []int32{p.partition}}},
	})
}

func (x *transactor) addGroup() {
	as := x.claim()
	x.ask(&kmsg.AddOffsetsToTxnRequest{
		Version: x.version(kmsg.AddOffsetsToTxn), TransactionalID: x.transactionalID(), ProducerID: as.id, ProducerEpoch: as.epoch, Group: x.name,
	})
}

func (x *transactor) write() {
	p := x.realPlace()
	sequence := x.next[p.partition]
	if sequence > 0 {
		sequence = mostly(x.sequence, sequence, sequence+1)
	}
	b := x.newBatch(x.claim(), sequence)
	if b.Attributes = transactionalBatch; x.produce(x.protocolVersion(kmsg.Produce, 3, enrollingProduce), &x.name, p, sealBatch(b)) {
		x.next[p.partition] = sequence + b.NumRecords
	}
}

func (x *transactor) commitOffset() {
	as, p := x.claim(), x.place()
	x.commitOffsetAs(x.name, as, mostly(x.sequence, outsider, caller{id: ownMemberPrefix + "stranger", generation: 1}), p)
}

func (x *transactor) commitOffsetAs(name string, as writer, c caller, p place) {
	x.ask(&kmsg.TxnOffsetCommitRequest{
		Version: x.protocolVersion(kmsg.TxnOffsetCommit, 0, enrollingCommit), TransactionalID: name, ProducerID: as.id, ProducerEpoch: as.epoch,
		Group: x.name, Generation: c.generation, MemberID: c.id,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.topic, TopicID: p.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{
			Partition: p.partition, Offset: x.Int64N(100), LeaderEpoch: -1, Metadata: new("note"),
		}}}},
	})
}

func (x *transactor) end() {
	as := x.claim()
	ended := x.ask(&kmsg.EndTxnRequest{
		Version: x.protocolVersion(kmsg.EndTxn, 0, epochRaisingEnd), TransactionalID: x.transactionalID(), ProducerID: as.id, ProducerEpoch: as.epoch,
		Commit: x.IntN(2) == 0,
	}).(*kmsg.EndTxnResponse)
	if x.awaitMarkers(); x.second && ended.ErrorCode == 0 {
		x.adopt(ended.ProducerID, ended.ProducerEpoch)
	}
}

func (x *transactor) describe() {
	x.awaitMarkers() // which finds the coordinator, the one node that lists the transaction
	x.ask(pick[kmsg.Request](x.sequence,
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.transactionalID()}},
		&kmsg.ListTransactionsRequest{
			Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: mostly(x.sequence, &x.name, new("(")),
			StateFilters: pick(x.sequence, nil, []string{"Ongoing", "Empty"}, []string{"CompleteCommit", "Asleep"}),
		}))
}
