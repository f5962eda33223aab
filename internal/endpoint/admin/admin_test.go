package admin_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/access"
	"caudal/internal/endpoint/admin"
	"caudal/internal/node"
)

const namespace = "/api/v1/namespaces/default"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// api is a client of a node that has one event in partition 1 of topic "orders".
type api struct {
	t       *testing.T
	node    *node.Node
	dir     string
	headers map[string]string
}

func start(t *testing.T, dev bool) api {
	dir := t.TempDir()
	config := node.Config{DataDir: dir, Dev: dev}
	config.Login.Failures = 10_000
	n, err := node.Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })

	client, err := kgo.NewClient(kgo.SeedBrokers(n.Info().Listeners[node.Kafka]), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: n.Info().ConnectionString}.AsMechanism()))
	check(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 2, 1, nil, "orders")
	check(t, err)
	check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Partition: 1, Value: []byte("one")}).FirstErr())
	return api{t: t, node: n, dir: dir}
}

func (a api) with(header, value string) api {
	a.headers = map[string]string{header: value}
	return a
}

func (a api) until(connectionString string, expiry time.Time) api {
	credential, err := access.ParseConnectionString(connectionString)
	check(a.t, err)
	return a.with("Authorization", credential.Token(expiry))
}

func (a api) as(connectionString string) api {
	return a.until(connectionString, time.Now().Add(time.Hour))
}

func (a api) root() api { return a.as(a.node.Info().ConnectionString) }

// call checks the answer's status and form, and returns its body.
func (a api) call(want int, method, path, body string) string {
	a.t.Helper()
	req, err := http.NewRequestWithContext(a.t.Context(), method, "http://"+a.node.Info().Listeners[node.HTTP]+path, strings.NewReader(body))
	check(a.t, err)
	for name, value := range a.headers {
		req.Header.Set(name, value)
	}
	req.Host = cmp.Or(a.headers["Host"], req.Host)
	resp, err := http.DefaultTransport.RoundTrip(req)
	check(a.t, err)
	answer, err := io.ReadAll(resp.Body)
	check(a.t, cmp.Or(err, resp.Body.Close()))
	if resp.StatusCode != want {
		a.t.Fatalf("%s %s answered %s %s; want %d", method, path, resp.Status, answer, want)
	}
	if want >= http.StatusBadRequest {
		if failure := decode[admin.Failure](a.t, string(answer)).Error; failure.Code == "" || failure.Message == "" {
			a.t.Errorf("%s %s failed with %s", method, path, answer)
		}
	}
	return string(answer)
}

func decode[T any](t *testing.T, body string) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(body), &value))
	return value
}

func TestNoRouteAnswersAStranger(t *testing.T) {
	a := start(t, false)
	root := a.node.Info().ConnectionString
	for _, route := range admin.Routes() {
		method := route[0]
		path := admin.Prefix + regexp.MustCompile(`\{[^}]*\}`).ReplaceAllString(strings.Replace(route[1], "{namespace}", "default", 1), "1")
		a.call(401, method, path, "")
		a.until(root, time.Now().Add(-time.Second)).call(401, method, path, "")
		if admin.IsOperators(method, route[1]) {
			a.root().call(401, method, path, "")
		} else if strings.HasPrefix(path, namespace) {
			a.root().call(403, method, strings.Replace(path, "default", "other", 1), "")
		}
	}
	a.call(405, "PUT", admin.Prefix+"/node", "")
	a.with("Host", "probe.example").call(200, "GET", "/health", "")
	a.call(200, "GET", "/ready", "")
}

func TestWebPagesCannotDriveADevelopmentNode(t *testing.T) {
	a := start(t, true)
	a.call(200, "GET", namespace+"/topics", "")
	a.with("Host", "LocalHost:8080").call(200, "GET", namespace+"/topics", "")
	a.with("Host", "[::1]").call(200, "GET", namespace+"/topics", "")
	a.with("Host", "rebound.example:8080").call(403, "GET", namespace+"/topics", "")
	a.with("Authorization", "wrong").call(401, "GET", namespace+"/topics", "")
	for header, value := range map[string]string{"Origin": "https://page.example", "Sec-Fetch-Site": "cross-site"} {
		if answer := a.with(header, value).call(403, "POST", namespace+"/topics", ""); !strings.Contains(answer, "cross-origin") {
			t.Errorf("refused for another reason: %s", answer)
		}
	}
	emulator := access.SignSAS("localhost", "RootManageSharedAccessKey", access.EmulatorKey, time.Now().Add(time.Hour))
	rebound := a.with("Authorization", emulator)
	rebound.headers["Host"] = "rebound.example"
	rebound.call(200, "GET", namespace+"/topics", "")
	rebound.headers["Origin"] = "http://rebound.example"
	rebound.call(403, "POST", namespace+"/topics", "")
	// Real keys outlive --dev, so only a real key shows them.
	a.call(403, "GET", namespace+"/rules/RootManageSharedAccessKey", "")

	named := a.root()
	named.headers["Host"] = "proxy.example"
	named.call(200, "GET", namespace+"/rules/RootManageSharedAccessKey", "")
}

