package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/partition"
)

func (c *conn) listTransactions(filter func(*kmsg.ListTransactionsRequest)) string {
	c.t.Helper()
	req := &kmsg.ListTransactionsRequest{Version: 2, DurationFilterMillis: -1}
	filter(req)
	resp := c.roundTrip(req).(*kmsg.ListTransactionsResponse)
	if err := kerr.TypedErrorForCode(resp.ErrorCode); err != nil {
		return err.Message
	}
	found := resp.UnknownStateFilters
	for _, t := range resp.TransactionStates {
		found = append(found, t.TransactionalID+":"+t.TransactionState)
	}
	return strings.Join(found, " ")
}

func producersRequest(topic string) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
}

func TestTransactionsAndProducersAreListedAndDescribed(t *testing.T) {
	t.Parallel()
	_, c := startWithTopics(t)
	done, open := c.txnProducer("done", classicTxn), c.txnProducer("open", secondTxn)
	c.txnProducer("opening", secondTxn)
	done.mustWrite("orders", "a")
	done.mustEnd(true)
	open.mustWrite("refunds", "b")
	open.mustWrite("orders", "b")
	open.mustCommitOffset("readers", "orders", 1)

	type request = kmsg.ListTransactionsRequest
	for want, filter := range map[string]func(*request){
		"done:CompleteCommit open:Ongoing opening:Empty": func(*request) {},
		"Open open:Ongoing":   func(r *request) { r.StateFilters = []string{"Ongoing", "Open", "Dead"} },
		"done:CompleteCommit": func(r *request) { r.ProducerIDFilters = []int64{done.id} },
		"opening:Empty":       func(r *request) { r.DurationFilterMillis = 3_600_000 }, // as in Kafka
		"open:Ongoing":        func(r *request) { r.TransactionalIDPattern = new("o|ope.") },
	} {
		equal(t, "list", c.listTransactions(filter), want)
	}
	for _, pattern := range []string{"(", strings.Repeat("x", 1025), strings.Repeat(".{0,1000}", 3)} {
		equal(t, "list", c.listTransactions(func(r *request) { r.TransactionalIDPattern = &pattern }), "INVALID_REGULAR_EXPRESSION")
	}

	d := c.describeTransaction("open")
	equal(t, "description", fmt.Sprint(d.State, d.TimeoutMillis, d.ProducerID, d.StartTimestamp > 0), fmt.Sprint("Ongoing", 600_000, open.id, true))
	equal(t, "topics", fmt.Sprint(len(d.Topics), d.Topics[0].Topic, d.Topics[0].Partitions, d.Topics[1].Topic), "2orders[0]refunds")
	equal(t, "start without a transaction", c.describeTransaction("opening").StartTimestamp, -1)

	starts := map[int64]int64{}
	for _, p := range c.roundTrip(producersRequest("orders")).(*kmsg.DescribeProducersResponse).Topics[0].Partitions[0].ActiveProducers {
		starts[p.ProducerID] = p.CurrentTxnStartOffset
	}
	equal(t, "open transactions", fmt.Sprint(starts), fmt.Sprint(map[int64]int64{done.id: -1, open.id: 2}))
	wantCode(t, c.outcome(producersRequest("missing")), kerr.UnknownTopicOrPartition)
}

