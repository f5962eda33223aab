package send_test

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

const batchType = "application/vnd.microsoft.servicebus.json; charset=utf-8"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type server struct {
	*node.Node
	t    *testing.T
	ctx  context.Context
	disk *vfs.Mem
}

// start runs a development node whose hub "orders" puts the key "131" in partition 0, and "7" in 1.
func start(t *testing.T) *server {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	disk := vfs.NewMem()
	n := must(node.Start(ctx, node.Config{FS: disk, DataDir: "/data", Dev: true, Hubs: []node.Hub{{Name: "orders", Partitions: 2}}}))
	t.Cleanup(func() { cancel(); n.Close() })
	return &server{n, t, ctx, disk}
}

// post takes headers as names and values in turn.
func (s *server) post(want int, path, body string, headers ...string) {
	s.t.Helper()
	request := must(http.NewRequestWithContext(s.ctx, "POST", "http://"+s.Info().Listeners[node.HTTP]+path+"?timeout=60&api-version=2014-01", strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if answer := must(io.ReadAll(response.Body)); response.StatusCode != want || (len(answer) == 0) != (want == http.StatusCreated) {
		s.t.Errorf("%s %.60q %.60q: got %d %s, want %d", path, body, headers, response.StatusCode, answer, want)
	}
}

func (s *server) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(s.Info().Listeners[node.Kafka]))...))
	s.t.Cleanup(client.Close)
	return client
}

func (s *server) holds(first, second int64) {
	s.t.Helper()
	if ends := must(kadm.NewClient(s.kafka()).ListEndOffsets(s.ctx, "orders"))["orders"]; ends[0].Offset != first || ends[1].Offset != second {
		s.t.Errorf("the partitions hold %d and %d, want %d and %d", ends[0].Offset, ends[1].Offset, first, second)
	}
}

type properties = map[string]any

func TestEventsReachAMQPAndKafka(t *testing.T) {
	s := start(t)
	token := must(access.ParseConnectionString(s.Info().ConnectionString)).Token(time.Now().Add(time.Hour))
	s.post(201, "/orders/messages", "\xff raw", "Authorization", token, "Cookie", "secret=1", "X-Forwarded-For", "10.0.0.1",
		"Content-Type", "application/atom+xml;type=entry;charset=utf-8", "BrokerProperties", `{"PartitionKey":"131","MessageId":"m1","TimeToLive":5}`,
		"Text", "a b", "Quoted", `"12"`, "Int", "12", "Long", "3000000000", "Double", "0.5", "Flag", "true", "Zip", "007", "Id", "12345678901234567890123")
	s.post(201, "/ORDERS/Partitions/0/messages", "\uFEFF[\r\n"+`{"Body":"é\n","UserProperties":{"myName":"1","n":1,"nothing":null,"list":[1]}},
		{"body":"/w==","isBodyBase64":true}, {"Body":{"a": 1},"Other":1}, {"userProperties":{}}]`, "Content-Type", batchType, "Ignored", "1")
	s.post(201, "/orders/publishers/131/messages", "")

	conn := must(amqp.Dial(s.ctx, "amqp://"+s.Info().Listeners[node.AMQP], nil))
	defer conn.Close()
	receiver := must(must(conn.NewSession(s.ctx, nil)).NewReceiver(s.ctx, "orders/ConsumerGroups/$Default/Partitions/0", &amqp.ReceiverOptions{Credit: 10}))
	var records []*kgo.Record
	for kafka := s.kafka(kgo.ConsumeTopics("orders")); len(records) < 6 && s.ctx.Err() == nil; {
		records = append(records, kafka.PollFetches(s.ctx).Records()...)
	}
	for i, want := range []struct {
		body       string
		key        any
		properties properties
	}{
		{"\xff raw", "131", properties{
			"Text": "a b", "Quoted": "12", "Int": int32(12), "Long": int64(3e9), "Double": 0.5, "Flag": true, "Zip": "007", "Id": "12345678901234567890123",
		}},
		{"é\n", nil, properties{"myName": "1", "n": int32(1), "nothing": nil, "list": "[1]"}},
		{"\xff", nil, nil}, {`{"a": 1}`, nil, nil}, {"", nil, nil}, {"", "131", nil},
	} {
		m := must(receiver.Receive(s.ctx, nil))
		if string(m.GetData()) != want.body || m.Annotations[event.PartitionKey] != want.key || !reflect.DeepEqual(m.ApplicationProperties, want.properties) {
			t.Errorf("event %d: %q, %v, %#v", i, m.GetData(), m.Annotations, m.ApplicationProperties)
		}
		if (m.Properties != nil && m.Properties.MessageID == "m1") != (i == 0) {
			t.Errorf("event %d has the properties %v", i, m.Properties)
		}
		if r := records[i]; string(r.Value) != want.body || r.Value == nil || (r.Key == nil) != (want.key == nil) || (r.Headers == nil) != (want.properties == nil) {
			t.Errorf("record %d: %q, %q, %q", i, r.Value, r.Key, r.Headers)
		}
	}
}

