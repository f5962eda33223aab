package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newTopic(name string, partitions int32) cluster.NewTopic {
	return cluster.NewTopic{Namespace: cluster.DefaultNamespace, Name: name, Partitions: partitions}
}

func create(t *testing.T, n *clustertest.Node, name string, partitions int32) *cluster.Topic {
	t.Helper()
	topic, err := n.CreateTopic(t.Context(), newTopic(name, partitions), false)
	if err != nil {
		t.Fatal(err)
	}
	return topic
}

func write(t *testing.T, p *partition.Partition) record.Offset {
	t.Helper()
	var b record.Builder
	b.Add(record.Record{Timestamp: record.NoTimestamp, Value: []byte("order")})
	offset, err := p.Write(t.Context(), b.Batch())
	if err != nil {
		t.Fatal(err)
	}
	return offset
}

// checkInStep demands that the node stores just what the metadata has, and that all of it leads.
func checkInStep(t *testing.T, n *clustertest.Node) {
	t.Helper()
	want := 1 + len(n.Internal(cluster.GroupsTopic).Partitions) + len(n.Internal(cluster.TransactionsTopic).Partitions)
	for topic := range n.View().Topics(cluster.DefaultNamespace) {
		for i, placement := range topic.Partitions {
			want++
			if p := n.Partition(placement); p == nil || !p.Status().Leading {
				t.Errorf("%s/%d does not lead", topic.Name, i)
			}
		}
	}
	if stored := n.Stored(); len(stored) != want {
		t.Errorf("the node stores %d replicas, and the metadata has %d", len(stored), want)
	}
}

func TestMetadataAndEventsSurviveARestart(t *testing.T) {
	for name, restart := range map[string]func(*clustertest.Node, *vfs.Mem) *vfs.Mem{
		"stop":      func(n *clustertest.Node, fs *vfs.Mem) *vfs.Mem { n.Stop(); return fs },
		"power cut": func(_ *clustertest.Node, fs *vfs.Mem) *vfs.Mem { return fs.Crash(rand.New(rand.NewPCG(1, 1)), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			n := clustertest.Open(t, fs)
			orders := create(t, n, "orders", 2)
			write(t, n.Partition(orders.Partitions[1]))
			orders, err := n.AlterTopic(t.Context(), orders, cluster.SetAll(map[string]string{"retention.ms": "-1"}), false, false)
			deleteErr := n.DeleteTopic(t.Context(), create(t, n, "gone", 3))
			given, idErr := n.NewProducerID(t.Context())
			if err := errors.Join(err, deleteErr, idErr); err != nil {
				t.Fatal(err)
			}
			before := n.View()

			n = clustertest.Open(t, restart(n, fs))
			after := n.View()
			checkInStep(t, n)
			if after.ClusterID != before.ClusterID ||
				*after.Rule(cluster.DefaultNamespace, "", cluster.RootRule) != *before.Rule(cluster.DefaultNamespace, "", cluster.RootRule) {
				t.Error("the cluster's id or root key changed")
			}
			if topics := slices.Collect(after.Topics(cluster.DefaultNamespace)); len(topics) != 1 || fmt.Sprint(*topics[0]) != fmt.Sprint(*orders) {
				t.Errorf("the topics are %v, want only %v", topics, orders)
			}
			if offset := write(t, n.Partition(orders.Partitions[1])); offset != 1 {
				t.Errorf("the second event got offset %d", offset)
			}
			if id, err := n.NewProducerID(t.Context()); err != nil || id <= given {
				t.Errorf("producer id %d, %v after %d", id, err, given)
			}
		})
	}
}

func TestAPowerCutAtAnyPointKeepsWhatWasAcknowledged(t *testing.T) {
	type cut struct {
		fs   *vfs.Mem
		done int32
	}
	var (
		fs   = vfs.NewMem()
		rng  = rand.New(rand.NewPCG(2, 2))
		mu   sync.Mutex
		cuts []cut
		done atomic.Int32
	)
	fs.SetHook(func(vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		acknowledged := done.Load()
		cuts = append(cuts, cut{fs.Crash(rng, 0.5), acknowledged})
		return nil
	})
	n := clustertest.Open(t, fs)
	// The number of partitions that the topic has after each step.
	sizes := []int{0, 2, 3, 0, 1, 1}
	orders := create(t, n, "orders", 2)
	done.Add(1)
	write(t, n.Partition(orders.Partitions[0]))
	if _, err := n.GrowTopic(t.Context(), orders, 3, nil, false); err != nil {
		t.Fatal(err)
	}
	done.Add(1)
	if err := n.DeleteTopic(t.Context(), orders); err != nil {
		t.Fatal(err)
	}
	done.Add(1)
	create(t, n, "orders", 1)
	done.Add(1)
	n.Stop()

	for i, cut := range cuts {
		n := clustertest.Open(t, cut.fs)
		checkInStep(t, n)
		size := 0
		if topic := n.View().Topic(cluster.DefaultNamespace, "orders"); topic != nil {
			size = len(topic.Partitions)
			if end := n.Partition(topic.Partitions[0]).Status().End; topic.ID != orders.ID && end != 0 {
				t.Errorf("cut %d: the new topic inherited %d events", i, end)
			}
		}
		if size != sizes[cut.done] && size != sizes[cut.done+1] {
			t.Errorf("cut %d, after %d steps: the topic has %d partitions", i, cut.done, size)
		}
		n.Stop()
	}
}

