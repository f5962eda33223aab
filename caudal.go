// Package caudal runs a Caudal node inside a Go program or test.
//
// The node is the same as the one that "caudal serve" runs, and as durable. It
// listens on free loopback ports, so any number can run side by side:
//
//	func TestOrders(t *testing.T) {
//		node := caudal.StartTest(t, caudal.Config{Dev: true})
//		client, err := kgo.NewClient(kgo.SeedBrokers(node.KafkaAddr()))
//		...
//	}
package caudal

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"caudal/internal/node"
)

// Config says how to run a node.
type Config struct {
	// DataDir holds the node's data, and is created if needed. Start requires it.
	DataDir string
	// Dev admits clients without a credential and creates topics on first use.
	// Without it every client logs in with SASL PLAIN, as the user
	// "$ConnectionString" with [Node.ConnectionString] for a password.
	Dev bool
	// DefaultPartitions is for topics that are created without a count. It is 1 if zero.
	DefaultPartitions int32
	// Memory bounds the node's buffers, in bytes. It is 256 MiB if zero.
	Memory int64
	// ClusterSecret, of at least 32 characters, lets nodes that share it form a cluster.
	ClusterSecret string
	// Join is the [Node.ClusterAddr] of a member, for every node but the first. A
	// node that restarts has new ports, and needs it again only if all others have too.
	Join string
	// Logger receives the node's log. Nothing is logged if it is nil.
	Logger *slog.Logger
}

// joinTimeout ends the wait for a cluster that does not answer, since Start takes no context.
const joinTimeout = time.Minute

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	node *node.Node
}

// Start runs a node and returns once it is serving. The caller must Close it.
func Start(config Config) (*Node, error) {
	c := node.Config{
		Listeners:         node.StandardListeners(),
		DataDir:           config.DataDir,
		Dev:               config.Dev,
		DefaultPartitions: config.DefaultPartitions,
		Memory:            config.Memory,
		Logger:            config.Logger,
	}
	if config.ClusterSecret != "" {
		c.ClusterSecret = []byte(config.ClusterSecret)
		c.Listeners = append(c.Listeners, node.Listener{Name: node.Cluster, Protocol: node.Cluster, TLS: true})
	}
	ctx := context.Background()
	if config.Join != "" {
		c.Join = []string{config.Join}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, joinTimeout)
		defer cancel()
	}
	started, err := node.Start(ctx, c)
	if err != nil {
		return nil, err
	}
	return &Node{node: started}, nil
}

// TB is the part of [testing.TB] that StartTest needs.
type TB interface {
	Helper()
	TempDir() string
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// StartTest runs a node until the test ends, in a temporary folder unless
// config names one. It fails the test if the node cannot start or stop.
func StartTest(t TB, config Config) *Node {
	t.Helper()
	if config.DataDir == "" {
		config.DataDir = t.TempDir()
	}
	n, err := Start(config)
	if err != nil {
		t.Fatalf("start Caudal: %v", err)
	}
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Errorf("stop Caudal: %v", err)
		}
	})
	return n
}

// KafkaAddr is the host and port for Kafka clients without TLS.
func (n *Node) KafkaAddr() string { return n.node.Info().Listeners[node.Kafka] }

// KafkaTLSAddr is the host and port for Kafka clients with TLS.
func (n *Node) KafkaTLSAddr() string { return n.node.Info().Listeners[node.KafkaTLS] }

// AMQPAddr is the host and port for AMQP clients without TLS.
func (n *Node) AMQPAddr() string { return n.node.Info().Listeners[node.AMQP] }

// AMQPTLSAddr is the host and port for AMQP clients with TLS.
func (n *Node) AMQPTLSAddr() string { return n.node.Info().Listeners[node.AMQPTLS] }

// HTTPAddr is the host and port for HTTP without TLS.
func (n *Node) HTTPAddr() string { return n.node.Info().Listeners[node.HTTP] }

// HTTPSAddr is the host and port for HTTP with TLS.
func (n *Node) HTTPSAddr() string { return n.node.Info().Listeners[node.HTTPS] }

// ClusterAddr is the host and port for other nodes. It is empty without a ClusterSecret.
func (n *Node) ClusterAddr() string { return n.node.Info().Listeners[node.Cluster] }

// ConnectionString is an Event Hubs connection string with every right.
func (n *Node) ConnectionString() string { return n.node.Info().ConnectionString }

// CAFile names a PEM file that makes a client trust the node.
func (n *Node) CAFile() string { return n.node.Info().CAFile }

// TLSConfig returns a new client configuration that trusts the node.
func (n *Node) TLSConfig() *tls.Config { return n.node.ClientTLS() }

// Close answers the requests in flight, stops the node and unlocks its folder.
// Further calls return the first one's result.
func (n *Node) Close() error { return n.node.Close() }