func TestPlacement(t *testing.T) {
	s := start(t)
	s.post(201, "/orders/messages", "[{},{}]", "Content-Type", batchType)
	s.post(201, "/orders/messages", "[{},{}]", "Content-Type", batchType)
	s.holds(2, 2)
	s.post(201, "/orders/messages", `[{"BrokerProperties":{"PartitionKey":"7"}},{"BrokerProperties":{"PartitionKey":"131"}},{}]`, "Content-Type", batchType)
	s.holds(4, 3)
}

func TestRefusalsStoreNothing(t *testing.T) {
	s := start(t)
	listener := must(s.Cluster().PutRule(s.ctx, cluster.RuleKey{Namespace: cluster.DefaultNamespace, Name: "listener"}, cluster.Listen))
	key := must(access.ParseConnectionString(s.Info().ConnectionString))
	hour := time.Now().Add(time.Hour)
	till := access.SignSAS("https://localhost/orders/publishers/7", key.KeyName, key.Key, hour)
	for _, token := range []string{
		"Bearer x", till, key.Token(time.Now().Add(-time.Second)), access.SignSAS("localhost/order", key.KeyName, key.Key, hour),
		access.SignSAS("localhost", key.KeyName, "guess", hour), access.SignSAS("localhost", listener.Name, listener.Keys[0], hour),
	} {
		s.post(401, "/orders/messages", "", "Authorization", token)
	}
	s.post(401, "/orders/messages", "", "Origin", "https://page.example")
	// A page that has pointed its own name at the node also knows the emulator's key.
	emulator := access.SignSAS("localhost", cluster.RootRule, access.EmulatorKey, hour)
	s.post(401, "/orders/messages", "", "Host", "page.example", "Origin", "http://page.example", "Authorization", emulator)
	s.post(404, "/missing/messages", "", "Host", "container.example", "Authorization", emulator)
	s.post(404, "/missing/messages", "", "Origin", "https://page.example", "Authorization", key.Token(hour))
	s.post(401, "/orders/publishers/77/messages", "", "Authorization", till)
	s.post(400, "/orders/publishers/7%2F7/messages", "", "Authorization", till)
	s.post(400, "/orders/publishers/7/messages", "", "Authorization", till, "BrokerProperties", `{"PartitionKey":"8"}`)
	s.post(400, "/orders/messages", "", "BrokerProperties", "key")
	s.post(404, "/missing/messages", "")
	s.post(404, "/orders/partitions/2/messages", "")
	s.post(413, "/orders/messages", strings.Repeat("x", 1<<20+1))
	for _, batch := range []string{
		"", "[]", "{}", "[{},", "[{},1]", "[{}]x", "[{\"Body\":\"\xff\"}]", `[{},{"Body":"!","IsBodyBase64":true}]`, `[{"temperature":37}]`,
	} {
		s.post(400, "/orders/messages", batch, "Content-Type", batchType)
	}
	s.holds(0, 0)

	s.post(201, "/orders/publishers/7/messages", strings.Repeat("x", 1<<20), "Authorization", till)
	s.holds(0, 1)
	s.disk.SetHook(func(vfs.Op) error { return syscall.EIO })
	s.post(503, "/orders/messages", "not durable")
}
