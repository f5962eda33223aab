package kafka_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node/nodetest"
)

// placing is a cluster of three whose topic "orders" has one event on the nodes 1 and 2.
type placing struct {
	*nodetest.Cluster
	t     *testing.T
	admin *kadm.Client
}

func startPlacing(t *testing.T) placing {
	c := nodetest.Start(t, 3)
	_, err := c.Node(1).Cluster().CreateTopic(t.Context(), cluster.NewTopic{
		Namespace: cluster.DefaultNamespace, Name: "orders", Partitions: 1, Assignment: cluster.Assignment{{1, 2}},
	}, false)
	must(t, err)
	c.Settle()
	p := placing{c, t, nil}
	client := p.connect()
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte(strings.Repeat("x", 1000))}).FirstErr())
	p.admin = kadm.NewClient(client)
	return p
}

func (p placing) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(p.Node(1).KafkaAddr()), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	must(p.t, err)
	p.t.Cleanup(client.Close)
	return client
}

func (p placing) reassign(topic string, partition int32, nodes []int32) error {
	answers, err := p.admin.AlterPartitionAssignments(p.t.Context(), kadm.AlterPartitionAssignmentsReq{topic: {partition: nodes}})
	must(p.t, err)
	return answers[topic][partition].Err
}

func (p placing) moving() string {
	moves, err := p.admin.ListPartitionReassignments(p.t.Context(), kadm.TopicsSet{"orders": {0: {}}})
	must(p.t, err)
	move := moves["orders"][0]
	return fmt.Sprint(move.Replicas, move.AddingReplicas, move.RemovingReplicas)
}

// holders lists the nodes whose log folder has the event.
func (p placing) holders() string {
	dirs, err := p.admin.DescribeAllLogDirs(p.t.Context(), nil)
	must(p.t, err)
	var nodes []int32
	for _, dir := range dirs.Sorted() {
		if dir.Topics["orders"][0].Size > 1000 {
			nodes = append(nodes, dir.Broker)
		}
	}
	return fmt.Sprint(nodes)
}

func (p placing) elect(how kadm.ElectLeadersHow, topic string) error {
	results, err := p.admin.ElectLeaders(p.t.Context(), how, kadm.TopicsSet{topic: {0: {}}})
	must(p.t, err)
	return results[topic][0].Err
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: %v; want %v", what, got, want)
	}
}

func TestAReassignmentIsListedUntilItEndsOrIsCancelled(t *testing.T) {
	t.Parallel()
	p := startPlacing(t)
	equal(t, "holders", p.holders(), "[1 2]")
	wantError(t, "an unknown node", p.reassign("orders", 0, []int32{1, 9}), kerr.InvalidReplicaAssignment)
	wantError(t, "a node twice", p.reassign("orders", 0, []int32{1, 1}), kerr.InvalidReplicaAssignment)
	wantError(t, "no node", p.reassign("orders", 0, []int32{}), kerr.InvalidReplicaAssignment)
	wantError(t, "an unknown partition", p.reassign("orders", 1, []int32{1}), kerr.UnknownTopicOrPartition)
	wantError(t, "nothing to cancel", p.reassign("orders", 0, nil), kerr.NoReassignmentInProgress)

	fixed := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	fixed.Version, fixed.AllowReplicationFactorChange = 1, false
	fixed.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: "orders", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}},
	}}
	answer := dial(t, p.Node(2).KafkaAddr()).roundTrip(fixed).(*kmsg.AlterPartitionAssignmentsResponse)
	wantCode(t, answer.Topics[0].Partitions[0].ErrorCode, kerr.InvalidReplicationFactor)

	p.Node(3).Stop()
	must(t, p.reassign("orders", 0, []int32{3, 2}))
	equal(t, "the move", p.moving(), "[3 2 1] [3] [1]")
	must(t, p.reassign("orders", 0, nil))
	p.Settle()
	equal(t, "the move once cancelled", p.moving(), "[] [] []")

	p.Node(3).Start()
	must(t, p.reassign("orders", 0, []int32{3}))
	p.Settle()
	equal(t, "the move once done", p.moving(), "[] [] []")
	equal(t, "holders", p.holders(), "[3]")
	equal(t, "the factor", p.Node(1).Cluster().View().Topic(cluster.DefaultNamespace, "orders").RequestedFactor, 1)
}

func TestElectLeaders(t *testing.T) {
	t.Parallel()
	p := startPlacing(t)
	wantError(t, "at rest", p.elect(kadm.ElectPreferredReplica, "orders"), kerr.ElectionNotNeeded)
	wantError(t, "unclean at rest", p.elect(kadm.ElectLiveReplica, "orders"), kerr.ElectionNotNeeded)
	wantError(t, "an unknown topic", p.elect(kadm.ElectPreferredReplica, "other"), kerr.UnknownTopicOrPartition)
	if all, err := p.admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, nil); err != nil || len(all) > 0 {
		t.Errorf("all at rest: %v, %v", all, err)
	}

	must(t, p.reassign("orders", 0, []int32{2, 1}))
	// On a slow machine the cluster gets there first.
	if err := p.elect(kadm.ElectPreferredReplica, "orders"); !errors.Is(err, kerr.ElectionNotNeeded) {
		must(t, err)
	}
	first := p.Node(1).Cluster()
	placement := first.View().Topic(cluster.DefaultNamespace, "orders").Partitions[0]
	equal(t, "the leader", first.Leader(placement).Node, 2)

	p.Node(2).Kill()
	eventually(t, "the majority is lost", func() bool { return first.Leader(placement).Node == cluster.NoNode })
	wantError(t, "without a majority", p.elect(kadm.ElectPreferredReplica, "orders"), kerr.PreferredLeaderNotAvailable)
	wantError(t, "unclean", p.elect(kadm.ElectLiveReplica, "orders"), kerr.EligibleLeadersNotAvailable)
}

func TestPlacingTakesTheManageRight(t *testing.T) {
	t.Parallel()
	p := startPlacing(t)
	rule, err := p.Node(1).Cluster().PutRule(t.Context(), cluster.RuleKey{Namespace: cluster.DefaultNamespace, Name: "app"}, cluster.Send|cluster.Listen)
	must(t, err)
	credential := access.ConnectionString{Host: "localhost", KeyName: rule.Name, Key: rule.Keys[0]}
	p.admin = kadm.NewClient(p.connect(kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: credential.String()}.AsMechanism())))
	answers, err := p.admin.AlterPartitionAssignments(t.Context(), kadm.AlterPartitionAssignmentsReq{"orders": {0: {3}}})
	wantError(t, "reassign", errors.Join(err, answers["orders"][0].Err), kerr.ClusterAuthorizationFailed)
	results, err := p.admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{"orders": {0: {}}})
	wantError(t, "elect", errors.Join(err, results["orders"][0].Err), kerr.ClusterAuthorizationFailed)
}