func TestAnOperatorAbortsAWholeTransactionAndCommitsNone(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txnProtocol) {
		_, c := startWithTopics(t)
		c.createTopic("returns", 1)
		p := c.txnProducer("billing", protocol)
		p.mustWrite("orders", "a")
		p.mustWrite("refunds", "a")

		forged, stale := abortRequest(p, "orders"), abortRequest(p, "orders")
		forged.Markers[0].Committed, stale.Markers[0].ProducerEpoch = true, p.epoch+1
		wantCode(t, c.outcome(forged), kerr.ClusterAuthorizationFailed)
		wantCode(t, c.outcome(stale), kerr.InvalidProducerEpoch)
		wantCode(t, c.outcome(abortRequest(p, "returns")), kerr.InvalidTxnState)
		equal(t, "state", c.describeTransaction("billing").State, "Ongoing")
		equal(t, "stable offset", c.stableOffsetAt("orders", -1), 0)

		abort := abortRequest(p, "orders")
		if code := firstCode(c.roundTrip(abort)); code != kerr.NotLeaderForPartition.Code { // which says that the markers are slow
			wantCode(t, code, nil)
		}
		c.awaitState("billing", "CompleteAbort")
		equal(t, "the commit fails", c.outcome(p.endRequest(true)) != 0, true)

		next := c.txnProducer("billing", protocol)
		next.mustWrite("orders", "b")
		wantCode(t, c.outcome(abort), kerr.InvalidProducerEpoch)
		next.mustEnd(true)
		wantValues(t, c.committedValues("orders"), "b")
		wantValues(t, c.committedValues("refunds"))
		equal(t, "stable offset", c.stableOffsetAt("refunds", -1), 2)
	})
}

// Only the loss of a coordinator's state leaves one, so this one is put straight into the partition.
func TestAnOperatorAbortsATransactionThatNoCoordinatorKnows(t *testing.T) {
	t.Parallel()
	n, c := startWithTopics(t)
	orphan := &txnProducer{conn: c, id: 1 << 40}
	done := make(appended)
	a := &partition.Append{Batch: orphan.writeRequest("orders", "orphan").Topics[0].Partitions[0].Records, Transaction: 1, Done: done}
	n.Cluster().Partition(n.Cluster().View().Topic(cluster.DefaultNamespace, "orders").Partitions[0]).Append(a)
	<-done
	must(t, a.Err)
	c.produce("orders", batchOf("behind"))
	wantValues(t, c.committedValues("orders"))
	wantCode(t, c.outcome(abortRequest(orphan, "orders")), nil)
	wantValues(t, c.committedValues("orders"), "behind")
	wantCode(t, c.outcome(abortRequest(orphan, "orders")), kerr.InvalidTxnState)
}

type appended chan struct{}

func (a appended) Done() { close(a) }

func TestTransactionsNeedRights(t *testing.T) {
	t.Parallel()
	n, root := startWithTopics(t)
	as := func(name, topic string, rights cluster.Right) *conn {
		rule, err := n.Cluster().PutRule(t.Context(), cluster.RuleKey{Namespace: cluster.DefaultNamespace, Topic: topic, Name: name}, rights)
		must(t, err)
		c := dial(t, n.addr)
		wantCode(t, c.login(editedCredential(t, n, func(s *access.ConnectionString) {
			s.KeyName, s.Key, s.EntityPath = name, rule.Keys[cluster.PrimaryKey], topic
		})).ErrorCode, nil)
		return c
	}
	listener, sender := as("listener", "", access.Listen), as("sender", "orders", access.Send)
	p := root.txnProducer("billing", secondTxn)
	p.mustWrite("orders", "a")
	p.mustWrite("refunds", "a")

	for _, req := range []kmsg.Request{
		initRequest("billing", 1000), p.addRequest("orders", 0), p.writeRequest("orders", "b"),
		p.offsetRequest("readers", "orders", 1), p.endRequest(true),
	} {
		wantCode(t, listener.outcome(req), kerr.TransactionalIDAuthorizationFailed)
	}
	wantCode(t, sender.outcome(p.addRequest("refunds", 0)), kerr.TopicAuthorizationFailed)
	wantCode(t, sender.outcome(p.writeRequest("refunds", "b")), kerr.TopicAuthorizationFailed)
	wantCode(t, sender.outcome(p.offsetRequest("readers", "orders", 1)), kerr.GroupAuthorizationFailed)
	wantCode(t, sender.outcome(producersRequest("orders")), kerr.TopicAuthorizationFailed)
	wantCode(t, sender.outcome(abortRequest(p, "orders")), kerr.ClusterAuthorizationFailed)
	equal(t, "topics that the sender sees", len(sender.describeTransaction("billing").Topics), 1)
	equal(t, "state", root.describeTransaction("billing").State, "Ongoing")
}