func TestNodeAndTopicSizes(t *testing.T) {
	a := start(t, false).root()
	described := decode[admin.Node](t, a.call(200, "GET", "/api/v1/node", ""))
	kafkaTLS := admin.Listener{Name: "kafka_tls", Protocol: "kafka", TLS: true, Advertised: a.node.Info().Listeners[node.KafkaTLS]}
	if described.ID != 1 || described.ClusterID == "" || described.Problem != "" || !slices.Contains(described.Listeners, kafkaTLS) {
		t.Errorf("node is %+v", described)
	}
	topic := decode[admin.Topic](t, a.call(200, "GET", namespace+"/topics/orders", ""))
	const batchBytes = 71 // files add their own headers
	if want := []admin.Partition{{}, {Partition: 1, EndOffset: 1, Bytes: topic.Bytes}}; !slices.Equal(topic.Partitions, want) || topic.Bytes < batchBytes {
		t.Errorf("partitions are %+v; want %+v", topic.Partitions, want)
	}
	listed := decode[map[string][]admin.Topic](t, a.call(200, "GET", namespace+"/topics", ""))["topics"]
	if len(listed) != 1 || listed[0].Bytes != topic.Bytes {
		t.Errorf("topics are %+v", listed)
	}
}

func TestLifeOfATopicRule(t *testing.T) {
	a := start(t, false).root()
	const path = namespace + "/topics/orders/rules/reader"
	rule := decode[admin.Rule](t, a.call(200, "PUT", path, "\uFEFF{\"Rights\":\r\n[\"listen\"]}\r\n"))
	if !slices.Equal(rule.Rights, []string{"Listen"}) {
		t.Errorf("rights are %v", rule.Rights)
	}
	a.as(rule.Primary.ConnectionString).call(200, "GET", namespace+"/topics/orders", "")
	a.as(rule.Primary.ConnectionString).call(403, "GET", namespace+"/topics/other", "")
	if list := a.call(200, "GET", namespace+"/topics/orders/rules", ""); !strings.Contains(list, "reader") || strings.Contains(list, "key") {
		t.Errorf("the list is %s", list)
	}

	renewed := decode[admin.Rule](t, a.call(200, "POST", path+"/renew", `{"key":"primary"}`))
	a.as(rule.Primary.ConnectionString).call(401, "GET", "/api/v1/session", "")
	a.as(rule.Secondary.ConnectionString).call(200, "GET", "/api/v1/session", "")
	a.as(renewed.Primary.ConnectionString).call(200, "GET", "/api/v1/session", "")

	a.call(204, "DELETE", path, "")
	a.call(404, "GET", path, "")
	a.as(renewed.Primary.ConnectionString).call(401, "GET", "/api/v1/session", "")
}

func TestRenewingTheRootKeyRewritesTheInfoFile(t *testing.T) {
	old := start(t, false).root()
	old.call(200, "POST", namespace+"/rules/RootManageSharedAccessKey/renew", `{"key":"primary"}`)
	old.call(401, "GET", "/api/v1/node", "")
	info, err := node.ReadInfo(old.dir)
	check(t, err)
	old.as(info.ConnectionString).call(200, "GET", "/api/v1/node", "")
}

func TestBadRequestsChangeNothing(t *testing.T) {
	a := start(t, false).root()
	const path = namespace + "/rules/app"
	for _, body := range []string{"", "null", "[]", `{"rights":[]}`, `{"rights":["Admin"]}`, `{"right":["Send"]}`, `{"rights":["Send"]} x`} {
		a.call(400, "PUT", path, body)
	}
	a.call(413, "PUT", path, `{"rights":["Send"]}`+strings.Repeat(" ", 64<<10))
	a.call(404, "GET", path, "")
	a.call(400, "POST", namespace+"/rules/RootManageSharedAccessKey/renew", `{}`)
	a.call(400, "DELETE", namespace+"/rules/RootManageSharedAccessKey", "")
	a.call(404, "PUT", namespace+"/topics/missing/rules/app", `{"rights":["Send"]}`)
	a.call(405, "PATCH", path, "")
	a.call(404, "GET", "/api/v2/node", "")
}
