package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The codes in these tests are those that Apache Kafka 4.3.1 gives.

func (c *conn) create(req *kmsg.CreateTopicsRequest) []kmsg.CreateTopicsResponseTopic {
	c.t.Helper()
	return c.roundTrip(req).(*kmsg.CreateTopicsResponse).Topics
}

func (c *conn) grow(dryRun bool, topics ...kmsg.CreatePartitionsRequestTopic) []kmsg.CreatePartitionsResponseTopic {
	c.t.Helper()
	req := &kmsg.CreatePartitionsRequest{Version: 3, Topics: topics, ValidateOnly: dryRun}
	return c.roundTrip(req).(*kmsg.CreatePartitionsResponse).Topics
}

func (c *conn) deleteTopics(topics ...kmsg.DeleteTopicsRequestTopic) []kmsg.DeleteTopicsResponseTopic {
	c.t.Helper()
	return c.roundTrip(&kmsg.DeleteTopicsRequest{Version: 6, Topics: topics}).(*kmsg.DeleteTopicsResponse).Topics
}

func TestTopicsComeAndGoAtEveryVersion(t *testing.T) {
	c := dial(t, startNode(t).addr)
	for version := range int16(8) {
		create := createTopicRequest("orders", 1)
		create.Version = version
		wantCode(t, c.create(create)[0].ErrorCode, nil)
		equal(t, "events in a new topic", c.endOffset("orders"), 0)

		grow := &kmsg.CreatePartitionsRequest{Version: min(version, 3), Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "orders", Count: 2}}}
		wantCode(t, c.roundTrip(grow).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode, nil)
		c.produce("orders", batchOf("old partition"), batchOf("new partition"))

		remove := &kmsg.DeleteTopicsRequest{
			Version: min(version, 6), TopicNames: []string{"orders"}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("orders")}},
		}
		deleted := c.roundTrip(remove).(*kmsg.DeleteTopicsResponse).Topics[0]
		wantCode(t, deleted.ErrorCode, nil)
		equal(t, "name", *deleted.Topic, "orders")
		equal(t, "topics", c.topicSizes(), "map[]")
	}
}

func TestRefusedTopics(t *testing.T) {
	n := startNode(t, withoutDev)
	c := n.dialTLS()
	wantCode(t, c.login(n.Info().ConnectionString).ErrorCode, nil)
	c.createTopic("a.b", 1)

	type (
		topic  = kmsg.CreateTopicsRequestTopic
		placed = kmsg.CreateTopicsRequestTopicReplicaAssignment
	)
	sized := func(name string, partitions int32, factor int16) topic {
		return topic{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
	}
	assigned := func(partitions int32, assignment ...placed) topic {
		return topic{Topic: "t", NumPartitions: partitions, ReplicationFactor: -1, ReplicaAssignment: assignment}
	}
	configured := func(name string, value *string) topic {
		return topic{Topic: "t", NumPartitions: 1, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: name, Value: value}}}
	}
	here := []int32{1}
	for name, refusal := range map[string]struct {
		topics []topic
		want   *kerr.Error
	}{
		"exists":              {[]topic{sized("a.b", 1, 1)}, kerr.TopicAlreadyExists},
		"lookalike":           {[]topic{sized("a_b", 1, 1)}, kerr.InvalidTopicException},
		"bad name":            {[]topic{sized("a/b", 1, 1)}, kerr.InvalidTopicException},
		"named twice":         {[]topic{sized("t", 1, 1), sized("t", 1, 1)}, kerr.InvalidRequest},
		"no partitions":       {[]topic{sized("t", 0, 1)}, kerr.InvalidPartitions},
		"too many":            {[]topic{sized("t", 10_001, 1)}, kerr.PolicyViolation},
		"too many together":   {[]topic{sized("t", 6000, 1), sized("u", 6000, 1)}, kerr.PolicyViolation},
		"no copies":           {[]topic{sized("t", 1, 0)}, kerr.InvalidReplicationFactor},
		"more copies":         {[]topic{sized("t", 1, 2)}, kerr.InvalidReplicationFactor},
		"assigned and sized":  {[]topic{assigned(1, placed{Replicas: here})}, kerr.InvalidRequest},
		"assigned with a gap": {[]topic{assigned(-1, placed{Partition: 1, Replicas: here})}, kerr.InvalidReplicaAssignment},
		"assigned twice":      {[]topic{assigned(-1, placed{Replicas: here}, placed{Replicas: here})}, kerr.InvalidReplicaAssignment},
		"assigned elsewhere":  {[]topic{assigned(-1, placed{Replicas: []int32{7}})}, kerr.InvalidReplicaAssignment},
		"assigned here twice": {[]topic{assigned(-1, placed{Replicas: []int32{1, 1}})}, kerr.InvalidReplicaAssignment},
		"assigned nowhere":    {[]topic{assigned(-1, placed{})}, kerr.InvalidReplicaAssignment},
		"null setting":        {[]topic{configured("retention.ms", nil)}, kerr.InvalidConfig},
		"unknown setting":     {[]topic{configured("retention", new("1"))}, kerr.InvalidConfig},
		"bad value":           {[]topic{configured("retention.ms", new("-2"))}, kerr.InvalidConfig},
	} {
		for _, dryRun := range []bool{true, false} {
			for _, answer := range c.create(&kmsg.CreateTopicsRequest{Version: 7, Topics: refusal.topics, ValidateOnly: dryRun}) {
				if answer.ErrorCode != refusal.want.Code || answer.ErrorMessage == nil {
					t.Errorf("%s, dry run %v: %v, want %v", name, dryRun, kerr.ErrorForCode(answer.ErrorCode), refusal.want)
				}
			}
		}
	}

	mixed := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: true, Topics: []topic{
		sized("default", -1, -1), sized("a.b", 1, 1), assigned(-1, placed{Partition: 1, Replicas: here}, placed{Replicas: here}),
	}}
	for _, want := range []string{"map[a.b:1]", "map[a.b:1 default:1 t:2]"} {
		var got []string
		for _, answer := range c.create(mixed) {
			got = append(got, fmt.Sprint(answer.ErrorCode, answer.NumPartitions, answer.ReplicationFactor))
		}
		equal(t, "answers", strings.Join(got, ", "), "0 1 1, 36 -1 -1, 0 2 1")
		equal(t, "topics", c.topicSizes(), want)
		mixed.ValidateOnly = false
	}
}