func TestACallerThatGivesUpLeavesNothingHalfDone(t *testing.T) {
	fs := vfs.NewMem()
	n := clustertest.Open(t, fs)
	doomed := create(t, n, "doomed", 2)
	for _, change := range []func(context.Context) error{
		func(ctx context.Context) error {
			_, err := n.CreateTopic(ctx, newTopic("orders", 4), false)
			return err
		},
		func(ctx context.Context) error { return n.DeleteTopic(ctx, doomed) },
	} {
		ctx, giveUp := context.WithCancel(t.Context())
		left := make(chan struct{})
		fs.SetHook(func(vfs.Op) error { giveUp(); <-left; return nil })
		err := change(ctx)
		close(left)
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v from a change that had not reached the disk", err)
		}
		// Changes finish in order, so this one waits for the other.
		if _, err := n.PutRule(t.Context(), cluster.RuleKey{Namespace: cluster.DefaultNamespace, Name: "later"}, cluster.Send); err != nil {
			t.Fatal(err)
		}
	}
	if topics := slices.Collect(n.View().Topics(cluster.DefaultNamespace)); len(topics) != 1 || topics[0].Name != "orders" {
		t.Errorf("the topics are %v", topics)
	}
	checkInStep(t, n)
}

func TestOneOfManyCreatorsWinsAndAllThenFindTheTopicServing(t *testing.T) {
	n := clustertest.Open(t, vfs.NewMem())
	var wins atomic.Int32
	var creators sync.WaitGroup
	for i := range 64 {
		creators.Go(func() {
			name := fmt.Sprint("topic-", i%8)
			if _, err := n.CreateTopic(t.Context(), newTopic(name, 4), false); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, cluster.ErrTopicExists) {
				t.Error(err)
			}
			if topic := n.View().Topic(cluster.DefaultNamespace, name); topic == nil || !n.Partition(topic.Partitions[3]).Status().Leading {
				t.Errorf("%s does not serve", name)
			}
		})
	}
	creators.Wait()
	if wins.Load() != 8 {
		t.Errorf("8 topics were created %d times", wins.Load())
	}
	checkInStep(t, n)
}

func TestProducerIDsNeverRepeat(t *testing.T) {
	n := clustertest.Open(t, vfs.NewMem())
	var seen sync.Map
	var producers sync.WaitGroup
	for range 8 {
		producers.Go(func() {
			for range 400 {
				id, err := n.NewProducerID(t.Context())
				if _, repeated := seen.LoadOrStore(id, true); err != nil || repeated || id < 0 {
					t.Errorf("id %d, repeated: %v, error: %v", id, repeated, err)
				}
			}
		})
	}
	producers.Wait()
}

func TestStartUpRemovesOnlyWhatTheMetadataDeleted(t *testing.T) {
	fs := vfs.NewMem()
	n := clustertest.Open(t, fs)
	gone := create(t, n, "gone", 1)
	if err := n.DeleteTopic(t.Context(), gone); err != nil {
		t.Fatal(err)
	}
	plant := func(id replica.ID) {
		spec := partition.Spec{
			Replica: replica.Spec{ID: id, Group: uint64(id), Founders: []replica.ID{id}},
			Config:  partition.Config{RetentionMs: -1, RetentionBytes: -1, SegmentBytes: 1 << 20, SegmentMs: 1 << 40},
		}
		if err := n.Partitions().Ensure(t.Context(), []partition.Spec{spec}); err != nil {
			t.Fatal(err)
		}
		n.Stop()
	}
	plant(gone.Partitions[0].Replicas[0])
	n = clustertest.Open(t, fs)
	checkInStep(t, n)

	unknown := replica.NewID(clustertest.NodeID, 9999)
	plant(unknown)
	if _, err := clustertest.TryOpen(t, fs); err == nil || !strings.Contains(err.Error(), "never created") {
		t.Errorf("with a replica that the metadata never knew: %v", err)
	}
	if store, _, err := storage.Inspect(fs, clustertest.Dir); err != nil || store.Log(unknown) == nil {
		t.Errorf("that replica was deleted (%v)", err)
	}
}

func TestTopicNames(t *testing.T) {
	for _, name := range []string{"a", "Orders.v2_eu-1", "...", "__x", strings.Repeat("n", 249)} {
		if err := cluster.CheckTopicName(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{"", ".", "..", "a b", "a/b", "a\n", "pedidos-año", "\xff", strings.Repeat("n", 250)} {
		if err := cluster.CheckTopicName(name); !errors.Is(err, cluster.ErrInvalidTopic) {
			t.Errorf("%q: %v", name, err)
		}
	}
}
