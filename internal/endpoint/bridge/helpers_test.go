package bridge_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func recordType(format string) string { return "application/vnd.kafka." + format + ".v2+json" }

// client calls one node's bridge.
type client struct {
	t      *testing.T
	node   *nodetest.Node
	format string
}

func (c client) in(format string) client { c.format = format; return c }

func (c client) request(method, path, body string) *http.Request {
	r := must(http.NewRequestWithContext(c.t.Context(), method, "http://"+c.node.Info().Listeners[node.HTTP]+"/bridge"+path, strings.NewReader(body)))
	r.Header.Set("Content-Type", recordType(c.format))
	r.Header.Set("Accept", recordType(c.format))
	return r
}

func (c client) do(r *http.Request) (int, string) {
	c.t.Helper()
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, strings.TrimSpace(string(must(io.ReadAll(response.Body))))
}

// serve is do without a network, for a test that plays the connection.
func (c client) serve(w http.ResponseWriter, r *http.Request) {
	routes := http.NewServeMux()
	for pattern, handler := range c.node.Routes() {
		routes.Handle(pattern, handler)
	}
	r.RemoteAddr = "127.0.0.1:1"
	routes.ServeHTTP(w, r)
}

// want makes a call, such as "POST /topics/a", whose answer must have the status and hold each of the texts.
func (c client) want(status int, call, body string, texts ...string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	got, answer := c.do(c.request(method, path, body))
	if got != status {
		c.t.Fatalf("%s %.100s: got %d %.300s, want %d", call, body, got, answer, status)
	}
	for _, text := range texts {
		if !strings.Contains(answer, text) {
			c.t.Fatalf("%s %.100s: got %.500s, want %s in it", call, body, answer, text)
		}
	}
	return answer
}

func (c client) topic(name string, partitions int) {
	c.t.Helper()
	c.want(201, "POST /admin/topics", fmt.Sprintf(`{"topic_name":%q,"partitions_count":%d}`, name, partitions))
}

// consumer makes one that starts at the earliest event, and returns its path.
func (c client) consumer(group, name, settings string) string {
	c.t.Helper()
	c.want(200, "POST /consumers/"+group, fmt.Sprintf(`{"name":%q,"format":%q,"auto.offset.reset":"earliest"%s}`, name, c.format, settings))
	return "/consumers/" + group + "/instances/" + name
}

type polled struct {
	Partition  int32
	Offset     int64
	Key, Value json.RawMessage
}

func (c client) poll(consumer, query string) (records []polled) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.want(200, "GET "+consumer+"/records?"+query, "")), &records); err != nil {
		c.t.Fatal(err)
	}
	return records
}

func (c client) wantValues(consumer, query string, want ...string) {
	c.t.Helper()
	var got []string
	for _, r := range c.poll(consumer, query) {
		got = append(got, string(r.Value))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.t.Fatalf("polled %q, want %q", got, want)
	}
}

func (c client) kafka(options ...kgo.Opt) *kgo.Client {
	k := must(kgo.NewClient(append(options, kgo.SeedBrokers(c.node.KafkaAddr()))...))
	c.t.Cleanup(k.Close)
	return k
}

func (c client) wantCommitted(group, topic string, want int64) {
	c.t.Helper()
	got := int64(0)
	must(kadm.NewClient(c.kafka()).FetchOffsets(c.t.Context(), group)).Each(func(o kadm.OffsetResponse) {
		if o.Topic == topic {
			got += o.At
		}
	})
	if got != want {
		c.t.Fatalf("the offsets of %s add up to %d, want %d", group, got, want)
	}
}

// numbers is a body of records whose keys and values count from first.
func numbers(first, count int) string {
	var records []string
	for n := first; n < first+count; n++ {
		records = append(records, fmt.Sprintf(`{"key":%d,"value":%d}`, n, n))
	}
	return `{"records":[` + strings.Join(records, ",") + `]}`
}
