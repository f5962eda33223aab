package node_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/replica/transport"
	"caudal/internal/storage/vfs"
)

func TestFoundersFormOneClusterThatAtOnceToleratesALoss(t *testing.T) {
	t.Parallel()
	c := nodetest.New(t)
	check(t, errors.Join(c.StartAll(c.Founders(3)...)...))
	first := c.Node(1)
	trust, key := first.ClientTLS(), must(access.ParseConnectionString(first.Info().ConnectionString)).Key
	authority := must(vfs.ReadFile(first.Disk, first.Info().CAFile))
	first.Kill()

	for _, n := range c.Running() {
		conn, err := tls.Dial("tcp", n.Info().Listeners[node.KafkaTLS], trust)
		check(t, err)
		_ = conn.Close()
		if !bytes.Equal(must(vfs.ReadFile(n.Disk, n.Info().CAFile)), authority) || must(access.ParseConnectionString(n.Info().ConnectionString)).Key != key {
			t.Errorf("node %d has its own CA file or root key", n.ID)
		}
	}
	c.Settle()
	for _, n := range c.Running() {
		name := fmt.Sprint("from-", n.ID)
		createTopic(t, n, cluster.NewTopic{Name: name, Partitions: 3})
		produce(t, c, name, "a")
	}
	if s := c.Running()[0].Cluster().Status(t.Context()); s.Leaderless > 0 || len(s.SingleCopy) > 0 {
		t.Errorf("without the founder: %+v", s)
	}

	first.Start()
	c.Settle()
	wantCopies(t, c, "from-2", 3, "a")
}

func TestTheWholeClusterRestartsWithTheSameSettings(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	createTopic(t, c.Nodes[0], cluster.NewTopic{Name: "orders", Partitions: 3})
	produce(t, c, "orders", "a")
	for _, n := range c.Nodes {
		n.Kill()
	}

	// The first one back serves what it knows, and says that it is of no use yet.
	alone := c.Nodes[1]
	alone.Start()
	if err := alone.Cluster().Ready(); !errors.Is(err, cluster.ErrNoController) || len(placements(alone, "orders")) != 3 {
		t.Errorf("alone, it is ready with %v", err)
	}
	check(t, errors.Join(c.StartAll(c.Nodes[0], c.Nodes[2])...))
	c.Settle()
	produce(t, c, "orders", "b")
	wantCopies(t, c, "orders", 3, "a", "b")
	wantIDs(t, "members", memberIDs(alone), 1, 2, 3)
}

func TestNoClusterIsFoundedUntilEveryPeerHasAnsweredThatItIsEmpty(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	id := c.Nodes[0].Cluster().View().ClusterID
	for _, n := range c.Nodes {
		n.Kill()
	}
	// The lowest address would found, and no other node is there to object.
	founder := c.Nodes[0]
	founder.Wipe()
	started := startLater(t, founder)
	awaitLog(c, "connection refused")
	select {
	case err := <-started:
		t.Fatalf("it did not wait: %v", err)
	default:
	}
	check(t, errors.Join(c.StartAll(c.Nodes[1:]...)...))
	if check(t, <-started); founder.Cluster().View().ClusterID != id || founder.ID != 1 {
		t.Errorf("it is node %d of the cluster %s; want node 1 of %s", founder.ID, founder.Cluster().View().ClusterID, id)
	}
	c.Settle()
}

func TestASingleNodeGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	c := nodetest.New(t)
	first := c.Make()
	listeners := first.Config.Listeners
	first.Config.ClusterSecret, first.Config.Listeners = nil, node.StandardListeners()
	first.Start()
	createTopic(t, first, cluster.NewTopic{Name: "orders", Partitions: 6})
	createTopic(t, first, cluster.NewTopic{Name: "scratch", Partitions: 3, Factor: 1})
	produce(t, c, "orders", "a")
	produce(t, c, "scratch", "a")
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 1, -1)
	check(t, kadm.NewClient(connect(t, c)).CommitAllOffsets(patiently(t), "billing", offsets))
	first.Stop()

	first.Config.ClusterSecret, first.Config.Listeners = []byte(nodetest.Secret), listeners
	first.Start()
	c.Add()
	c.Settle()
	wantCopies(t, c, "orders", 1, "a")
	wantIDs(t, "voters among two", voters(t, first), 1)

	c.Add()
	c.Settle()
	wantCopies(t, c, "orders", 3, "a")
	wantCopies(t, c, "scratch", 1, "a")
	wantIDs(t, "voters among three", voters(t, first), 1, 2, 3)
	s := first.Cluster().Status(t.Context())
	if len(s.SingleCopy) != 1 || s.SingleCopy[0].Topic != "scratch" {
		t.Errorf("the topics with a single copy are %v", s.SingleCopy)
	}
	for _, n := range s.Nodes {
		if n.Leaders != 19 {
			t.Errorf("node %d leads %d of %d partitions", n.ID, n.Leaders, s.Partitions)
		}
	}

	first.Kill()
	produce(t, c, "orders", "b")
	wantCopies(t, c, "orders", 2, "a", "b")
	if got, _ := must(kadm.NewClient(connect(t, c)).FetchOffsets(patiently(t), "billing")).Lookup("orders", 0); got.At != 1 {
		t.Errorf("the committed offset is %+v", got)
	}
	first.Config.ClusterSecret, first.Config.Listeners = nil, node.StandardListeners()
	wantRefusal(t, first.TryStart(t.Context()), "needs cluster-secret-file")
}

func TestStrangersAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	c := nodetest.New(t)
	member, stranger := c.Make(), c.Make()
	member.Start()

	stranger.Config.Join, stranger.Config.ClusterSecret = []string{member.Address}, []byte("another secret that is just as long as the first")
	if err := stranger.TryStart(t.Context()); !errors.Is(err, transport.ErrWrongSecret) {
		t.Errorf("with another secret: %v", err)
	}
	stranger.Config.Join, stranger.Config.ClusterSecret = []string{stranger.Address}, []byte(nodetest.Secret)
	wantRefusal(t, stranger.TryStart(t.Context()), "only this node itself")

	stranger.Config.Join = nil
	stranger.Start()
	createTopic(t, stranger, cluster.NewTopic{Name: "own", Partitions: 1})
	stranger.Stop()
	stranger.Config.Join = []string{member.Address}
	if err := stranger.TryStart(t.Context()); !errors.Is(err, transport.ErrOtherCluster) {
		t.Errorf("with the data of another cluster: %v", err)
	}
	stranger.Config.Join = nil
	stranger.Start()
	if len(placements(stranger, "own")) != 1 || len(memberIDs(member)) != 1 {
		t.Error("a refusal changed something")
	}

	impostor := c.Make()
	impostor.Config.Join = []string{member.Address}
	impostor.Config.Listeners[len(impostor.Config.Listeners)-1].AdvertisedHost = "host-a.invalid"
	wantRefusal(t, impostor.TryStart(t.Context()), "leads to another node")
}

func TestFoundersWithDifferentListsDoNotFound(t *testing.T) {
	t.Parallel()
	c := nodetest.New(t)
	nodes := c.Founders(3)
	nodes[1].Config.Peers = nodes[1].Config.Peers[1:]
	// The second waits for the third, and would then found a cluster of its own.
	startLater(t, nodes[1])
	wantRefusal(t, nodes[0].TryStart(t.Context()), "must list the same peers")
}

func TestNoNodeJoinsAMemberThatAdvertisesAnAddressOutOfReach(t *testing.T) {
	t.Parallel()
	c := nodetest.New(t)
	member, joiner := c.Make(), c.Make()
	advertised := &member.Config.Listeners[len(member.Config.Listeners)-1].AdvertisedHost
	*advertised = "nowhere.invalid"
	member.Start()
	joiner.Config.Join = []string{member.Address}
	started := startLater(t, joiner)
	awaitLog(c, "advertises nowhere.invalid:9094")
	wantIDs(t, "members", memberIDs(member), 1)

	member.Stop()
	*advertised = "host-a.invalid"
	member.Start()
	check(t, <-started)
}
