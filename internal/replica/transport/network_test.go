package transport_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secretText = "0123456789abcdef0123456789abcdef"

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for this: %s", what)
		}
	}
}

type node struct {
	*transport.Network
	address string
	disk    *vfs.Mem
	host    *replica.Host
	set     *partition.Set
	stop    func()
	// mute makes the connections that the node has opened swallow what it writes.
	mute atomic.Bool
}

type mutable struct {
	net.Conn
	mute *atomic.Bool
}

func (c mutable) Write(p []byte) (int, error) {
	if c.mute.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func start(t *testing.T, secretText string, self transport.Identity) *node {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	secret, err := transport.ParseSecret([]byte(secretText))
	must(t, err)
	n := &node{address: listener.Addr().String(), disk: vfs.NewMem()}
	must(t, n.disk.MkdirAll("/data"))
	store, err := storage.Open(storage.Options{FS: n.disk, Dir: "/data", Memory: 64 << 20, Logger: quiet})
	must(t, err)
	n.host = replica.NewHost(store, replica.Options{Logger: quiet})
	n.set = partition.NewSet(n.host, quiet)
	n.Network, err = transport.New(transport.Options{
		Listener: listener, Secret: secret, Address: n.address, Logger: quiet,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			if n.mute.Load() {
				return nil, errors.New("no route")
			}
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			return mutable{conn, &n.mute}, err
		},
	})
	must(t, err)
	n.Start(self, n.host)
	n.stop = sync.OnceFunc(func() {
		must(t, n.Close())
		n.set.Close()
		_ = n.host.Close() // Some tests break the disk.
	})
	t.Cleanup(n.stop)
	return n
}

// startCluster returns nodes 1 to count, at those indexes.
func startCluster(t *testing.T, count int32) []*node {
	nodes, addresses := []*node{nil}, map[int32]string{}
	for id := int32(1); id <= count; id++ {
		nodes = append(nodes, start(t, secretText, transport.Identity{Cluster: "c", Node: id}))
		addresses[id] = nodes[id].address
	}
	for _, n := range nodes[1:] {
		n.SetPeers(addresses)
	}
	for _, n := range nodes[1:] {
		for id := range addresses {
			await(t, "the nodes find each other", func() bool { return n.Peer(id).Up })
		}
	}
	return nodes
}

func openPartition(t *testing.T, nodes []*node) []replica.ID {
	ids := []replica.ID{replica.NewID(1, 1), replica.NewID(2, 2), replica.NewID(3, 3)}
	for _, id := range ids {
		must(t, nodes[id.Node()].set.Ensure(t.Context(), []partition.Spec{{
			Replica: replica.Spec{ID: id, Group: 9, Founders: ids, Plan: replica.Plan{Version: 1, Voters: ids}},
			Config:  partition.Config{RetentionMs: -1, RetentionBytes: -1},
		}}))
	}
	return ids
}

func TestEventsReachEveryCopyAndOutliveTheLeader(t *testing.T) {
	nodes := startCluster(t, 3)
	ids := openPartition(t, nodes)
	sizes := []int{1, 16<<10 - 200, 40_000, 3 << 20}
	write := func(sequence int) {
		var builder record.Builder
		builder.Add(record.Record{Value: bytes.Repeat([]byte{byte(sequence)}, sizes[sequence%len(sizes)])})
		original := builder.Batch()
		await(t, "a write is acknowledged", func() bool {
			leader := nodes[3].host.Leadership(9).Leader
			if leader == 0 {
				return false
			}
			batch := bytes.Clone(original)
			record.Batch(batch).SetProducer(1, 0, int32(sequence))
			_, err := nodes[leader.Node()].set.Get(leader).Write(t.Context(), batch)
			return err == nil
		})
	}
	for sequence := range 8 {
		if sequence == 4 {
			nodes[1].stop()
		}
		write(sequence)
	}
	for _, id := range ids[1:] {
		p, read := nodes[id.Node()].set.Get(id), 0
		await(t, "a copy is in sync", func() bool { return p.Sync(t.Context()) == nil })
		for batch, err := range p.Scan(0) {
			must(t, errors.Join(err, batch.Verify()))
			read++
		}
		if read != 8 {
			t.Errorf("replica %d has %d of the 8 batches", id, read)
		}
	}
}

