package limits

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/record"
	"caudal/test/harness"
)

func TestInputPastALimitIsRefusedUnderAMemoryCap(t *testing.T) {
	s := start(t, "-d 655360") // KiB
	for name, refused := range map[string]func(*testing.T){"Kafka": s.kafkaRefuses, "AMQP": s.amqpRefuses, "HTTP": s.httpRefuses} {
		t.Run(name, refused)
		s.wantServing(t)
	}
	require.NoError(t, s.Stop())
}

func (s *site) kafkaRefuses(t *testing.T) {
	for reason, sent := range map[string][]byte{
		"a length of 2147483647 bytes":                            {0x7f, 0xff, 0xff, 0xff},
		"Metadata has 16777216 bytes, where the limit is 1048576": {1, 0, 0, 0, 0, 3, 0, 1, 0, 0, 0, 1},
		"more than 100000 topics or partitions":                   framed(produceRequest(make([]kmsg.ProduceRequestTopicPartition, 100_001)...)),
		"more than 10000 members":                                 framed(&kmsg.SyncGroupRequest{Version: 4, GroupAssignment: make([]kmsg.SyncGroupRequestGroupAssignment, 10_001)}),
	} {
		require.Empty(t, lastWords(t, s.dial(t, "kafka"), sent))
		require.Eventually(t, func() bool { return strings.Contains(s.Output(), reason) }, patience, time.Millisecond, reason)
	}
	for name, batch := range map[string][]byte{
		"event":     batchOf(record.Record{Value: make([]byte, 2<<20)}),
		"headers":   batchOf(record.Record{Headers: make([]record.Header, 65_537)}),
		"expansion": gzippedZeros(t, 900),
	} {
		require.Equal(t, kerr.MessageTooLarge, kerr.ErrorForCode(s.produce(t, batch).ErrorCode), name)
	}
	refusal := s.createTopic(t, "wide", 2_000_000_000)
	require.NotZero(t, refusal.ErrorCode)
	require.Contains(t, *refusal.ErrorMessage, "10000")

	// Each of these takes a hundred times its size to decode, so they must take turns.
	tagged := kmsg.OffsetFetchRequestTopic{}
	tagged.UnknownTags.Set(9, nil)
	costly := framed(&kmsg.OffsetFetchRequest{Version: 6, Group: "g", Topics: slices.Repeat([]kmsg.OffsetFetchRequestTopic{tagged}, 100_000)})
	var senders []io.Reader
	for range 4 {
		conn := s.dial(t, "kafka")
		go func() { _, _ = conn.Write(costly) }() // The read reports a failure.
		senders = append(senders, conn)
	}
	for _, conn := range senders {
		var size int64
		require.NoError(t, binary.Read(conn, binary.BigEndian, &size))
	}
}

// gzippedZeros is a batch of under 1 MiB, whose one record expands to that many MiB.
func gzippedZeros(t *testing.T, mebibytes int) []byte {
	member := func(data []byte) []byte {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, err := w.Write(data)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		return out.Bytes()
	}
	batch := kmsg.RecordBatch{Magic: 2, Attributes: 1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1}
	batch.Records = append(member(binary.AppendVarint(nil, int64(mebibytes)<<20)), bytes.Repeat(member(make([]byte, 1<<20)), mebibytes)...)
	const lengthEnd, checksumEnd = 12, 21
	raw := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(raw)-lengthEnd), int32(crc32.Checksum(raw[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	require.Less(t, len(raw), 1<<20)
	return batch.AppendTo(nil)
}

// amqpOpen is the protocol header and an open frame.
const amqpOpen = "AMQP\x00\x01\x00\x00" + "\x00\x00\x00\x11\x02\x00\x00\x00" + "\x00\x53\x10\xc0\x04\x01\xa1\x01c"

func (s *site) amqpRefuses(t *testing.T) {
	require.Contains(t, lastWords(t, s.dial(t, "amqp"), []byte(amqpOpen+"\x7f\xff\xff\xff\x02\x00\x00\x00")), "the limit is 65536")

	var nested any = "core"
	for range 1000 {
		nested = []any{nested}
	}
	for reason, message := range map[string]*amqp.Message{
		"32":         {Value: nested},
		"4096 bytes": {Value: "x", Annotations: amqp.Annotations{"x-opt-partition-key": strings.Repeat("k", 4097)}},
	} {
		require.ErrorContains(t, s.sender(t).Send(within(t), message, nil), reason)
	}
	require.NoError(t, s.sender(t).Send(within(t), amqp.NewMessage([]byte("still here")), nil))
}

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func (s *site) sender(t *testing.T) *amqp.Sender {
	conn, err := amqp.Dial(within(t), "amqp://"+s.Listeners["amqp"], nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(within(t), nil)
	require.NoError(t, err)
	sender, err := session.NewSender(within(t), "orders", nil)
	require.NoError(t, err)
	return sender
}

func (s *site) httpRefuses(t *testing.T) {
	const json = "application/json"
	for path, limit := range map[string]string{
		"POST /orders/messages":                          "1048576",
		"POST /bridge/topics/orders":                     "8388608",
		"POST /registry/subjects/s/versions":             "2359296",
		"POST /connect/connectors":                       "262144",
		"PATCH /api/v1/namespaces/default/topics/orders": "65536",
	} {
		// A body that never ends, of which the node must read little more than the limit.
		mediaType := json
		if strings.Contains(path, " /bridge/") {
			mediaType = harness.BridgeBinary
		}
		conn := s.dial(t, "http")
		go func() {
			_, err := io.WriteString(conn, path+" HTTP/1.1\r\nHost: localhost\r\nContent-Type: "+mediaType+"\r\nTransfer-Encoding: chunked\r\n\r\n")
			for chunk := []byte("10000\r\n" + strings.Repeat(" ", 1<<16) + "\r\n"); err == nil; {
				_, err = conn.Write(chunk)
			}
		}()
		said := lastWords(t, conn, nil)
		require.Contains(t, said, "HTTP/1.1 413", path)
		require.Contains(t, said, limit, path)
	}
	require.Contains(t, lastWords(t, s.dial(t, "http"), []byte("GET /health HTTP/1.1\r\nX: "+strings.Repeat("x", 40<<10))), "HTTP/1.1 431")

	deep := strings.Repeat(`{\"type\":\"array\",\"items\":`, 5000) + `\"int\"` + strings.Repeat("}", 5000)
	for reason, call := range map[string]harness.Call{
		"200":      {URL: "/registry/subjects/s/versions", MediaType: json, Body: `{"schema":"` + deep + `"}`},
		"1048576":  {URL: "/registry/subjects/s/versions", MediaType: json, Body: `{"schema":"\"int\"` + strings.Repeat(" ", 1<<20) + `"}`},
		"not JSON": {URL: "/connect/connectors", MediaType: json, Body: strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)},
		"100000":   {URL: "/bridge/topics/orders", MediaType: harness.BridgeBinary, Body: `{"records":[` + strings.Repeat(`{"value":""},`, 100_000) + `{"value":""}]}`},
	} {
		call.Method, call.URL = http.MethodPost, "http://"+s.Listeners["http"]+call.URL
		_, err := call.Do(within(t))
		var refusal *harness.StatusError
		require.ErrorAs(t, err, &refusal, reason)
		require.Equal(t, 4, refusal.Code/100, refusal)
		require.Contains(t, refusal.Body, reason)
	}
}
