package kafka_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pipeline keeps numbered batches in flight from before the upset until well
// after it, without ever repeating one, and returns each one's reply.
func pipeline(at *conn, upset func()) (replies []kmsg.ProduceResponseTopicPartition) {
	const depth = 20
	over, sent := make(chan struct{}), 0
	for left := 5 * depth; left > 0 || len(replies) < sent; {
		for ; left > 0 && sent < len(replies)+depth; sent++ {
			at.send(produceRequest("orders", batchOf(fmt.Sprint(sent))))
		}
		if replies = append(replies, produced(at.receive(produceRequest("orders")))[0]); len(replies) == depth {
			go func() {
				defer close(over)
				upset()
			}()
		}
		select {
		case <-over:
			left--
		default:
		}
	}
	return replies
}

func TestForwardedAppendsKeepTheirOrderWhenTheLeaderGoes(t *testing.T) {
	c := startCluster(t, 3)
	// The node that forwards takes over, or is passed by.
	for _, replicas := range [][]int32{{2, 1, 3}, {2, 3, 1}} {
		c.place("orders", [][]int32{replicas})
		at := c.dialBalanced(c.Node(1))
		for i, reply := range pipeline(at, c.Node(2).Stop) {
			wantCode(t, reply.ErrorCode, nil)
			equal(t, "offset", reply.BaseOffset, int64(i))
		}
		c.Node(2).Start()
		wantCode(t, at.deleteTopics(kmsg.DeleteTopicsRequestTopic{Topic: new("orders")})[0].ErrorCode, nil)
	}

	// The leader's answers are lost from here on, so the outcome of what it has committed is unknown.
	c.place("orders", [][]int32{{2, 3, 1}})
	at := c.dialBalanced(c.Node(1))
	replies := pipeline(at, func() {
		c.Cut(c.Node(1), c.Node(2))
		c.Node(2).Kill()
	})
	var stored []string
	for end := at.endOffset("orders"); int64(len(stored)) < end; {
		stored = append(stored, valuesIn(t, at.fetch(fetchRequest("orders", int64(len(stored))))[0])...)
	}
	next := 0
	for i, reply := range replies {
		found := next < len(stored) && stored[next] == fmt.Sprint(i)
		if reply.ErrorCode != 0 {
			wantCode(t, reply.ErrorCode, kerr.NotLeaderForPartition)
		} else if !found || reply.BaseOffset != int64(next) {
			t.Fatalf("batch %d was acknowledged at offset %d, and the log has %v from %d on", i, reply.BaseOffset, stored[next:], next)
		}
		if found {
			next++
		}
	}
	equal(t, "events that are neither repeated nor out of order", next, len(stored))
	wantCode(t, replies[len(replies)-1].ErrorCode, nil)
}

// Java's consumer gives up at a code that it does not expect, such as REQUEST_TIMED_OUT.
func TestAStoppingNodeSendsItsWaitingClientsOn(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{2}})
	group := c.groupAt(c.Node(2))
	reader, newcomer, member := c.dialBalanced(c.Node(1)), c.dialBalanced(c.Node(1)), c.dial(c.Node(2))
	first := member.joinAlone(group)
	reader.send(longPoll("orders", 0))
	newcomer.send(joinRequest(group))
	c.awaitCode(kerr.RebalanceInProgress, func() int16 { return member.heartbeat(group, first) })

	c.Node(1).Stop()
	if code := fetched(reader.receive(longPoll("orders", 0)))[0].ErrorCode; code != 0 {
		wantCode(t, code, kerr.NotLeaderForPartition)
	}
	wantCode(t, newcomer.receive(joinRequest(group)).(*kmsg.JoinGroupResponse).ErrorCode, kerr.NotCoordinator)
}

func TestAnElectionDoesNotShowThroughASingleEndpoint(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{2, 3, 1}})
	at := c.dialBalanced(c.Node(1))
	_, before := at.logEnd("orders")
	c.Node(2).Kill()
	for epoch := before; epoch == before; {
		p := at.metadata(metadataRequest(12, "orders")).Topics[0].Partitions[0]
		wantCode(t, p.ErrorCode, nil)
		epoch = p.LeaderEpoch
	}
}
