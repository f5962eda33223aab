package kafka_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
)

func address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func TestClientsAreSentToTheLeader(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{2, 3, 1}})
	leader, follower := c.Node(2), c.dial(c.Node(1))

	secure, err := tls.Dial("tcp", c.Node(3).Info().Listeners[node.KafkaTLS], c.Node(3).ClientTLS())
	must(t, err)
	for listener, at := range map[string]*conn{node.Kafka: follower, node.KafkaTLS: newConn(t, secure)} {
		resp := at.metadata(metadataRequest(12, "orders"))
		equal(t, "brokers", len(resp.Brokers), 3)
		equal(t, "controller", resp.ControllerID, leader.Cluster().Controller())
		for _, b := range resp.Brokers {
			equal(t, "address", address(b.Host, b.Port), c.Node(b.NodeID).Info().Listeners[listener])
			equal(t, "rack", *b.Rack, c.Node(b.NodeID).Config.Rack)
		}
		p := resp.Topics[0].Partitions[0]
		equal(t, "partition", fmt.Sprint(p.Leader, p.Replicas, slices.Sorted(slices.Values(p.ISR)), p.OfflineReplicas), "2 [2 3 1] [1 2 3] []")
	}
	_, epoch := c.dial(leader).logEnd("orders")

	refused := follower.roundTrip(produceRequest("orders", batchOf("a"))).(*kmsg.ProduceResponse)
	wantCode(t, produced(refused)[0].ErrorCode, kerr.NotLeaderForPartition)
	hint := produced(refused)[0].CurrentLeader
	equal(t, "hint", fmt.Sprint(hint.LeaderID, hint.LeaderEpoch), fmt.Sprint(2, epoch))
	equal(t, "hinted address", address(refused.Brokers[0].Host, refused.Brokers[0].Port), leader.KafkaAddr())

	fetch := longPoll("orders", 0)
	fetch.Version, fetch.Topics[0].TopicID = 16, follower.metadata(metadataRequest(12, "orders")).Topics[0].TopicID
	unread := follower.roundTrip(fetch).(*kmsg.FetchResponse)
	wantCode(t, fetched(unread)[0].ErrorCode, kerr.NotLeaderForPartition)
	equal(t, "hint", fetched(unread)[0].CurrentLeader.LeaderID, 2)
	equal(t, "hinted address", address(unread.Brokers[0].Host, unread.Brokers[0].Port), leader.KafkaAddr())
	wantCode(t, listed(follower.roundTrip(listOffsetsRequest("orders", -1))).ErrorCode, kerr.NotLeaderForPartition)
	wantCode(t, follower.deleteRecords("orders", 0, 0).ErrorCode, kerr.NotLeaderForPartition)

	id := follower.initProducer(&kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}).ProducerID
	idempotent := edited(t, batchOf("once"), func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, 0, 0 })
	c.dial(leader).produce("orders", idempotent)

	leader.Kill()
	next := c.dial(c.leader("orders"))
	next.produce("orders", idempotent)
	wantValues(t, next.values("orders"), "once")
	c.Await(func() error {
		resp := follower.metadata(metadataRequest(12, "orders"))
		p := resp.Topics[0].Partitions[0]
		if len(resp.Brokers) != 2 || p.LeaderEpoch <= epoch || len(p.ISR) != 2 || !slices.Equal(p.OfflineReplicas, []int32{2}) {
			return fmt.Errorf("%d brokers, and %+v", len(resp.Brokers), p)
		}
		return nil
	})
	described := follower.roundTrip(&kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeFencedBrokers: true})
	var fenced []string
	for _, b := range described.(*kmsg.DescribeClusterResponse).Brokers {
		fenced = append(fenced, fmt.Sprint(b.NodeID, b.IsFenced))
	}
	wantValues(t, fenced, "1 false", "3 false", "2 true")
}

