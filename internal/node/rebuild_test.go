package node_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

// replicaIDs lists a node's replicas, the metadata's first, by another node's view.
func replicaIDs(viewer *nodetest.Node, id int32) []replica.ID {
	view := viewer.Cluster().View()
	member, _ := view.Member(id)
	ids := []replica.ID{member.Metadata}
	for _, topic := range append(slices.Collect(view.Topics(cluster.DefaultNamespace)), viewer.Cluster().Internal(cluster.GroupsTopic)) {
		for _, p := range topic.Partitions {
			if own, ok := p.On(id); ok {
				ids = append(ids, own)
			}
		}
	}
	return ids
}

func wantAllNew(t *testing.T, before, after []replica.ID) {
	t.Helper()
	if len(after) != len(before) || slices.ContainsFunc(after, func(id replica.ID) bool { return slices.Contains(before, id) }) {
		t.Errorf("the replicas were %v, and are %v", before, after)
	}
}

func TestAWipedNodeIsRebuiltUnderNewReplicaIDs(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	createTopic(t, c.Nodes[0], cluster.NewTopic{Name: "orders", Partitions: 3})
	produce(t, c, "orders", "a")
	for _, n := range c.Nodes {
		id, before := n.ID, replicaIDs(n, n.ID)
		n.Kill()
		n.Wipe()
		n.Start()
		// An operator waits for no more than this before the next disk goes.
		awaitProbe(c, n, "/ready", http.StatusOK)
		wantAllNew(t, before, replicaIDs(n, id))
		wantIDs(t, "the node's id", []int32{n.ID}, id)
		for _, p := range slices.Concat(placements(n, "orders"), n.Cluster().Internal(cluster.GroupsTopic).Partitions) {
			if voters := n.Cluster().Partition(p).Replica().Report().Voters; len(voters) != 3 {
				t.Errorf("node %d is ready while a group has the voters %v", id, voters)
			}
		}
	}
	c.Settle()
	wantCopies(t, c, "orders", 3, "a")
	wantIDs(t, "voters", voters(t, c.Nodes[0]), 1, 2, 3)
}

// The event is on two nodes. One of them is wiped, and the other is down: the
// wiped one must not help the third, which never saw the event, to a majority.
func TestAWipedNodeCannotMakeTheClusterForget(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 5)
	keeper, wiped, behind := c.Node(1), c.Node(2), c.Node(3)
	createTopic(t, keeper, cluster.NewTopic{Name: "orders", Assignment: cluster.Assignment{{1, 2, 3}}})
	c.Settle()
	behind.Kill()
	produce(t, c, "orders", "acknowledged")
	keeper.Kill()
	behind.Start()
	c.Cut(wiped, behind)
	wiped.Kill()
	c.Heal()
	wiped.Wipe()
	wiped.Start()

	p := placements(wiped, "orders")[0]
	if wiped.Cluster().Partition(p) != nil {
		t.Fatal("the wiped node has opened its lost replica again")
	}
	client := connect(t, c, kgo.RecordDeliveryTimeout(2*time.Second), kgo.DisableIdempotentWrite())
	if client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("usurper")}).FirstErr() == nil {
		t.Fatal("a write succeeded without any copy of the acknowledged event")
	}
	client.Close()
	keeper.Start()
	c.Settle()
	wantCopies(t, c, "orders", 3, "acknowledged")
}

func TestADamagedStoreIsSetAsideOnlyOnceTheClusterRebuildsIt(t *testing.T) {
	t.Parallel()
	c := nodetest.New(t)
	first, checkpoint := c.Make(), filepath.Join(nodetest.Dir, "checkpoint")
	spare := filepath.Join(nodetest.Dir, "journal", "checkpoint")
	setAside := func() []string {
		return slices.DeleteFunc(must(first.Disk.List(nodetest.Dir)), func(name string) bool { return !strings.HasPrefix(name, "damaged-") })
	}
	first.Start()
	createTopic(t, first, cluster.NewTopic{Name: "orders", Partitions: 2})
	produce(t, c, "orders", "a")
	first.Stop()
	flipByte(t, first.Disk, checkpoint, 9)
	check(t, first.Disk.RemoveAll(spare))
	if err := first.TryStart(t.Context()); !errors.Is(err, storage.ErrDamaged) || len(setAside()) > 0 {
		t.Fatalf("a node alone: %v, with %v set aside", err, setAside())
	}
	flipByte(t, first.Disk, checkpoint, 9)
	first.Start()
	others := []*nodetest.Node{c.Add(), c.Add()}
	c.Settle()
	before := replicaIDs(first, 1)

	// It was never told of any peer, and finds them all the same.
	for _, n := range c.Nodes {
		n.Stop()
	}
	flipByte(t, first.Disk, checkpoint, 9)
	flipByte(t, first.Disk, spare, 9)
	damaged := must(vfs.ReadFile(first.Disk, checkpoint))
	started := startLater(t, first)
	awaitLog(c, "waiting for the cluster")
	if len(setAside()) > 0 {
		t.Fatal("the store was set aside with no cluster to rebuild it")
	}
	check(t, errors.Join(append(c.StartAll(others...), <-started)...))
	c.Settle()
	wantCopies(t, c, "orders", 3, "a")
	wantAllNew(t, before, replicaIDs(first, 1))
	if aside := setAside(); len(aside) != 1 || !slices.Equal(must(vfs.ReadFile(first.Disk, filepath.Join(nodetest.Dir, aside[0], "checkpoint"))), damaged) {
		t.Errorf("set aside: %v", aside)
	}
}

