package broker_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/storage/vfs"
)

// must(f())(t) is f's value, and ends the test if f failed.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// openBroker also returns a session with the root key.
func openBroker(t testing.TB, dev bool) (*broker.Broker, *broker.Session) {
	t.Helper()
	n := clustertest.Open(t, vfs.NewMem())
	b := broker.New(broker.Options{
		Cluster: n.Cluster, Dev: dev, DefaultPartitions: 2, Logger: clustertest.Logger,
	})
	return b, loginAsRoot(t, b)
}

func loginAsRoot(t testing.TB, b *broker.Broker) *broker.Session {
	t.Helper()
	name, key := b.RootKey()
	return login(t, b, &cluster.Rule{Name: name, Keys: [2]string{key}}, "")
}

func connectionString(rule *cluster.Rule, entity string) string {
	return access.ConnectionString{Host: "localhost", KeyName: rule.Name, Key: rule.Keys[cluster.PrimaryKey], EntityPath: entity}.String()
}

func login(t testing.TB, b *broker.Broker, rule *cluster.Rule, entity string) *broker.Session {
	t.Helper()
	return must(b.Door("", nil).Login(access.Credential{User: access.ConnectionStringUser, Password: connectionString(rule, entity)}))(t)
}

func createTopics(t testing.TB, s *broker.Session, names ...string) {
	t.Helper()
	for _, name := range names {
		must(s.CreateTopic(t.Context(), broker.NewTopic{Name: name}))(t)
	}
}

// produce writes one event to partition 0.
func produce(_ context.Context, s *broker.Session, topic string) error {
	var b record.Builder
	b.Add(record.Record{Timestamp: record.NoTimestamp, Value: []byte("order")})
	var done sync.WaitGroup
	done.Add(1)
	a := partition.Append{Batch: b.Batch(), Done: &done}
	if err := s.Produce(broker.TopicRef{Name: topic}, 0, &a); err != nil {
		return err
	}
	done.Wait()
	return a.Err
}

func TestOnlyDevCapsTheFactorAndCreatesOnFirstUse(t *testing.T) {
	three := broker.NewTopic{Name: "orders", ReplicationFactor: 3}
	_, strict := openBroker(t, false)
	if _, err := strict.CreateTopic(t.Context(), three); !errors.Is(err, cluster.ErrInvalidReplicationFactor) {
		t.Errorf("three copies on one node: %v", err)
	}
	if _, err := strict.TopicForUse(t.Context(), "refunds"); !errors.Is(err, cluster.ErrUnknownTopic) {
		t.Errorf("first use: %v", err)
	}

	b, dev := openBroker(t, true)
	if orders := must(dev.CreateTopic(t.Context(), three))(t); orders.ReplicationFactor() != 1 || orders.RequestedFactor != 1 {
		t.Errorf("three copies with Dev: %+v", orders)
	}
	sender := login(t, b, must(dev.PutRule(t.Context(), "", "sender", access.Send))(t), "")
	if _, err := sender.TopicForUse(t.Context(), "refunds"); !errors.Is(err, cluster.ErrUnknownTopic) {
		t.Errorf("first use without the Manage right: %v", err)
	}
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			if refunds, err := dev.TopicForUse(t.Context(), "refunds"); err != nil || len(refunds.Partitions) != 2 || refunds.RequestedFactor != 0 {
				t.Errorf("first use with Dev: %+v, %v", refunds, err)
			}
		})
	}
	users.Wait()
}

func TestADescriptionFollowsThePartitions(t *testing.T) {
	_, s := openBroker(t, false)
	createTopics(t, s, "orders")
	for range 3 {
		if err := produce(t.Context(), s, "orders"); err != nil {
			t.Fatal(err)
		}
	}
	must(s.DeleteRecords(t.Context(), "orders", 0, 1))(t)
	orders := must(s.Topic(broker.TopicRef{Name: "orders"}))(t)
	if state := s.Describe(orders)[0]; state.Node != 1 || state.Epoch < 0 || len(state.InSync) != 1 || len(state.Offline) != 0 {
		t.Errorf("partition 0 is %+v", state)
	}
	sizes := make([]peer.Query, 2)
	for i := range sizes {
		sizes[i] = peer.Query{Topic: broker.TopicRef{Name: "orders"}, Partition: int32(i), Epoch: record.NoEpoch, Ask: peer.AskSize}
	}
	s.Lookup(t.Context(), sizes)
	if used := sizes[0]; used.Err != nil || used.Status.Start != 1 || used.Status.End != 3 || used.Bytes == 0 {
		t.Errorf("partition 0 is %+v", used)
	}
	if idle := sizes[1]; idle.Err != nil || idle.Status.End != 0 || idle.Bytes != 0 {
		t.Errorf("partition 1 is %+v", idle)
	}

	must(s.DeleteTopic(t.Context(), broker.TopicRef{ID: orders.ID}))(t)
	if gone := s.Describe(orders)[0]; gone.Node != cluster.NoNode || len(gone.InSync) != 0 {
		t.Errorf("once deleted, partition 0 is %+v", gone)
	}
}

func TestInternalTopicsAreOutOfReach(t *testing.T) {
	n := clustertest.Open(t, vfs.NewMem())
	s := must(broker.New(broker.Options{Cluster: n.Cluster, Dev: true, Logger: clustertest.Logger}).Door("", nil).Login(access.Credential{}))(t)
	internal := n.View().Topic("", cluster.GroupsTopic)
	if _, err := s.DeleteTopic(t.Context(), broker.TopicRef{ID: internal.ID}); !errors.Is(err, cluster.ErrUnknownTopicID) {
		t.Errorf("by id: %v", err)
	}
	if topics := s.Topics(); len(topics) != 0 {
		t.Errorf("listed: %v", topics)
	}
	if own := must(s.TopicForUse(t.Context(), cluster.GroupsTopic))(t); own.ID == internal.ID {
		t.Error("a client's topic of the same name is the internal one")
	}
}

// Every Produce and Fetch does this for each of its topics.
func TestFindingATopicAllocatesNothing(t *testing.T) {
	_, s := openBroker(t, false)
	orders := must(s.CreateTopic(t.Context(), broker.NewTopic{Name: "orders"}))(t)
	for _, ref := range []broker.TopicRef{{Name: "orders"}, {ID: orders.ID}} {
		var err error
		if allocations := testing.AllocsPerRun(100, func() { _, err = s.Topic(ref) }); allocations != 0 || err != nil {
			t.Errorf("%v: %v allocations, %v", ref, allocations, err)
		}
	}
}