// A node that is cut off goes on believing for a second that it leads.
func TestADeposedLeaderMakesNoReaderGoBack(t *testing.T) {
	c := startCluster(t, 3)
	deposed := c.Node(c.Nodes[0].Cluster().Controller())
	others := c.others(deposed)
	c.place("orders", [][]int32{{deposed.ID, others[0].ID, others[1].ID}})
	group := c.groupAt(deposed)
	at := c.dial(deposed)
	at.produce("orders", batchOf("a"))
	wantCode(t, at.commit(group, nonMember, "orders", "", 1), nil)
	_, epoch := at.logEnd("orders")

	diverging := fetchRequest("orders", 5)
	diverging.Topics[0].Partitions[0].LastFetchedEpoch = epoch
	fetchCode := func(resp kmsg.Response) int16 { return fetched(resp)[0].ErrorCode }
	questions := []struct {
		kmsg.Request
		code func(kmsg.Response) int16
		want *kerr.Error
	}{
		{listOffsetsRequest("orders", -1), func(r kmsg.Response) int16 { return listed(r).ErrorCode }, kerr.NotLeaderForPartition},
		{fetchRequest("orders", 5), fetchCode, kerr.NotLeaderForPartition},
		{diverging, fetchCode, kerr.NotLeaderForPartition},
		{fetchRequest("unheard-of", 0), fetchCode, kerr.NotLeaderForPartition},
		{&kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: "orders", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1, LeaderEpoch: epoch}},
		}}}, func(r kmsg.Response) int16 {
			return r.(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0].ErrorCode
		}, kerr.NotLeaderForPartition},
		{metadataRequest(12, "unheard-of"), func(r kmsg.Response) int16 {
			return r.(*kmsg.MetadataResponse).Topics[0].ErrorCode
		}, kerr.LeaderNotAvailable},
		{&kmsg.OffsetFetchRequest{Version: 7, Group: group}, func(r kmsg.Response) int16 {
			return r.(*kmsg.OffsetFetchResponse).ErrorCode
		}, kerr.NotCoordinator},
		{&kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{group}}, func(r kmsg.Response) int16 {
			return r.(*kmsg.DescribeGroupsResponse).Groups[0].ErrorCode
		}, kerr.NotCoordinator},
	}
	var conns []*conn
	for range questions {
		conns = append(conns, c.dial(deposed))
	}
	stranger := c.dial(deposed)
	stranger.roundTrip(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})

	c.Isolate(deposed)
	for i, q := range questions {
		conns[i].send(q.Request)
	}
	stranger.send(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: plainToken("Endpoint=sb://localhost;SharedAccessKeyName=new;SharedAccessKey=unheard-of")})
	for i, q := range questions {
		if got := kerr.TypedErrorForCode(q.code(conns[i].receive(q.Request))); got != q.want {
			t.Errorf("question %d, %s: got %v, want %v", i, kmsg.NameForKey(q.Key()), got, q.want)
		}
	}
	stranger.wantClosed()
}

func TestEveryNodeKnowsANewTopicAtOnce(t *testing.T) {
	c := startCluster(t, 3)
	conns := []*conn{c.dial(c.Nodes[0]), c.dial(c.Nodes[1]), c.dial(c.Nodes[2])}
	group := c.groupAt(c.Nodes[2])
	committer := c.dialBalanced(c.Nodes[1])
	for i := range 12 {
		name := fmt.Sprint("topic-", i)
		conns[i%3].createTopic(name, 1)
		wantCode(t, conns[(i+1)%3].metadata(metadataRequest(12, name)).Topics[0].ErrorCode, nil)
		equal(t, "topics", len(conns[(i+2)%3].metadata(metadataRequest(12)).Topics), i+1)
		wantCode(t, committer.commit(group, nonMember, name, "", 7), nil)
	}
}

func TestAConsumerReadsFromItsRack(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{1, 2}})
	leader, follower := c.dial(c.Node(1)), c.dial(c.Node(2))
	leader.produce("orders", batchOf("a"))
	from := func(id int32, req *kmsg.FetchRequest) *kmsg.FetchRequest {
		req.Rack = c.Node(id).Config.Rack
		return req
	}

	sent := leader.fetch(from(2, longPoll("orders", 0)))[0]
	equal(t, "preferred replica", sent.PreferredReadReplica, 2)
	wantValues(t, valuesIn(t, sent))
	for _, rackWithoutFollower := range []int32{1, 3} {
		wantValues(t, valuesIn(t, leader.fetch(from(rackWithoutFollower, fetchRequest("orders", 0)))[0]), "a")
	}
	wantCode(t, follower.fetch(from(3, fetchRequest("orders", 0)))[0].ErrorCode, kerr.NotLeaderForPartition)
	wantValues(t, valuesIn(t, follower.fetch(from(2, longPoll("orders", 0)))[0]), "a")

	// The follower learns of a commit after the producer has, and must not take the new end for out of range.
	for end := int64(2); end < 50; end++ {
		leader.produce("orders", batchOf("b"))
		wantValues(t, valuesIn(t, follower.fetch(from(2, fetchRequest("orders", end)))[0]))
	}
	wantCode(t, follower.fetch(from(2, fetchRequest("orders", 99)))[0].ErrorCode, kerr.OffsetOutOfRange)

	waiting := from(2, longPoll("orders", 49))
	follower.send(waiting)
	c.Isolate(c.Node(2))
	for code := fetched(follower.receive(waiting))[0].ErrorCode; code != kerr.NotLeaderForPartition.Code; {
		code = follower.fetch(waiting)[0].ErrorCode
	}
}

func TestMinInSyncAboveTheMajority(t *testing.T) {
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{1, 2, 3}}, "min.insync.replicas", "3")
	leader := c.dial(c.Node(1))
	leader.produce("orders", batchOf("a"))
	attempt := func() int16 { return produced(leader.roundTrip(produceRequest("orders", batchOf("b"))))[0].ErrorCode }

	c.Isolate(c.Node(3))
	wantCode(t, attempt(), kerr.NotEnoughReplicasAfterAppend)
	wantCode(t, attempt(), kerr.NotEnoughReplicas)
	wantValues(t, leader.values("orders"), "a")
	c.Heal()
	c.awaitCode(nil, attempt)
}
