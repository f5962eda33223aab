package compat

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A difference is a case in which Caudal means to answer otherwise than Kafka.
type difference struct {
	name, reason      string // The name heads its row in docs/kafka.md.
	request, mismatch string // patterns for requestText, and for "path: Kafka's value | Caudal's value"
	parts             bool   // The servers no longer hold the same, so the sequence ends.
}

var differences = []difference{
	{
		name: "Settings of its own", reason: "they govern what Kafka lacks",
		request: `^(CreateTopics|DescribeConfigs)`, mismatch: `Configs\[(interop|partition.key.hash|status|user.metadata|(capture|schema)\.[a-z.]+)\].*: absent \|`,
	},
	{
		name: "A setting's spelling", reason: "equal values look equal",
		request: `^(CreateTopics|DescribeConfigs)`, mismatch: `Value: ("delete, ?compact" \| "compact,delete"|" 2000000" \| "2000000"|"TRUE" \| "true")$`,
	},
	{
		name: "Idempotence", reason: "a lost first batch could be overtaken",
		request: `^Produce.* its first batch$`, mismatch: `NONE \| (OUT_OF_ORDER_SEQUENCE_NUMBER|UNKNOWN_PRODUCER_ID)`, parts: true,
	},
	{
		name: "Committed offsets", reason: "`__consumer_offsets` does not exist",
		request: `^DescribeTransactions`, mismatch: `Topics\[__consumer_offsets\].*\| absent`,
	},
	{
		name: "InitProducerId from a fenced producer", reason: "it must not undo its successor's work",
		request: `after a refused InitProducerId$`, mismatch: `State: "(CompleteAbort|Empty)" \| "Ongoing"`, parts: true,
	},
	{
		name: "A transaction's Produce with invalid `acks`", reason: "a refused request changes nothing",
		request: `after invalid acks$`, mismatch: `State: "Ongoing" \| "Empty"`, parts: true,
	},
	{
		name: "TxnOffsetCommit under another transactional id", reason: "rights are checked on the id",
		request: `^TxnOffsetCommit.*"missing"`, mismatch: `NONE \| INVALID_PRODUCER_ID_MAPPING`, parts: true,
	},
	{
		name: "A repeated batch", reason: "its first answer had none either",
		request: `^Produce`, mismatch: `LogAppendTime: epoch\+\d+ \| -1$`,
	},
	{
		name: "The heartbeat interval", reason: "a rebalance ends sooner",
		request: `^ConsumerGroupHeartbeat`, mismatch: `^HeartbeatIntervalMillis: 5000 \| 500$`,
	},
	{
		name: "A member's epoch", reason: "changes that come together need one assignment",
		request: `^ConsumerGroupHeartbeat.* after a leave$`, mismatch: `^MemberEpoch: `, parts: true,
	},
	{
		name: "Deleting an unknown setting", reason: "it is most likely misspelt",
		request: `^IncrementalAlterConfigs.*"no.such.setting" Op=DELETE`, mismatch: `NONE \| INVALID_CONFIG`,
	},
	{
		name: "Altering a topic with an illegal name", reason: "no such topic can exist",
		request: `AlterConfigs`, mismatch: `INVALID_TOPIC_EXCEPTION \| UNKNOWN_TOPIC_OR_PARTITION`,
	},
}

// partingMoves take turns by the seed to aim at the differences that end a sequence, which the other scenarios avoid or seldom meet.
func partingMoves(s *sequence) []func() {
	t := s.newTopic(1)
	startLate := func() {
		batch := sealBatch(t.newBatch(t.newIdempotentWriter().writer, 7))
		s.flawed, s.remark = true, "its first batch"
		t.produce(s.version(kmsg.Produce, 3), nil, t.realPlace(), batch)
	}
	returnFenced := func() {
		x := t.newTransactor(true)
		fenced := x.writer
		s.flawed = true
		x.initializeAs(5, writer{id: -1, epoch: -1})
		s.flawed = true
		x.write()
		s.flawed = true
		x.initializeAs(5, fenced)
	}
	writeWithWrongAcks := func() {
		x := t.newTransactor(true)
		b := x.newBatch(x.writer, 0)
		b.Attributes = transactionalBatch
		t.produceWith(2, s.version(kmsg.Produce, enrollingProduce), &x.name, t.realPlace(), sealBatch(b))
		s.remark = "after invalid acks"
		s.ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}})
	}
	commitUnderAnotherID := func() {
		x := t.newTransactor(true)
		x.commitOffsetAs(x.name, x.writer, outsider, t.realPlace())
		x.commitOffsetAs("missing", x.writer, outsider, t.realPlace())
	}
	moves := []func(){startLate, returnFenced, writeWithWrongAcks, commitUnderAnotherID}
	return moves[s.seed%len(moves):][:1]
}

func intended(request, mismatch string) *difference {
	for i, d := range differences {
		if regexp.MustCompile(d.request).MatchString(request) && regexp.MustCompile(d.mismatch).MatchString(mismatch) {
			return &differences[i]
		}
	}
	return nil
}

func TestIntendedDifferencesAreDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/kafka.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Differences from Kafka\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, d := range differences {
		require.Contains(t, section, "\n| "+d.name+" | ")
	}
}
