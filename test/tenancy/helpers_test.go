package tenancy

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/access"
	"caudal/internal/audit"
	"caudal/internal/cluster"
	"caudal/internal/node"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s: got %+v, want %+v", what, got, wanted)
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// A caller is a key's holder at one node.
type caller struct {
	t    *testing.T
	node *node.Node
	key  access.ConnectionString
}

func operatorAt(t *testing.T, n *node.Node) caller {
	return caller{t, n, must(access.ParseConnectionString(n.Info().OperatorConnectionString))}
}

// ownerAt has a namespace's root key, in a string that names no host of the namespace.
func ownerAt(t *testing.T, n *node.Node, namespace string) caller {
	check(n.Cluster().Sync(patiently(t)))
	root := n.Cluster().View().Rule(namespace, "", cluster.RootRule)
	return caller{t, n, access.ConnectionString{Host: "localhost", KeyName: root.Name, Key: root.Keys[cluster.PrimaryKey]}}
}

func (c caller) request(method, path, body string) *http.Request {
	r := must(http.NewRequestWithContext(patiently(c.t), method, "http://"+c.node.Info().Listeners[node.HTTP]+path, bytes.NewReader([]byte(body))))
	r.Header.Set("Authorization", c.key.Token(time.Now().Add(time.Hour)))
	return r
}

func (c caller) http(method, path, body string) (status int, answer string) {
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(c.request(method, path, body))
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// api calls the admin API, and fails unless that succeeds.
func (c caller) api(method, path, body string) string {
	c.t.Helper()
	status, answer := c.http(method, "/api/v1"+path, body)
	if status >= http.StatusMultipleChoices {
		c.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (c caller) create(name, rest string) caller {
	c.t.Helper()
	c.api(http.MethodPost, "/namespaces", fmt.Sprintf(`{"name":%q%s}`, name, rest))
	return ownerAt(c.t, c.node, name)
}

func (c caller) audit(path string) []audit.Entry {
	c.t.Helper()
	var page audit.Page
	check(json.Unmarshal([]byte(c.api(http.MethodGet, path, "")), &page))
	return page.Entries
}

func (c caller) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.node.Info().Listeners[node.Kafka]),
		kgo.SASL(plain.Auth{User: access.ConnectionStringUser, Pass: c.key.String()}.AsMechanism()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	}, options...)...))
	c.t.Cleanup(client.Close)
	return client
}

func (c caller) admin() *kadm.Client { return kadm.NewClient(c.kafka()) }

func put(t *testing.T, client *kgo.Client, topic string, partition int32, value string) {
	t.Helper()
	if err := client.ProduceSync(patiently(t), &kgo.Record{Topic: topic, Partition: partition, Key: []byte("k"), Value: []byte(value)}).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// read returns the committed values of partition 0, up to and including last.
func (c caller) read(topic, last string, options ...kgo.Opt) (values []string) {
	c.t.Helper()
	client := c.kafka(append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))...)
	for ctx := patiently(c.t); len(values) == 0 || values[len(values)-1] != last; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			c.t.Fatalf("read %s after %.20q: %v", topic, values, err)
		}
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

func commit(t *testing.T, admin *kadm.Client, group string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, offset, -1)
	check(admin.CommitAllOffsets(patiently(t), group, offsets))
}

// committed is -1 for a group without an offset.
func committed(t *testing.T, admin *kadm.Client, group string) int64 {
	if offset, ok := must(admin.FetchOffsets(patiently(t), group)).Lookup("orders", 0); ok {
		return offset.At
	}
	return -1
}

// onLoopback dials as if DNS gave every host this machine's address.
func onLoopback(trust *tls.Config) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		config := trust.Clone()
		config.ServerName = host
		return (&tls.Dialer{Config: config}).DialContext(ctx, network, net.JoinHostPort("127.0.0.1", port))
	}
}

func portOf(n *node.Node, listener string) string {
	_, port, _ := net.SplitHostPort(n.Info().Listeners[listener])
	return port
}