func TestASlowFollowerHoldsUpNeitherWritesNorHeartbeats(t *testing.T) {
	nodes := startCluster(t, 3)
	ids := openPartition(t, nodes)
	leader := nodes[1].set.Get(ids[0])
	await(t, "the preferred replica leads", func() bool { return leader.Status().Leading })
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	nodes[2].disk.SetHook(func(op vfs.Op) error {
		if strings.HasSuffix(op.Name, ".seg") {
			<-gate
		}
		return nil
	})
	// This is more than a leader sends ahead, so the rest must come from its segments.
	const batches = 20
	for range batches {
		var builder record.Builder
		builder.Add(record.Record{Value: make([]byte, 1<<20)})
		_, err := leader.Write(t.Context(), builder.Batch())
		must(t, err)
	}
	nodes[2].Drain()
	await(t, "its heartbeat arrives", func() bool { return nodes[1].Peer(2).Draining })
	release()
	await(t, "it catches up", func() bool { return nodes[2].set.Get(ids[1]).Status().End == batches })
}

var errSoldOut = errors.New("sold out")

func init() { transport.RegisterErrors(errSoldOut) }

func TestCallsCarryResultsAndErrors(t *testing.T) {
	nodes := startCluster(t, 2)
	if _, err := transport.Call[string, string](t.Context(), nodes[1].Network, 2, "order", "tea"); !errors.Is(err, transport.ErrUnreachable) {
		t.Errorf("a call without a handler gave %v", err)
	}
	transport.Handle(nodes[2].Network, "order", func(_ context.Context, from int32, item string) (string, error) {
		if item != "tea" {
			return "", fmt.Errorf("%s: %w", item, errSoldOut)
		}
		return fmt.Sprint("tea for ", from), nil
	})
	if got, err := transport.Call[string, string](t.Context(), nodes[1].Network, 2, "order", "tea"); got != "tea for 1" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := transport.Call[string, string](t.Context(), nodes[1].Network, 2, "order", "cake")
	if !errors.Is(err, errSoldOut) || errors.Is(err, transport.ErrUnreachable) || err.Error() != "cake: sold out" {
		t.Errorf("got %v", err)
	}
}

func TestAOneWayCutTakesBothSidesDownAndEndsWhatIsOpen(t *testing.T) {
	nodes := startCluster(t, 2)
	entered := make(chan struct{})
	transport.Handle(nodes[2].Network, "wait", func(ctx context.Context, _ int32, _ int) (int, error) {
		close(entered)
		<-ctx.Done()
		return 0, fmt.Errorf("%w: %w", transport.ErrNoAnswer, ctx.Err())
	})
	nodes[2].HandleStream("echo", func(_ int32, conn net.Conn) { _, _ = io.Copy(conn, conn) })
	stream, err := nodes[1].OpenStream(t.Context(), 2, "echo")
	must(t, err)
	defer stream.Close()
	sent := bytes.Repeat([]byte("event"), 100_000)
	go func() { _, _ = stream.Write(sent) }()
	echo := make([]byte, len(sent))
	if _, err := io.ReadFull(stream, echo); !bytes.Equal(echo, sent) {
		t.Fatalf("the echo differs: %v", err)
	}

	go func() {
		<-entered
		nodes[1].mute.Store(true)
	}()
	if _, err := transport.Call[int, int](t.Context(), nodes[1].Network, 2, "wait", 0); !errors.Is(err, transport.ErrNoAnswer) {
		t.Errorf("the call ended with %v", err)
	}
	if _, err := stream.Read(echo); err == nil {
		t.Error("the stream is still open")
	}
	await(t, "both are down", func() bool { return !nodes[1].Peer(2).Up && !nodes[2].Peer(1).Up })
	if _, err := transport.Call[int, int](t.Context(), nodes[1].Network, 2, "wait", 0); !errors.Is(err, transport.ErrUnreachable) {
		t.Errorf("a call to a node that is down gave %v", err)
	}
	nodes[1].mute.Store(false)
	await(t, "both are up", func() bool { return nodes[1].Peer(2).Up && nodes[2].Peer(1).Up })
}

