package kafka_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"caudal/internal/node/nodetest"
)

func (c *testCluster) transactionCoordinator(name string) *nodetest.Node {
	req := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: name}
	return c.agreed(func(at *conn) int32 { return at.roundTrip(req).(*kmsg.FindCoordinatorResponse).NodeID })
}

// transactionAt names a transactional id that n coordinates.
func (c *testCluster) transactionAt(n *nodetest.Node, prefix string) string {
	for i := range 100 {
		if name := fmt.Sprint(prefix, i); c.transactionCoordinator(name) == n {
			return name
		}
	}
	c.t.Fatalf("node %d coordinates no transaction", n.ID)
	return ""
}

func TestEveryNodeServesTransactionsAndCommittedReads(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{1, 2}})
	leader, follower, stranger := c.Node(1), c.Node(2), c.Node(3)
	name := c.transactionAt(follower, "billing-")
	wantCode(t, c.dial(leader).initProducer(initRequest(name, 1000)).ErrorCode, kerr.NotCoordinator)
	p := c.dialBalanced(stranger).txnProducer(name, secondTxn)
	wantCode(t, firstCode(c.dial(stranger).roundTrip(p.writeRequest("orders", "astray"))), kerr.NotLeaderForPartition)
	p.mustWrite("orders", "dropped")
	p.mustEnd(false)
	p.mustWrite("orders", "kept")

	inRack := committedOnly(longPoll("orders", 2))
	inRack.Rack = follower.Config.Rack
	polls := map[*conn]*kmsg.FetchRequest{c.dial(follower): inRack}
	for _, n := range c.Nodes {
		reader := c.dialBalanced(n)
		equal(t, "stable offset", reader.stableOffsetAt("orders", -1), 2)
		wantValues(t, valuesIn(t, reader.fetch(longPoll("orders", 2))[0]), "kept")
		held := reader.fetch(committedOnly(fetchRequest("orders", 0)))[0]
		wantValues(t, committedIn(t, held))
		equal(t, "stable offset and aborted transactions", [2]int64{held.LastStableOffset, int64(len(held.AbortedTransactions))}, [2]int64{2, 1})
		polls[reader] = committedOnly(longPoll("orders", 2))

		everything := func(*kmsg.ListTransactionsRequest) {}
		equal(t, "list behind one endpoint", reader.listTransactions(everything), name+":Ongoing")
		equal(t, "the node lists it", c.dial(n).listTransactions(everything) != "", n == follower)
	}
	for reader, poll := range polls {
		reader.send(poll)
	}
	p.mustEnd(true)
	for reader, poll := range polls {
		wantValues(t, committedIn(t, fetched(reader.receive(poll))[0]), "kept")
	}
}

// The first coordinator dies with one marker stored and one missing. Its successor sends both.
func TestMarkersResumeAfterAFailOverAndAreStoredOnce(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	first, away, steady := c.Node(1), c.Node(2), c.Node(3)
	producers := map[string]*txnProducer{}
	for topic, protocol := range map[string]txnProtocol{"classic": classicTxn, "second": secondTxn} {
		c.place(topic, [][]int32{{steady.ID}})
		c.place(topic+"-away", [][]int32{{away.ID}})
		producers[topic] = c.dialBalanced(steady).txnProducer(c.transactionAt(first, topic), protocol)
	}
	for topic, p := range producers {
		p.mustWrite(topic, "kept")
		p.mustWrite(topic+"-away", "kept")
	}
	away.Stop()
	for topic, p := range producers {
		p.decide(true)
		eventually(t, "the first marker is stored", func() bool { return p.stableOffsetAt(topic, -1) == 2 })
		p.awaitState(p.name, "PrepareCommit")
		wantCode(t, firstCode(p.roundTrip(p.addRequest(topic, 0))), kerr.ConcurrentTransactions)
	}
	first.Kill()
	away.Start()
	for topic, p := range producers {
		p.conn = c.dialBalanced(steady)
		p.awaitState(p.name, "CompleteCommit")
		equal(t, "an event and a marker", p.endOffset(topic), 2)
		wantValues(t, p.committedValues(topic+"-away"), "kept")
		p.mustWrite(topic, "dropped")
		p.mustEnd(false)
		wantValues(t, p.committedValues(topic), "kept")
	}
}

// pipe copies numbers from "in" to "out" with franz-go. It aborts every third transaction.
func pipe(t *testing.T, seeds []string, versions *kversion.Versions, halfway func()) {
	const count = 60
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	defer cancel()
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.MaxVersions(versions), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(20 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.RequestRetries(1000),
	}
	plain, err := kgo.NewClient(append(options, kgo.ConsumeTopics("out"))...)
	must(t, err)
	defer plain.Close()
	var want []string
	for i := range count {
		want = append(want, strconv.Itoa(100+i))
		must(t, plain.ProduceSync(ctx, &kgo.Record{Topic: "in", Key: []byte(want[i]), Value: []byte(want[i])}).FirstErr())
	}
	session, err := kgo.NewGroupTransactSession(append(options,
		kgo.TransactionalID("pipe"), kgo.ConsumerGroup("pipe"), kgo.ConsumeTopics("in"), kgo.HeartbeatInterval(200*time.Millisecond))...)
	must(t, err)
	defer session.Close()
	for round, copied := 0, 0; copied < count; round++ {
		records := session.PollRecords(ctx, 10).Records()
		must(t, ctx.Err())
		must(t, session.Begin())
		for _, r := range records {
			must(t, session.ProduceSync(ctx, &kgo.Record{Topic: "out", Key: r.Key, Value: r.Value}).FirstErr())
		}
		if round == 3 {
			halfway()
		}
		committed, err := session.End(ctx, round%3 != 1)
		if must(t, err); committed {
			copied += len(records)
		}
	}
	var got []string
	for len(got) < count {
		for r := range plain.PollFetches(ctx).RecordsAll() {
			got = append(got, string(r.Value))
		}
		must(t, ctx.Err())
	}
	slices.Sort(got)
	wantValues(t, got, want...)
}

func TestAPipeCopiesExactlyOnce(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txnProtocol) {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), protocol.end)
		prepare := func(c *conn, factor int16) {
			for _, topic := range []string{"in", "out"} {
				req := createTopicRequest(topic, 3)
				req.Topics[0].ReplicationFactor = factor
				wantCode(t, c.create(req)[0].ErrorCode, nil)
			}
		}
		n := startNode(t)
		prepare(dial(t, n.addr), 1)
		pipe(t, []string{n.addr}, versions, func() {})
		epoch := dial(t, n.addr).describeTransaction("pipe").ProducerEpoch
		equal(t, "each transaction had an epoch", epoch >= 6, protocol == secondTxn)

		if testing.Short() && protocol == classicTxn {
			return // one cluster is enough for the race detector
		}
		c := startCluster(t, 3)
		prepare(c.dial(c.Node(1)), 3)
		pipe(t, c.KafkaAddrs(), versions, func() { c.transactionCoordinator("pipe").Kill() })
	})
}
