package limits

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/record"
	"caudal/test/harness"
)

// patience is below the node's timeouts for a stalled client, so a refusal cannot be one of those.
const patience = 9 * time.Second

var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "caudal-limits")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		program, err = harness.Build(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// site is a development node with the topic "orders".
type site struct {
	*harness.Process
	worker net.Conn // a Kafka client from before any trouble
}

// start takes the arguments of the shell's ulimit.
func start(t *testing.T, ulimit string) *site {
	// Each thread's stack counts as data, so their number must not follow the machine's.
	script := fmt.Sprintf("#!/bin/sh\nulimit %s && GOMAXPROCS=2 exec '%s' \"$@\"\n", ulimit, program)
	capped := filepath.Join(t.TempDir(), "capped")
	require.NoError(t, os.WriteFile(capped, []byte(script), 0o700))
	p, err := harness.Start(capped, t.TempDir(), "--dev", "--memory=64MiB")
	require.NoError(t, err)
	t.Cleanup(func() {
		if require.NoError(t, p.Kill()); t.Failed() {
			t.Log(harness.Tail(p.Output()))
		}
	})
	s := &site{Process: p}
	s.worker = s.dial(t, "kafka")
	require.Zero(t, s.createTopic(t, "orders", 1).ErrorCode)
	return s
}

func (s *site) dial(t *testing.T, listener string) net.Conn {
	conn, err := net.Dial("tcp", s.Listeners[listener])
	require.NoError(t, err)
	require.NoError(t, conn.(*net.TCPConn).SetLinger(0)) // or a crowd would keep its ports for a minute
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *site) wantServing(t *testing.T) {
	require.NoError(t, kerr.ErrorForCode(s.produce(t, batchOf(record.Record{Value: []byte("still here")})).ErrorCode))
}

func (s *site) createTopic(t *testing.T, name string, partitions int32) kmsg.CreateTopicsResponseTopic {
	req := &kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}}}
	return ask(t, s.worker, req).(*kmsg.CreateTopicsResponse).Topics[0]
}

func (s *site) produce(t *testing.T, batch []byte) kmsg.ProduceResponseTopicPartition {
	return ask(t, s.worker, produceRequest(kmsg.ProduceRequestTopicPartition{Records: batch})).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

func produceRequest(partitions ...kmsg.ProduceRequestTopicPartition) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: partitions}}}
}

func batchOf(records ...record.Record) []byte {
	var b record.Builder
	for _, r := range records {
		r.Timestamp = time.Now().UnixMilli()
		b.Add(r)
	}
	return b.Batch()
}

func framed(req kmsg.Request) []byte { return new(kmsg.RequestFormatter).AppendRequest(nil, req, 1) }

func ask(t *testing.T, conn net.Conn, req kmsg.Request) kmsg.Response {
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err := conn.Write(framed(req))
	require.NoError(t, err)
	var size uint32
	require.NoError(t, binary.Read(conn, binary.BigEndian, &size))
	reply := make([]byte, size)
	_, err = io.ReadFull(conn, reply)
	require.NoError(t, err)
	if reply = reply[4:]; req.IsFlexible() {
		reply = reply[1:]
	}
	resp := req.ResponseKind()
	require.NoError(t, resp.ReadFrom(reply))
	return resp
}

// lastWords sends bytes, and returns what the node says before it closes the connection.
func lastWords(t *testing.T, conn net.Conn, sent []byte) string {
	_, _ = conn.Write(sent) // The node need not take it all.
	said, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	return string(said)
}
