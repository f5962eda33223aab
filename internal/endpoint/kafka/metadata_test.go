package kafka_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func metadataRequest(version int16, names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: version}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func (c *conn) metadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	c.t.Helper()
	return c.roundTrip(req).(*kmsg.MetadataResponse)
}

// topicSizes maps the name of each topic to its number of partitions, as text.
func (c *conn) topicSizes() string {
	c.t.Helper()
	sizes := map[string]int{}
	for _, topic := range c.metadata(metadataRequest(13)).Topics {
		sizes[*topic.Topic] = len(topic.Partitions)
	}
	return fmt.Sprint(sizes)
}

func TestMetadataAtEveryVersion(t *testing.T) {
	n := startNode(t)
	c := dial(t, n.addr)
	id := c.createTopic("orders", 3)
	_, epoch := c.logEnd("orders")
	for version := range int16(14) {
		resp := c.metadata(metadataRequest(version))
		equal(t, "broker", fmt.Sprintf("%d at :%d", resp.Brokers[0].NodeID, resp.Brokers[0].Port), "1 at "+n.addr[len("127.0.0.1"):])
		equal(t, "topics", len(resp.Topics), 1)
		topic := resp.Topics[0]
		equal(t, "name", *topic.Topic, "orders")
		equal(t, "partitions", len(topic.Partitions), 3)
		for i, p := range topic.Partitions {
			equal(t, "partition", fmt.Sprint(p.ErrorCode, p.Partition, p.Leader, p.Replicas, p.ISR), fmt.Sprint(0, i, " 1 [1] [1]"))
		}
		equal(t, "has the controller", resp.ControllerID == 1, version >= 1)
		equal(t, "has the epoch", topic.Partitions[0].LeaderEpoch == epoch, version >= 7)
		equal(t, "has the id", topic.TopicID == id, version >= 10)

		none := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}}
		equal(t, "an empty list means all", len(c.metadata(none).Topics) == 1, version == 0)
	}
}

func TestMetadataLookups(t *testing.T) {
	c := dial(t, startNode(t).addr)
	id := c.createTopic("orders", 1)
	req := metadataRequest(12, "missing", "missing", "no good", "")
	req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{TopicID: id, Topic: new("")}, kmsg.MetadataRequestTopic{TopicID: [16]byte{9}})
	topics := c.metadata(req).Topics
	want := []*kerr.Error{kerr.UnknownTopicOrPartition, kerr.InvalidTopicException, kerr.InvalidTopicException, nil, kerr.UnknownTopicID}
	equal(t, "answers", len(topics), len(want))
	for i, code := range want {
		wantCode(t, topics[i].ErrorCode, code)
	}
	equal(t, "name for the id", *topics[3].Topic, "orders")
	equal(t, "name for the unknown id", topics[4].Topic, nil)

	req.Version = 11
	wantCode(t, c.metadata(req).Topics[3].ErrorCode, kerr.InvalidRequest)
}

func TestMetadataCreatesTopicsOnlyInDevAndWhenAllowed(t *testing.T) {
	allowing := metadataRequest(13, "allowed")
	allowing.AllowAutoTopicCreation = true
	ask := func(c *conn) string {
		for _, req := range []*kmsg.MetadataRequest{metadataRequest(3, "old"), metadataRequest(4, "forbidden"), allowing} {
			topic := c.metadata(req).Topics[0]
			equal(t, "unknown unless it has partitions", topic.ErrorCode == kerr.UnknownTopicOrPartition.Code, len(topic.Partitions) == 0)
		}
		return c.topicSizes()
	}
	equal(t, "in dev", ask(dial(t, startNode(t).addr)), "map[allowed:1 old:1]")

	n := startNode(t, withoutDev)
	c := n.dialTLS()
	wantCode(t, c.login(n.Info().ConnectionString).ErrorCode, nil)
	equal(t, "otherwise", ask(c), "map[]")
}

func TestAConfinedClientSeesAndChangesOnlyItsTopic(t *testing.T) {
	n := startNode(t)
	admin := dial(t, n.addr)
	admin.createTopic("orders", 1)
	admin.createTopic("refunds", 1)
	c := n.dialTLS()
	wantCode(t, c.login(n.Info().ConnectionString+";EntityPath=orders").ErrorCode, nil)
	equal(t, "topics", c.topicSizes(), "map[orders:1]")

	req := metadataRequest(10, "orders", "refunds", "missing")
	req.AllowAutoTopicCreation, req.IncludeTopicAuthorizedOperations = true, true
	topics := c.metadata(req).Topics
	equal(t, "operations, as Kafka gives for every right", topics[0].AuthorizedOperations, 3576)
	for _, code := range []int16{
		topics[1].ErrorCode, topics[2].ErrorCode,
		c.create(createTopicRequest("returns", 1))[0].ErrorCode,
		c.grow(false, kmsg.CreatePartitionsRequestTopic{Topic: "refunds", Count: 2})[0].ErrorCode,
		c.deleteTopics(kmsg.DeleteTopicsRequestTopic{Topic: new("refunds")})[0].ErrorCode,
		c.deleteRecords("refunds", 0, 0).ErrorCode,
		c.alter(topicEdit("refunds", setTo("retention.ms", "1")))[0].ErrorCode,
		c.configs(4, kmsg.ConfigResourceTypeTopic, "refunds").ErrorCode,
	} {
		wantCode(t, code, kerr.TopicAuthorizationFailed)
	}
}

func TestDescribeCluster(t *testing.T) {
	n := startNode(t)
	describe := func(version int16, endpoint int8) *kmsg.DescribeClusterResponse {
		req := &kmsg.DescribeClusterRequest{Version: version, EndpointType: endpoint}
		return dial(t, n.addr).roundTrip(req).(*kmsg.DescribeClusterResponse)
	}
	id := *dial(t, n.addr).metadata(metadataRequest(13)).ClusterID
	equal(t, "length of the id", len(id), 22)
	n.restart()
	for version := range int16(3) {
		resp := describe(version, 1)
		equal(t, "cluster", fmt.Sprint(resp.ErrorCode, resp.ClusterID, resp.ControllerID, len(resp.Brokers)), fmt.Sprint(0, id, 1, 1))
	}
	wantCode(t, describe(1, 2).ErrorCode, kerr.MismatchedEndpointType)
	wantCode(t, describe(1, 3).ErrorCode, kerr.UnsupportedEndpointType)
}

func BenchmarkMetadataOf1000Partitions(b *testing.B) {
	c := dial(b, startNode(b).addr)
	c.createTopic("orders", 1000)
	frame := c.frame(metadataRequest(13, "orders"))
	b.ReportAllocs()
	for b.Loop() {
		c.write(frame)
		c.readFrame()
	}
}