func TestADamagedSegmentIsRebuiltUnlessItIsTheOnlyCopy(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	n, topics := c.Node(1), map[string][]int32{"three": {1, 2, 3}, "two": {1, 2}, "one": {1}}
	before := map[string]replica.ID{}
	for name, nodes := range topics {
		before[name] = createTopic(t, n, cluster.NewTopic{Name: name, Assignment: cluster.Assignment{nodes}}).Partitions[0].Replicas[0]
		produce(t, c, name, "a")
	}
	n.Stop()
	for _, id := range before {
		folder := filepath.Join(nodetest.Dir, "logs", fmt.Sprint(uint64(id)))
		files := must(n.Disk.List(folder))
		flipByte(t, n.Disk, filepath.Join(folder, files[slices.IndexFunc(files, func(name string) bool { return filepath.Ext(name) == ".seg" })]), 2)
	}
	n.Start()
	c.Settle()

	// A reader is what finds it.
	client := connect(t, c, kgo.ConsumeTopics("one", "two", "three"))
	for read := 0; read < 2; {
		fetches := client.PollFetches(patiently(t))
		check(t, fetches.Err0())
		read += fetches.NumRecords()
	}
	wantCopies(t, c, "three", 3, "a")
	wantCopies(t, c, "two", 2, "a")
	for name, id := range before {
		if now, _ := placements(n, name)[0].On(1); (now == id) != (name == "one") {
			t.Errorf("%s: the replica was %v, and is %v", name, id, now)
		}
	}
	c.Await(func() error {
		if faulty := n.Cluster().Status(t.Context()).Nodes[0].Faulty; faulty != 1 {
			return fmt.Errorf("%d faulty copies are reported", faulty)
		}
		return nil
	})
}

func TestANodeRolledBackToAnOldCopyOfItsDiskIsRebuilt(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	n := c.Node(3)
	createTopic(t, n, cluster.NewTopic{Name: "orders", Assignment: cluster.Assignment{{1, 2, 3}}})
	n.Stop()
	backup := n.Disk.Clone()
	n.Start()
	createTopic(t, n, cluster.NewTopic{Name: "later", Assignment: cluster.Assignment{{1, 2, 3}}})
	produce(t, c, "orders", "a")
	produce(t, c, "later", "b")
	c.Settle()
	wantCopies(t, c, "orders", 3, "a")
	before := replicaIDs(n, 3)[:3]

	n.Kill()
	n.Disk = backup
	n.Start()
	c.Settle()
	wantCopies(t, c, "orders", 3, "a")
	wantCopies(t, c, "later", 3, "b")
	wantAllNew(t, before, replicaIDs(n, 3)[:3])
}

func TestTheCopiesOfANodeThatStaysDownAreMadeAgain(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 4, func(_ int, config *node.Config) { config.RepairAfter = time.Second })
	createTopic(t, c.Node(1), cluster.NewTopic{Name: "orders", Partitions: 4})
	produce(t, c, "orders", "a")
	c.Node(1).Kill()
	wantCopies(t, c, "orders", 3, "a")
	c.Settle()
	wantIDs(t, "voters", voters(t, c.Node(2)), 2, 3, 4)

	c.Node(1).Start()
	c.Settle()
	wantCopies(t, c, "orders", 3, "a")
	if held := len(replicaIDs(c.Node(2), 1)) - 1; held != 27 {
		t.Errorf("back, it holds %d of 108 copies", held)
	}
}
