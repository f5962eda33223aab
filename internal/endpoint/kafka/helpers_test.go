package kafka_test

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

// patience is how long a test waits for something that should happen at once.
const patience = 30 * time.Second

type testNode struct {
	*node.Node
	t      testing.TB
	config node.Config
	addr   string // of the plain listener
}

// startNode starts a node in dev mode on a file system in memory, unless an
// option says otherwise, and stops it when the test ends.
func startNode(t testing.TB, options ...func(*node.Config)) *testNode {
	t.Helper()
	n := &testNode{t: t, config: node.Config{DataDir: "/data", FS: vfs.NewMem(), Dev: true}}
	for _, option := range options {
		option(&n.config)
	}
	n.start()
	t.Cleanup(n.stop)
	return n
}

func withoutDev(c *node.Config) { c.Dev = false }

func onDisk(t testing.TB) func(*node.Config) {
	return func(c *node.Config) { c.DataDir, c.FS = t.TempDir(), vfs.OS }
}

func (n *testNode) start() {
	n.t.Helper()
	started, err := node.Start(n.t.Context(), n.config)
	must(n.t, err)
	n.Node, n.addr = started, started.Info().Listeners[node.Kafka]
}

func (n *testNode) stop() {
	if err := n.Close(); err != nil {
		n.t.Errorf("stop the node: %v", err)
	}
}

// restart keeps the data, and not the ports.
func (n *testNode) restart() {
	n.t.Helper()
	n.stop()
	n.start()
}

// dialTLS connects to the TLS listener, and does not log in.
func (n *testNode) dialTLS() *conn {
	n.t.Helper()
	socket, err := tls.Dial("tcp", n.Info().Listeners[node.KafkaTLS], n.ClientTLS())
	must(n.t, err)
	return newConn(n.t, socket)
}

// A conn speaks raw frames, and fails the test if the server does not.
type conn struct {
	net.Conn
	t              testing.TB
	sent, received int32 // correlation ids
}

func dial(t testing.TB, addr string) *conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	must(t, err)
	return newConn(t, socket)
}

func newConn(t testing.TB, socket net.Conn) *conn {
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	return &conn{Conn: socket, t: t}
}

// frame encodes the connection's next request, at the version that it has.
func (c *conn) frame(req kmsg.Request) []byte {
	id := int32(-1)
	if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		c.sent++
		id = c.sent
	}
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, id)
}

func (c *conn) write(data []byte) {
	c.t.Helper()
	_, err := c.Write(data)
	must(c.t, err)
}

// send writes the requests in one piece.
func (c *conn) send(reqs ...kmsg.Request) {
	c.t.Helper()
	var frames []byte
	for _, req := range reqs {
		frames = append(frames, c.frame(req)...)
	}
	c.write(frames)
}

func (c *conn) readFrame() []byte {
	c.t.Helper()
	var size int32
	must(c.t, binary.Read(c, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	must(c.t, err)
	return frame
}

// receive reads the reply to req, which must be the oldest request without one.
// kmsg must both decode it and encode it to the same length.
func (c *conn) receive(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	frame := c.readFrame()
	c.received++
	equal(c.t, "correlation id", int32(binary.BigEndian.Uint32(frame)), c.received)
	body := frame[4:]
	if req.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		equal(c.t, "tags in the header", body[0], 0)
		body = body[1:]
	}
	resp := req.ResponseKind()
	must(c.t, resp.ReadFrom(body))
	equal(c.t, "length of the reply", len(body), len(resp.AppendTo(nil)))
	return resp
}

func (c *conn) roundTrip(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.send(req)
	return c.receive(req)
}

// login returns the outcome of SASL PLAIN with a connection string.
func (c *conn) login(connectionString string) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	c.roundTrip(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	req := &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: plainToken(connectionString)}
	return c.roundTrip(req).(*kmsg.SASLAuthenticateResponse)
}

func plainToken(password string) []byte { return []byte("\x00$ConnectionString\x00" + password) }

// wantClosed fails unless the server closes the connection and sends nothing more.
func (c *conn) wantClosed() {
	c.t.Helper()
	if n, err := c.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection is still open: read %d bytes, error %v", n, err)
	}
}

// createTopic takes settings as names and values in turn, and returns the topic's id.
func (c *conn) createTopic(name string, partitions int32, settings ...string) [16]byte {
	c.t.Helper()
	resp := c.roundTrip(createTopicRequest(name, partitions, settings...)).(*kmsg.CreateTopicsResponse)
	wantCode(c.t, resp.Topics[0].ErrorCode, nil)
	return resp.Topics[0].TopicID
}

func createTopicRequest(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for i := 0; i < len(settings); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// wantCode takes nil for no error.
func wantCode(t testing.TB, got int16, want *kerr.Error) {
	t.Helper()
	if have := kerr.TypedErrorForCode(got); have != want {
		t.Fatalf("got error %d (%v), want %v", got, have, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