func TestRefusedGrowth(t *testing.T) {
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 2)
	type growth = kmsg.CreatePartitionsRequestTopic
	to := func(count int32, nodes ...int32) growth {
		g := growth{Topic: "orders", Count: count}
		for _, node := range nodes {
			g.Assignment = append(g.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: []int32{node}})
		}
		return g
	}
	wantCode(t, c.grow(false, to(2))[0].ErrorCode, kerr.InvalidPartitions)
	wantCode(t, c.grow(false, to(1))[0].ErrorCode, kerr.InvalidPartitions)
	wantCode(t, c.grow(false, to(10_001))[0].ErrorCode, kerr.InvalidPartitions)
	wantCode(t, c.grow(false, to(3), to(4))[0].ErrorCode, kerr.InvalidRequest)
	wantCode(t, c.grow(false, to(3, 7))[0].ErrorCode, kerr.InvalidReplicaAssignment)
	wantCode(t, c.grow(false, to(4, 1))[0].ErrorCode, kerr.InvalidReplicaAssignment)
	wantCode(t, c.grow(false, growth{Topic: "missing", Count: 3})[0].ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, c.grow(true, to(9))[0].ErrorCode, nil)
	equal(t, "topics", c.topicSizes(), "map[orders:2]")
	wantCode(t, c.grow(false, to(4, 1, 1))[0].ErrorCode, nil)
	equal(t, "topics", c.topicSizes(), "map[orders:4]")
}

func TestDeleteTopicsByNameAndID(t *testing.T) {
	c := dial(t, startNode(t).addr)
	id := c.createTopic("orders", 1)
	type topic = kmsg.DeleteTopicsRequestTopic
	byName, byID := topic{Topic: new("orders")}, topic{TopicID: id}
	wantCode(t, c.deleteTopics(topic{Topic: new("missing")})[0].ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, c.deleteTopics(topic{Topic: new("")})[0].ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, c.deleteTopics(topic{TopicID: [16]byte{9}})[0].ErrorCode, kerr.UnknownTopicID)
	for _, topics := range [][]topic{{{}}, {{Topic: byName.Topic, TopicID: id}}, {byName, byName}, {byID, byID}, {byName, byID}} {
		wantCode(t, c.deleteTopics(topics...)[0].ErrorCode, kerr.InvalidRequest)
	}
	equal(t, "topics", c.topicSizes(), "map[orders:1]")

	equal(t, "name of the deleted topic", *c.deleteTopics(byID)[0].Topic, "orders")
	if c.createTopic("orders", 1) == id {
		t.Error("the successor has the same id")
	}
	wantCode(t, c.deleteTopics(byID)[0].ErrorCode, kerr.UnknownTopicID)
}

func TestTopicsSurviveARestart(t *testing.T) {
	n := startNode(t, onDisk(t))
	c := dial(t, n.addr)
	id := c.createTopic("orders", 1, "retention.ms", "-1")
	c.createTopic("gone", 2)
	c.produce("orders", batchOf("kept"))
	c.grow(false, kmsg.CreatePartitionsRequestTopic{Topic: "orders", Count: 3})
	c.alter(topicEdit("orders", setTo("max.message.bytes", "1000")))
	c.deleteTopics(kmsg.DeleteTopicsRequestTopic{Topic: new("gone")})
	before := c.metadata(metadataRequest(13)).Topics[0].Partitions[0].LeaderEpoch

	n.restart()
	c = dial(t, n.addr)
	equal(t, "topics", c.topicSizes(), "map[orders:3]")
	equal(t, "settings", c.overrides("orders"), "map[max.message.bytes:1000 retention.ms:-1]")
	after := c.metadata(metadataRequest(13)).Topics[0]
	if after.TopicID != id || after.Partitions[0].LeaderEpoch < before || !slices.Equal(c.values("orders"), []string{"kept"}) {
		t.Errorf("the topic came back as %+v with %q", after, c.values("orders"))
	}
}