func TestANodeIsFoundAtItsNewAddress(t *testing.T) {
	nodes := startCluster(t, 2)
	nodes[2].stop()
	moved := start(t, secretText, transport.Identity{Cluster: "c", Node: 2})
	moved.SetPeers(map[int32]string{1: nodes[1].address})
	await(t, "it is up there", func() bool {
		peer := nodes[1].Peer(2)
		return peer.Up && peer.Address == moved.address
	})
	moved.Drain()
	await(t, "it is known to drain", func() bool { return nodes[1].Peer(2).Draining })
}

func TestANodeWhoseDiskFailsIsDown(t *testing.T) {
	nodes := startCluster(t, 2)
	nodes[2].disk.SetHook(func(vfs.Op) error { return errors.New("bad sector") })
	id := replica.NewID(2, 1)
	_ = nodes[2].set.Ensure(t.Context(), []partition.Spec{{Replica: replica.Spec{ID: id, Group: 9, Founders: []replica.ID{id}}}})
	await(t, "its peer knows why", func() bool { return strings.Contains(nodes[1].Peer(2).Problem, "bad sector") })
}

func TestStrangersAreRefusedWithTheReason(t *testing.T) {
	home := startCluster(t, 1)[1]
	home.Ban([]int32{3})
	transport.HandleOpen(home.Network, "hello", func(context.Context, int) (int, error) { return 1, nil })
	for _, c := range []struct {
		secret string
		self   transport.Identity
		reason error
	}{
		{strings.ToUpper(secretText), transport.Identity{Cluster: "c", Node: 2}, transport.ErrWrongSecret},
		{secretText, transport.Identity{Cluster: "d", Node: 2}, transport.ErrOtherCluster},
		{secretText, transport.Identity{Cluster: "c", Node: 3}, transport.ErrRemoved},
	} {
		stranger := start(t, c.secret, c.self)
		stranger.SetPeers(map[int32]string{1: home.address})
		await(t, c.reason.Error(), func() bool { return strings.Contains(stranger.Peer(1).Problem, c.reason.Error()) })
		if home.Peer(c.self.Node).Up {
			t.Errorf("a node is up although %v", c.reason)
		}
		_, err := transport.CallAddress[int, int](t.Context(), stranger.Network, home.address, "hello", 0)
		if wrongSecret := c.secret != secretText; errors.Is(err, transport.ErrWrongSecret) != wrongSecret || (err != nil) != wrongSecret {
			t.Errorf("where %v, an open call gave %v", c.reason, err)
		}
	}
}

func TestASecretIsTheSameHoweverItIsSaved(t *testing.T) {
	want, err := transport.ParseSecret([]byte(secretText))
	must(t, err)
	wide := "\xff\xfe" + strings.Join(strings.Split(secretText+"\r\n", ""), "\x00") + "\x00"
	for _, saved := range []string{secretText + "\n", "\ufeff" + secretText + "\r\n\r\n", secretText[:9] + "\n" + secretText[9:], wide} {
		if got, err := transport.ParseSecret([]byte(saved)); got != want {
			t.Errorf("%q is another secret: %v", saved, err)
		}
	}
	if _, err := transport.ParseSecret([]byte("password\n")); err == nil || !strings.Contains(err.Error(), "at least 32") {
		t.Errorf("a short secret gave %v", err)
	}
}
