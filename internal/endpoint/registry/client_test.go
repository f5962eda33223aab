package registry_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// client calls one node, in one namespace.
type client struct {
	t           *testing.T
	node        *nodetest.Node
	namespace   string
	key         access.ConnectionString
	contentType string
}

func newClient(t *testing.T, n *nodetest.Node, namespace cluster.Namespace) client {
	must(n.Cluster().CreateNamespace(t.Context(), namespace))
	c := client{t: t, node: n, namespace: namespace.Name, contentType: "application/json"}
	return c.as(n.Cluster().View().Rule(c.namespace, "", cluster.RootRule))
}

func (c client) as(rule *cluster.Rule) client {
	c.key = access.ConnectionString{Host: c.namespace + ".localhost", KeyName: rule.Name, Key: rule.Keys[0]}
	return c
}

func (c client) at(n *nodetest.Node) client        { c.node = n; return c }
func (c client) sending(contentType string) client { c.contentType = contentType; return c }

// do takes "METHOD /path".
func (c client) do(request, body string) (status int, answer string, _ http.Header) {
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(c.t.Context(), method, "http://"+c.node.Info().Listeners[node.HTTP]+path, strings.NewReader(body)))
	r.SetBasicAuth(access.ConnectionStringUser, c.key.String())
	r.Header.Set("Content-Type", c.contentType)
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err.Error(), nil
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))), response.Header
}

func (c client) want(status int, request, body string, parts ...string) http.Header {
	c.t.Helper()
	got, answer, header := c.do(request, body)
	ok := got == status
	for _, part := range parts {
		ok = ok && strings.Contains(answer, part)
	}
	if !ok {
		c.t.Fatalf("%s %.200s\ngave %d %.500s\nwant %d %q", request, body, got, answer, status, parts)
	}
	return header
}

// refused takes one of Confluent's codes.
func (c client) refused(code int, request, body string, parts ...string) {
	c.t.Helper()
	c.want(code/100, request, body, append(parts, fmt.Sprintf(`"error_code":%d`, code))...)
}

func (c client) register(subject, body string, id int) {
	c.t.Helper()
	c.want(200, "POST /registry/subjects/"+subject+"/versions", body, fmt.Sprintf(`"id":%d,`, id))
}

// proposal is a request's body. more are further members, in JSON.
func proposal(text string, more ...string) string {
	return "{" + strings.Join(append(more, `"schema":`+string(must(json.Marshal(text)))), ",") + "}"
}

// record has a field for each NAME:TYPE. A type that ends in ? has the default 0.
func record(fields ...string) string {
	for i, field := range fields {
		name, kind, _ := strings.Cut(field, ":")
		kind, optional := strings.CutSuffix(kind, "?")
		fields[i] = fmt.Sprintf(`{"name":%q,"type":%q%s}`, name, kind, map[bool]string{true: `,"default":0`}[optional])
	}
	return `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`
}

func (c client) topic(name string, partitions int32, settings map[string]string) {
	must(c.node.Cluster().CreateTopic(c.t.Context(), cluster.NewTopic{Namespace: c.namespace, Name: name, Partitions: partitions, Settings: cluster.SetAll(settings)}, false))
}

func (c client) kafka(options ...kgo.Opt) *kgo.Client {
	k := must(kgo.NewClient(append(options, kgo.SeedBrokers(c.node.KafkaAddr()),
		kgo.SASL(plain.Auth{User: access.ConnectionStringUser, Pass: c.key.String()}.AsMechanism()))...))
	c.t.Cleanup(k.Close)
	return k
}
