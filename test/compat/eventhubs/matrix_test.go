package eventhubs

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/eventhubs/protocol"
)

// unusual is what every SDK must make of an event.
type unusual struct {
	body, key string
	names     []string
	// SDKs differ in what they show of a body that is not one data section.
	anyBody bool
}

// An event that an SDK cannot decode would hold up its partition for good.
func TestEverySDKReadsEveryWriter(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	hub := s.newHub(t, 1)
	want := slices.Concat(s.writeThroughKafka(t, hub), s.writeThroughHTTP(t, hub), s.writeThroughAMQP(t, hub))
	// More than the 2,048 and 5,000 frames of the JavaScript and Go SDKs' session windows.
	var many []*kgo.Record
	for i := range 5500 {
		many = append(many, &kgo.Record{Topic: hub, Value: fmt.Append(nil, i)})
		want = append(want, unusual{body: fmt.Sprint(i)})
	}
	require.NoError(t, s.kafka(t).ProduceSync(t.Context(), many...).FirstErr())

	forEach(t, func(t *testing.T, sdk sdk) {
		c := receive(hub, "0", len(want))
		c.NamesOnly = true
		_, got := sdk.start(t, s.over(protocol.Plain, s.rootKey(t))).call(c)
		require.Len(t, got, len(want))
		for i, e := range got {
			read := unusual{string(e.Body), e.Key, slices.Sorted(maps.Keys(e.Properties)), want[i].anyBody}
			if read.anyBody {
				read.body = ""
			}
			require.Equal(t, []any{int64(i), want[i]}, []any{e.Sequence, read})
		}
	})
}

func (s *server) writeThroughKafka(t *testing.T, hub string) []unusual {
	require.NoError(t, s.kafka(t).ProduceSync(t.Context(),
		&kgo.Record{Topic: hub},
		&kgo.Record{Topic: hub, Key: []byte{}, Value: []byte{}},
		&kgo.Record{Topic: hub, Key: []byte{0xff}, Value: []byte("binary key")},
		&kgo.Record{Topic: hub, Key: []byte("clé"), Value: []byte("headers"), Headers: []kgo.RecordHeader{
			{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "binary", Value: []byte{0xff}}, {Key: "binary", Value: []byte{0xfe}},
		}},
	).FirstErr())
	return []unusual{{}, {}, {body: "binary key"}, {body: "headers", key: "clé", names: []string{"binary", "empty", "null"}}}
}

func (s *server) writeThroughHTTP(t *testing.T, hub string) []unusual {
	request, err := http.NewRequestWithContext(t.Context(), "POST", "http://"+s.Listeners["http"]+"/"+hub+"/messages", strings.NewReader(`[
		{"Body": "HTTP", "UserProperties": {"n": 1, "null": null}, "BrokerProperties": {"PartitionKey": "k", "MessageId": "m", "ContentType": "text/plain"}},
		{"Body": ""}]`))
	require.NoError(t, err)
	request.Header.Set("Authorization", s.rootKey(t).Token(time.Now().Add(time.Hour)))
	request.Header.Set("Content-Type", "application/vnd.microsoft.servicebus.json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusCreated, response.StatusCode)
	return []unusual{{body: "HTTP", key: "k", names: []string{"n", "null"}}, {}}
}

func (s *server) writeThroughAMQP(t *testing.T, hub string) (want []unusual) {
	key := s.rootKey(t)
	conn, err := amqp.Dial(t.Context(), "amqp://"+s.Listeners["amqp"], &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(key.KeyName, key.Key)})
	require.NoError(t, err)
	defer conn.Close()
	session, err := conn.NewSession(t.Context(), nil)
	require.NoError(t, err)
	sender, err := session.NewSender(t.Context(), hub, nil)
	require.NoError(t, err)

	typed := map[string]any{}
	for _, value := range []any{
		nil, true, int8(-1), int16(-1), int32(-1), int64(-1 << 62), uint8(1), uint16(1), uint32(1), uint64(1 << 63),
		float32(0.5), 0.5, "", amqp.Symbol("s"), []byte{}, time.UnixMilli(1), amqp.UUID{1},
	} {
		typed[fmt.Sprintf("%T", value)] = value
	}
	require.NoError(t, sender.Send(t.Context(), &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, TTL: time.Hour}, Annotations: amqp.Annotations{"x-own": 1}, Footer: amqp.Annotations{"f": "1"},
		Properties: &amqp.MessageProperties{MessageID: amqp.UUID{2}, Subject: new("s")}, ApplicationProperties: typed, Data: [][]byte{[]byte("typed")},
	}, nil))
	want = append(want, unusual{body: "typed", names: slices.Sorted(maps.Keys(typed))})
	for _, m := range []*amqp.Message{
		{Value: "text"}, {Value: map[string]any{"n": 1}}, {Value: amqp.Null{}}, {Sequence: [][]any{{1}, {"a"}}}, {Data: [][]byte{{1}, {2}}},
		{Properties: &amqp.MessageProperties{Subject: new("no body")}},
	} {
		require.NoError(t, sender.Send(t.Context(), m, nil))
		want = append(want, unusual{anyBody: true})
	}
	return want
}
