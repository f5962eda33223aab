package eventhubs

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/access"
	"caudal/internal/event"
	"caudal/test/compat/eventhubs/protocol"
)

func (s *server) kafka(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.Listeners["kafka"]), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: s.ConnectionString}.AsMechanism()))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func (s *server) readThroughKafka(t *testing.T, hub string, count int) (records []*kgo.Record) {
	t.Helper()
	for client := s.kafka(t, kgo.ConsumeTopics(hub)); len(records) < count; {
		fetches := client.PollFetches(t.Context())
		require.NoError(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	require.Len(t, records, count)
	return records
}

func TestSendAndReceive(t *testing.T) {
	s := startServer(t)
	for _, transport := range []string{protocol.Plain, protocol.TLS, protocol.WebSocket} {
		t.Run(transport, func(t *testing.T) {
			forEach(t, func(t *testing.T, sdk sdk) { sendAndReceive(t, s, sdk, sdk.start(t, s.over(transport, s.rootKey(t)))) })
		})
	}
}

func sendAndReceive(t *testing.T, s *server, sdk sdk, p *program) {
	const key, partition = "7", "3" // Azure's own vector, for four partitions
	hub, began := s.newHub(t, 4), time.Now().UnixMilli()
	describe := protocol.Command{Op: protocol.Describe, Hub: hub, Partition: partition}
	reply, _ := p.call(describe)
	require.Equal(t, protocol.Reply{Done: true, Partitions: []string{"0", "1", "2", "3"}, Begin: -1, Last: -1, Empty: true}, reply)

	sent := []protocol.Event{
		{Body: []byte("première"), Properties: map[string]any{"text": "été", "number": 42.0, "half": 0.5, "yes": true}},
		{Body: bytes.Repeat([]byte{0, 0xff}, 100_000)}, // spans frames
	}
	p.call(protocol.Command{Op: protocol.Send, Hub: hub, Key: key, Events: sent})
	fromKafka := &kgo.Record{Topic: hub, Partition: 3, Key: []byte(key), Value: bytes.Repeat([]byte("squeeze"), 99), Headers: []kgo.RecordHeader{{Key: "from", Value: []byte("kafka")}}}
	require.NoError(t, s.kafka(t, kgo.ProducerBatchCompression(kgo.ZstdCompression())).ProduceSync(t.Context(), fromKafka).FirstErr())
	sent = append(sent, protocol.Event{Body: fromKafka.Value, Properties: map[string]any{"from": "kafka"}})

	_, got := p.call(receive(hub, partition, len(sent)))
	records := s.readThroughKafka(t, hub, len(sent))
	for i, want := range sent {
		require.GreaterOrEqual(t, got[i].Enqueued, began)
		want.Key, want.Partition, want.Sequence, want.Offset, want.Enqueued = key, partition, int64(i), strconv.Itoa(i), records[i].Timestamp.UnixMilli()
		if sdk.tracksLast {
			want.Last = 2
		}
		require.Equal(t, want, got[i])
		require.Equal(t, []any{key, want.Body}, []any{string(records[i].Key), records[i].Value})
	}
	require.Subset(t, records[0].Headers, []kgo.RecordHeader{{Key: "text", Value: []byte("été")}, {Key: "number", Value: []byte("42")}})
	reply, _ = p.call(describe)
	require.Equal(t, []any{int64(0), int64(2), false}, []any{reply.Begin, reply.Last, reply.Empty})

	// More events than any SDK's credit, in a batch as large as the SDK makes it.
	fill := protocol.Command{Op: protocol.Fill, Hub: hub, Partition: "0", Events: []protocol.Event{
		{Body: bytes.Repeat([]byte("x"), 900), Properties: map[string]any{"typed": true}},
	}}
	reply, _ = p.call(fill)
	require.Greater(t, reply.Count, 900)
	_, got = p.call(receive(hub, "0", reply.Count))
	for i, e := range got {
		require.Equal(t, []any{int64(i), fill.Events[0].Body}, []any{e.Sequence, e.Body})
	}
}

func TestStartPositions(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	forEach(t, func(t *testing.T, sdk sdk) {
		hub := t.Name()[strings.IndexByte(t.Name(), '/')+1:]
		s.caudal(t, "", "topic", "create", hub)
		s.caudal(t, "", "consumer-group", "create", hub, "billing")
		p, kafka := sdk.start(t, s.over(protocol.Plain, s.rootKey(t))), s.kafka(t)
		first := time.Now().Add(-time.Hour).Truncate(time.Second)
		produce := func(body string, at time.Time) {
			require.NoError(t, kafka.ProduceSync(t.Context(), &kgo.Record{Topic: hub, Value: []byte(body), Timestamp: at}).FirstErr())
		}
		for i := range 4 {
			produce(strconv.Itoa(i), first.Add(time.Duration(i)*time.Minute))
		}
		c := receive(hub, "0", 1)
		c.Group = "billing"
		for want, position := range []struct {
			from string
			at   int64
		}{{"earliest", 0}, {"offset", 0}, {"sequence", 1}, {"time", first.Add(2 * time.Minute).UnixMilli()}} {
			c.From, c.At = position.from, position.at
			_, got := p.call(c)
			require.Equal(t, []string{strconv.Itoa(want)}, bodies(got), c.From)
		}

		// Nothing tells when the SDK has attached, so events keep coming until it has one.
		c.From = "latest"
		p.write(c)
		for tick, end := time.Tick(50*time.Millisecond), time.Now().Add(*patience); len(p.replies) == 0 && (<-tick).Before(end); {
			produce("new", time.Now())
		}
		_, got := p.finish()
		require.Equal(t, []string{"new"}, bodies(got))
	})
}

// A buffered producer hashes keys by itself, and must agree with the server.
func TestBufferedProducers(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	forEach(t, func(t *testing.T, sdk sdk) {
		if !sdk.buffers {
			return
		}
		const partitions = 5
		c := protocol.Command{Op: protocol.Buffer, Hub: s.newHub(t, partitions)}
		for i := range 40 {
			key := fmt.Sprint(strings.Repeat("k", i), i)
			c.Events = append(c.Events, protocol.Event{Key: key, Body: []byte(key)})
		}
		sdk.start(t, s.over(protocol.TLS, s.rootKey(t))).call(c)
		for _, r := range s.readThroughKafka(t, c.Hub, len(c.Events)) {
			want := event.AzurePartition(r.Value, partitions)
			// Python's remainder of a negative hash is counted from the other end.
			if mirrored := partitions - want; sdk.name == "python" && r.Partition == mirrored {
				want = mirrored
			}
			require.Equal(t, want, r.Partition, "key %s", r.Value)
		}
	})
}

func TestOwnerLevels(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	forEach(t, func(t *testing.T, sdk sdk) {
		hub, connection := s.newHub(t, 1), s.over(protocol.Plain, s.rootKey(t))
		first, second := sdk.start(t, connection), sdk.start(t, connection)
		first.call(send(hub, "", "one"))
		c := receive(hub, "0", 2)
		c.OwnerLevel = new(int64(1))
		first.write(c)
		require.NotNil(t, first.next().Event)

		c.OwnerLevel = new(int64(2))
		second.write(c)
		require.NotNil(t, second.next().Event)
		require.Contains(t, first.next().Error, sdk.stolen)
		require.Contains(t, first.refusal(receive(hub, "0", 1)), "another reader owns")

		first.call(send(hub, "", "two"))
		_, got := second.finish()
		require.Equal(t, []string{"two"}, bodies(got))
	})
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	forEach(t, func(t *testing.T, sdk sdk) {
		hub := s.newHub(t, 1)
		p := sdk.start(t, s.over(protocol.Plain, s.rootKey(t)))
		require.Contains(t, p.refusal(send("missing", "", "lost")), sdk.notFound)
		c := receive(hub, "0", 1)
		c.Group, c.NoRetries = "missing", true
		require.Contains(t, p.refusal(c), sdk.notFound)

		wrong := s.rootKey(t)
		wrong.Key = "guess"
		require.Contains(t, sdk.start(t, s.over(protocol.Plain, wrong)).refusal(send(hub, "", "lost")), sdk.unauthorized)

		// A ready token, signed by a rule of the hub's own that can only send.
		rule := s.caudal(t, "", "rule", "create", "till", "--topic", hub, "--rights", "Send")
		key, err := access.ParseConnectionString(strings.Fields(rule[strings.Index(rule, "Endpoint="):])[0])
		require.NoError(t, err)
		p = sdk.start(t, s.over(protocol.Plain, access.ConnectionString{Signature: key.Token(time.Now().Add(time.Hour))}))
		p.call(send(hub, "", "kept"))
		c.Group = "$Default"
		require.Contains(t, p.refusal(c), "it takes the Listen right")
		require.Equal(t, "kept", string(s.readThroughKafka(t, hub, 1)[0].Value))
	})
}
