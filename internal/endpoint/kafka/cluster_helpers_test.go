package kafka_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

// balanced names the listener behind the balancer. The standard ones stay as they are.
const balanced = "balanced"

type testCluster struct {
	*nodetest.Cluster
	t        *testing.T
	balancer *balancer
}

// startCluster puts each node in a rack of its own.
func startCluster(t *testing.T, nodes int) *testCluster {
	t.Helper()
	b := startBalancer(t)
	c := &testCluster{t: t, balancer: b, Cluster: nodetest.Start(t, nodes, func(i int, config *node.Config) {
		config.Rack = fmt.Sprint("rack-", i)
		config.Listeners = append(config.Listeners, node.Listener{
			Name: balanced, Protocol: node.Kafka, SingleEndpoint: true,
			AdvertisedHost: "127.0.0.1", AdvertisedPort: b.Addr().(*net.TCPAddr).Port,
		})
	})}
	c.balanceOver(c.Nodes...)
	return c
}

func (c *testCluster) balanceOver(nodes ...*nodetest.Node) {
	c.balancer.mu.Lock()
	defer c.balancer.mu.Unlock()
	c.balancer.backends = nil
	for _, n := range nodes {
		c.balancer.backends = append(c.balancer.backends, n.Info().Listeners[balanced])
	}
}

func (c *testCluster) dial(n *nodetest.Node) *conn { return dial(c.t, n.KafkaAddr()) }

// dialBalanced is a connection that the balancer has handed to n.
func (c *testCluster) dialBalanced(n *nodetest.Node) *conn {
	return dial(c.t, n.Info().Listeners[balanced])
}

// others returns the running nodes but n.
func (c *testCluster) others(n *nodetest.Node) []*nodetest.Node {
	return slices.DeleteFunc(c.Running(), func(other *nodetest.Node) bool { return other == n })
}

// place creates a topic with each partition on these nodes, of which the first leads.
func (c *testCluster) place(name string, partitions [][]int32, settings ...string) {
	c.t.Helper()
	req := createTopicRequest(name, -1, settings...)
	req.Topics[0].ReplicationFactor = -1
	for i, nodes := range partitions {
		req.Topics[0].ReplicaAssignment = append(req.Topics[0].ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: nodes})
	}
	wantCode(c.t, c.dial(c.Running()[0]).create(req)[0].ErrorCode, nil)
	c.Settle()
}

// leader waits until all running nodes name the same one of them for partition 0.
func (c *testCluster) leader(topic string) *nodetest.Node {
	c.t.Helper()
	return c.agreed(func(at *conn) int32 {
		if t := at.metadata(metadataRequest(12, topic)).Topics[0]; len(t.Partitions) > 0 {
			return t.Partitions[0].Leader
		}
		return -1
	})
}

func (c *testCluster) coordinator(group string) *nodetest.Node {
	c.t.Helper()
	return c.agreed(func(at *conn) int32 {
		return at.roundTrip(&kmsg.FindCoordinatorRequest{CoordinatorKey: group}).(*kmsg.FindCoordinatorResponse).NodeID
	})
}

func (c *testCluster) agreed(ask func(*conn) int32) *nodetest.Node {
	c.t.Helper()
	var conns []*conn
	for _, n := range c.Running() {
		conns = append(conns, c.dial(n))
	}
	var named []int32
	c.Await(func() error {
		named = nil
		for _, at := range conns {
			named = append(named, ask(at))
		}
		if named[0] < 0 || len(slices.Compact(slices.Clone(named))) > 1 || c.Node(named[0]).Node == nil {
			return fmt.Errorf("the nodes name %v", named)
		}
		return nil
	})
	return c.Node(named[0])
}

// groupAt names a group that n coordinates.
func (c *testCluster) groupAt(n *nodetest.Node) string {
	for i := range 100 {
		if name := fmt.Sprint("group-", i); c.coordinator(name) == n {
			return name
		}
	}
	c.t.Fatalf("node %d coordinates no group", n.ID)
	return ""
}

// awaitCode repeats a request until it has the code, which is nil for none.
func (c *testCluster) awaitCode(want *kerr.Error, request func() int16) {
	c.t.Helper()
	c.Await(func() error {
		if got := kerr.TypedErrorForCode(request()); got != want {
			return fmt.Errorf("got %s, want %s", fmt.Sprint(got), fmt.Sprint(want))
		}
		return nil
	})
}

// A balancer hands each connection to the next of its backends, and knows no protocol.
type balancer struct {
	net.Listener
	mu       sync.Mutex
	backends []string
	turn     int
}

func startBalancer(t *testing.T) *balancer {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b := &balancer{Listener: l}
	var relays sync.WaitGroup
	relays.Go(func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			relays.Go(func() { b.relay(client) })
		}
	})
	t.Cleanup(func() {
		l.Close()
		relays.Wait()
	})
	return b
}

func (b *balancer) relay(client net.Conn) {
	defer client.Close()
	b.mu.Lock()
	b.turn++
	server, err := net.Dial("tcp", b.backends[b.turn%len(b.backends)])
	b.mu.Unlock()
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
