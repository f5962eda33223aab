package metrics_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/metrics"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

const patience = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tenant is a test with a namespace of its own, which has the topic "orders" with three partitions.
type tenant struct {
	*testing.T
	ctx       context.Context
	nodes     []*nodetest.Node
	namespace *cluster.Namespace
	key       access.ConnectionString
}

func enter(t *testing.T, c *nodetest.Cluster, n cluster.Namespace) *tenant {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	first := c.Nodes[0].Cluster()
	x := &tenant{T: t, ctx: ctx, nodes: c.Running(), namespace: must(first.CreateNamespace(ctx, n))}
	root := first.View().Rule(n.Name, "", cluster.RootRule)
	x.key = access.ConnectionString{Host: "localhost", KeyName: root.Name, Key: root.Keys[cluster.PrimaryKey]}
	must(x.admin().CreateTopic(ctx, 3, -1, nil, "orders"))
	return x
}

func (x *tenant) check(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func (x *tenant) await(check func() error) {
	x.Helper()
	for err := check(); err != nil; err = check() {
		if x.ctx.Err() != nil {
			x.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (x *tenant) broker(at int) *broker.Broker {
	return x.nodes[at].Routes()[metrics.Pattern].(*metrics.Handler).Gate.Broker
}

func (x *tenant) operator() access.ConnectionString {
	return must(access.ParseConnectionString(x.nodes[0].Info().OperatorConnectionString))
}

func (x *tenant) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(x.nodes[0].KafkaAddr()), kgo.DefaultProduceTopic("orders"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: x.key.String()}.AsMechanism()))...))
	x.Cleanup(client.Close)
	return client
}

func (x *tenant) admin() *kadm.Client { return kadm.NewClient(x.kafka()) }

func (x *tenant) produce(client *kgo.Client, partition int32, events, size int, written time.Time) {
	x.Helper()
	var records []*kgo.Record
	for range events {
		records = append(records, &kgo.Record{Partition: partition, Value: make([]byte, size), Timestamp: written})
	}
	x.check(client.ProduceSync(x.ctx, records...).FirstErr())
}

func (x *tenant) stored() (events int64) {
	must(x.admin().ListEndOffsets(x.ctx, "orders")).Each(func(end kadm.ListedOffset) { events += end.Offset })
	return events
}

func (x *tenant) amqp(at int) *amqp.Session {
	conn := must(amqp.Dial(x.ctx, "amqp://"+x.nodes[at].Info().Listeners[node.AMQP], &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(x.key.KeyName, x.key.Key)}))
	x.Cleanup(func() { conn.Close() })
	return must(conn.NewSession(x.ctx, nil))
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (x *tenant) request(at int, key access.ConnectionString, method, path string, body []byte) answer {
	r := must(http.NewRequestWithContext(x.ctx, method, "http://"+x.nodes[at].Info().Listeners[node.HTTP]+path, bytes.NewReader(body)))
	r.Header.Set("Authorization", key.Token(time.Now().Add(time.Hour)))
	resp, err := http.DefaultClient.Do(r)
	x.check(err)
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, must(io.ReadAll(resp.Body))}
}

func (x *tenant) send(at, size int) answer {
	return x.request(at, x.key, http.MethodPost, "/orders/messages", make([]byte, size))
}

func (x *tenant) get(at int, key access.ConnectionString, path string) []byte {
	x.Helper()
	a := x.request(at, key, http.MethodGet, path, nil)
	if a.status != http.StatusOK {
		x.Fatalf("%s: %d %s", path, a.status, a.body)
	}
	return a.body
}

// api asks the admin API about the tenant's namespace.
func api[T any](x *tenant, path string) (into T) {
	x.Helper()
	x.check(json.Unmarshal(x.get(1, x.key, "/api/v1/namespaces/"+x.namespace.Name+path), &into))
	return into
}

// samples are by a series' name and its labels, such as `name a=1 b=2`. Each has a value for every page that had it.
type samples map[string][]float64

func (all samples) add(page []byte) samples {
	decoder := expfmt.NewDecoder(bytes.NewReader(page), expfmt.NewFormat(expfmt.TypeTextPlain))
	for {
		var family dto.MetricFamily
		if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			panic(err)
		}
		for _, m := range family.Metric {
			key := family.GetName()
			for _, label := range m.Label {
				key += " " + label.GetName() + "=" + label.GetValue()
			}
			all[key] = append(all[key], m.GetGauge().GetValue()+m.GetCounter().GetValue()+float64(m.GetHistogram().GetSampleCount()))
		}
	}
}

// scrape asks every node.
func (x *tenant) scrape(key access.ConnectionString) samples {
	all := samples{}
	for at := range x.nodes {
		all.add(x.get(at, key, "/metrics"))
	}
	return all
}

// sum adds up the series that have a name and labels, and counts them.
func (all samples) sum(selector string) (sum float64, found int) {
	for key, values := range all {
		has := strings.Fields(key)
		if !slices.ContainsFunc(strings.Fields(selector), func(part string) bool { return !slices.Contains(has, part) }) {
			for _, value := range values {
				sum, found = sum+value, found+1
			}
		}
	}
	return sum, found
}

func (all samples) match(want map[string]float64) error {
	for selector, value := range want {
		if got, found := all.sum(selector); got != value || found == 0 {
			return fmt.Errorf("%s adds up to %v in %d series, want %v", selector, got, found, value)
		}
	}
	return nil
}
