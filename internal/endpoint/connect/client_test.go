package connect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/service/connect/api"
)

const patience = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, nodes int) *nodetest.Cluster {
	return nodetest.Start(t, nodes, func(index int, config *node.Config) { config.Connectors = pluginsOf(index) })
}

// client calls one node, in one namespace. Without a user it is anonymous.
type client struct {
	t              *testing.T
	node           *nodetest.Node
	namespace      string
	user, password string
}

func newClient(t *testing.T, n *nodetest.Node, namespace string) client {
	must(n.Cluster().CreateNamespace(t.Context(), cluster.Namespace{Name: namespace}))
	return client{t: t, node: n, namespace: namespace}.as(n.Cluster().View().Rule(namespace, "", cluster.RootRule))
}

func (c client) as(rule *cluster.Rule) client {
	c.user = access.ConnectionStringUser
	c.password = access.ConnectionString{Host: c.namespace + ".localhost", KeyName: rule.Name, Key: rule.Keys[0]}.String()
	return c
}

func (c client) withRule(name string, rights access.Right) client {
	return c.as(must(c.node.Cluster().PutRule(c.t.Context(), cluster.RuleKey{Namespace: c.namespace, Name: name}, rights)))
}

func (c client) anonymous() client          { c.user = ""; return c }
func (c client) at(n *nodetest.Node) client { c.node = n; return c }

// do takes "METHOD /path". A path without its first slash is below /connect/connectors.
func (c client) do(request, body string) (status int, answer string, _ http.Header) {
	method, path, _ := strings.Cut(request, " ")
	if !strings.HasPrefix(path, "/") {
		path = strings.TrimSuffix("/connect/connectors/"+path, "/")
	}
	path = strings.Replace(path, "/NS/", "/api/v1/namespaces/"+c.namespace+"/", 1)
	r := must(http.NewRequestWithContext(c.t.Context(), method, "http://"+c.node.Info().Listeners[node.HTTP]+path, strings.NewReader(body)))
	if r.Host, r.Close = c.namespace+".localhost", true; c.user != "" {
		r.SetBasicAuth(c.user, c.password)
	}
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err.Error(), nil
	}
	defer response.Body.Close()
	return response.StatusCode, strings.TrimSpace(string(must(io.ReadAll(response.Body)))), response.Header
}

func (c client) check(status int, request, body string, parts ...string) (string, error) {
	got, answer, _ := c.do(request, body)
	ok := got == status
	for _, part := range parts {
		ok = ok && strings.Contains(answer, part)
	}
	if !ok {
		return answer, fmt.Errorf("%s %.200s\ngave %d %.3000s\nwant %d %q", request, body, got, answer, status, parts)
	}
	return answer, nil
}

func (c client) want(status int, request, body string, parts ...string) string {
	c.t.Helper()
	answer, err := c.check(status, request, body, parts...)
	if err != nil {
		c.t.Fatal(err)
	}
	return answer
}

func (c client) until(check func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting: %v", err)
		}
	}
}

// await repeats a GET until its answer has the parts.
func (c client) await(path string, parts ...string) (answer string) {
	c.t.Helper()
	c.until(func() (err error) {
		answer, err = c.check(http.StatusOK, "GET "+path, "", parts...)
		return err
	})
	return answer
}

func (c client) awaitTank(k *tank, want string) {
	c.t.Helper()
	c.until(func() error {
		if got := k.String(); got != want {
			return fmt.Errorf("the sink has %s, want %s", got, want)
		}
		return nil
	})
}

func (c client) status(name string) (s api.Status) {
	c.t.Helper()
	must(0, json.Unmarshal([]byte(c.await(name+"/status")), &s))
	return s
}

// source and sink create a connector. settings are members of a JSON object.
func (c client) source(name, settings string, script sourceScript) {
	c.t.Helper()
	scripts.Store(c.namespace+"/"+name, script)
	c.want(http.StatusCreated, "PUT "+name+"/config", `{"connector.class":"Spring"`+strings.TrimSuffix(","+settings, ",")+`}`)
}

func (c client) sink(name, settings string, script sinkScript) {
	c.t.Helper()
	scripts.Store(c.namespace+"/"+name, script)
	c.want(http.StatusCreated, "PUT "+name+"/config", `{"connector.class":"Drain",`+settings+`}`)
}

func (c client) tank(name, settings string) *tank {
	c.t.Helper()
	k := new(tank)
	c.sink(name, settings, k.put)
	return k
}

func (c client) topic(name string, partitions int32) {
	must(c.node.Cluster().CreateTopic(c.t.Context(), cluster.NewTopic{Namespace: c.namespace, Name: name, Partitions: partitions}, false))
}

func (c client) kafka(options ...kgo.Opt) *kgo.Client {
	k := must(kgo.NewClient(append(options, kgo.SeedBrokers(c.node.KafkaAddr()), kgo.SASL(plain.Auth{User: c.user, Pass: c.password}.AsMechanism()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.ProducerLinger(0))...))
	c.t.Cleanup(k.Close)
	return k
}

// produce stores the values in one batch.
func (c client) produce(topic string, values ...string) {
	k := c.kafka(kgo.ManualFlushing())
	for _, value := range values {
		k.Produce(c.t.Context(), &kgo.Record{Topic: topic, Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "own", Value: []byte("1")}}}, func(_ *kgo.Record, err error) {
			if err != nil {
				c.t.Error(err)
			}
		})
	}
	must(0, k.Flush(c.t.Context()))
}

// consume reads committed events until it has at least so many.
func (c client) consume(topic string, count int) (records []*kgo.Record) {
	c.t.Helper()
	k := c.kafka(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	defer k.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for len(records) < count {
		if records = append(records, k.PollFetches(ctx).Records()...); ctx.Err() != nil {
			c.t.Fatalf("%s has %d events, want %d", topic, len(records), count)
		}
	}
	return records
}

// show gives an event's value and its headers of these names, without Connect's prefix.
func show(r *kgo.Record, headers ...string) string {
	text := string(r.Value)
	for _, name := range headers {
		for _, h := range r.Headers {
			if strings.TrimPrefix(h.Key, "__connect.errors.") == name {
				text += "|" + string(h.Value)
			}
		}
	}
	return text
}

func (c client) equal(got, want any) {
	c.t.Helper()
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		c.t.Fatalf("got  %.1000s\nwant %.1000s", got, want)
	}
}
