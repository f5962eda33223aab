package amqp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/goleak"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

const (
	patience = time.Minute
	// reader is the address of the first partition of the hub that every test has.
	reader = "orders/ConsumerGroups/$Default/Partitions/0"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// server is a node, as a test reaches it.
type server struct {
	*node.Node
	t    testing.TB
	ctx  context.Context
	key  access.ConnectionString
	disk *vfs.Mem
}

// start runs a node that has the hub "orders", with two partitions.
func start(t testing.TB, configure ...func(*node.Config)) *server {
	disk := vfs.NewMem()
	config := node.Config{FS: disk, DataDir: "/data", Memory: node.MinMemory, Hubs: []node.Hub{{Name: "orders", Partitions: 2, ConsumerGroups: []string{"billing"}}}}
	for _, change := range configure {
		change(&config)
	}
	n := must(node.Start(t.Context(), config))
	t.Cleanup(func() { n.Close() })
	s := reach(t, n)
	s.disk = disk
	return s
}

func reach(t testing.TB, n *node.Node) *server {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &server{Node: n, t: t, ctx: ctx, key: must(access.ParseConnectionString(n.Info().ConnectionString))}
}

func (s *server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// refused fails the test unless err has the condition.
func (s *server) refused(err error, condition string) {
	s.t.Helper()
	if got := conditionOf(err); got != condition {
		s.t.Fatalf("got %v, want %s", err, condition)
	}
}

func conditionOf(err error) string {
	if remote, ok := errors.AsType[*amqp.Error](err); ok {
		return string(remote.Condition)
	}
	return fmt.Sprint(err)
}

func (s *server) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(s.Info().Listeners[node.Kafka]), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.DefaultProduceTopic("orders"), kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: s.key.String()}.AsMechanism()))...))
	s.t.Cleanup(client.Close)
	return client
}

// ends are the numbers of events in the partitions of "orders".
func (s *server) ends() [2]int64 {
	ends := must(kadm.NewClient(s.kafka()).ListEndOffsets(s.ctx, "orders"))["orders"]
	return [2]int64{ends[0].Offset, ends[1].Offset}
}

func (s *server) rule(name string, rights cluster.Right) *cluster.Rule {
	return must(s.Cluster().PutRule(s.ctx, cluster.RuleKey{Namespace: cluster.DefaultNamespace, Name: name}, rights))
}

func (s *server) token(path string, lasts time.Duration) string {
	return access.SignSAS("sb://localhost/"+path, s.key.KeyName, s.key.Key, time.Now().Add(lasts))
}

// client is a connection of the library below Azure's SDK for Go.
type client struct {
	*server
	conn *amqp.Conn
}

func (s *server) dial(options amqp.ConnOptions) client {
	conn := must(amqp.Dial(s.ctx, "amqp://"+s.Info().Listeners[node.AMQP], &options))
	s.t.Cleanup(func() { conn.Close() })
	return client{s, conn}
}

func (s *server) stranger() client {
	return s.dial(amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
}

func (s *server) root() client {
	return s.dial(amqp.ConnOptions{SASLType: amqp.SASLTypePlain(s.key.KeyName, s.key.Key)})
}

func (c client) sender(address string, options *amqp.SenderOptions) (*amqp.Sender, error) {
	return must(c.conn.NewSession(c.ctx, nil)).NewSender(c.ctx, address, options)
}

func (c client) receiver(address string, options *amqp.ReceiverOptions) (*amqp.Receiver, error) {
	return must(c.conn.NewSession(c.ctx, nil)).NewReceiver(c.ctx, address, options)
}

func (c client) send(address string, m *amqp.Message) error {
	sender, err := c.sender(address, nil)
	if err != nil {
		return err
	}
	return sender.Send(c.ctx, m, nil)
}

// expect receives events with these bodies.
func (c client) expect(r *amqp.Receiver, bodies ...string) (last *amqp.Message) {
	c.t.Helper()
	for _, want := range bodies {
		var err error
		last, err = r.Receive(c.ctx, nil)
		if c.check(err); string(last.GetData()) != want {
			c.t.Fatalf("received %.40q, want %.40q", last.GetData(), want)
		}
	}
	return last
}

// endOf waits for the server to detach a link.
func (c client) endOf(r *amqp.Receiver) error {
	_, err := r.Receive(c.ctx, nil)
	return err
}

// ask sends a request to a node, in a session of its own.
func (c client) ask(node string, properties map[string]any, body any) *amqp.Message {
	session := must(c.conn.NewSession(c.ctx, nil))
	defer session.Close(c.ctx)
	replies := must(session.NewReceiver(c.ctx, node, &amqp.ReceiverOptions{TargetAddress: "replies"}))
	request := &amqp.Message{Properties: &amqp.MessageProperties{MessageID: uint64(7), ReplyTo: new("replies")}, ApplicationProperties: properties, Value: body}
	c.check(must(session.NewSender(c.ctx, node, nil)).Send(c.ctx, request, nil))
	reply := must(replies.Receive(c.ctx, nil))
	if reply.Properties.CorrelationID != uint64(7) {
		c.t.Fatalf("the correlation id is %#v", reply.Properties.CorrelationID)
	}
	return reply
}

// put returns the status of a put-token.
func (c client) put(path, token string) int32 {
	reply := c.ask("$cbs", map[string]any{"operation": "put-token", "name": "amqp://localhost/" + path}, token)
	return reply.ApplicationProperties["status-code"].(int32)
}

func text(body string) *amqp.Message { return amqp.NewMessage([]byte(body)) }

func keyed(key string) *amqp.Message {
	return &amqp.Message{Annotations: amqp.Annotations{event.PartitionKey: key}, Data: [][]byte{{}}}
}

func batch(events ...*amqp.Message) *amqp.Message {
	m := &amqp.Message{Format: 0x80013700}
	for _, e := range events {
		m.Data = append(m.Data, must(e.MarshalBinary()))
	}
	return m
}

func from(selector string) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Credit: 100, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("amqp.annotation.x-opt-" + selector)}}
}

func owner(level int64) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Credit: 100, Properties: map[string]any{"com.microsoft:epoch": level}}
}

func large(size int) string { return strings.Repeat("0123456789", size/10) }
