package console_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/access"
	"caudal/internal/endpoint/admin"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

const namespace = "/api/v1/namespaces/default"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// client calls a development node.
type client struct {
	*testing.T
	node  *nodetest.Node
	token string
}

func TestConsole(t *testing.T) {
	c := nodetest.Start(t, 2)
	for name, test := range map[string]func(client){
		"files": testFiles, "paging": testPaging, "places": testPlaces, "bounds": testBounds, "tail": testTail,
		"send": testSend, "refusals": testRefusals, "groups": testGroups, "rights": testRights,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(client{T: t, node: c.Nodes[0]})
		})
	}
}

func (c client) exchange(method, path, body string, header http.Header) (status int, _ http.Header, answer string) {
	c.Helper()
	req, err := http.NewRequestWithContext(c.Context(), method, "http://"+c.node.Info().Listeners[node.HTTP]+path, strings.NewReader(body))
	check(c.T, err)
	maps.Copy(req.Header, header)
	resp, err := http.DefaultTransport.RoundTrip(req)
	check(c.T, err)
	data, err := io.ReadAll(resp.Body)
	check(c.T, err)
	check(c.T, resp.Body.Close())
	return resp.StatusCode, resp.Header, string(data)
}

// call checks the status of an answer below the namespace's path.
func (c client) call(want int, method, path, body string) string {
	c.Helper()
	status, _, answer := c.exchange(method, namespace+path, body, http.Header{"Authorization": {c.token}})
	if status != want {
		c.Fatalf("%s %s %.200s answered %d %.300s; want %d", method, path, body, status, answer, want)
	}
	return answer
}

func ask[Answer any](c client, method, path string, body any) (answer Answer) {
	c.Helper()
	text, err := json.Marshal(body)
	check(c.T, err)
	check(c.T, json.Unmarshal([]byte(c.call(http.StatusOK, method, path, string(bytes.TrimPrefix(text, []byte("null"))))), &answer))
	return answer
}

func (c client) search(topic string, search admin.EventSearch) admin.EventPage {
	c.Helper()
	return ask[admin.EventPage](c, http.MethodPost, "/topics/"+topic+"/events/search", search)
}

func (c client) as(connectionString string) client {
	credential, err := access.ParseConnectionString(connectionString)
	check(c.T, err)
	c.token = credential.Token(time.Now().Add(time.Hour))
	return c
}

func (c client) kafka(options ...kgo.Opt) *kgo.Client {
	k, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.node.KafkaAddr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	check(c.T, err)
	c.Cleanup(k.Close)
	return k
}

// create makes a topic with one copy, so that some partitions are on the other node alone.
func (c client) create(topic string, partitions int32) {
	_, err := kadm.NewClient(c.kafka()).CreateTopic(c.Context(), partitions, 1, map[string]*string{"retention.ms": new("-1")}, topic)
	check(c.T, err)
}

func testFiles(c client) {
	for _, path := range []string{"/", "/console"} {
		if status, header, _ := c.exchange(http.MethodGet, path, "", nil); status != http.StatusFound || header.Get("Location") != "/console/" {
			c.Errorf("%s answered %d %v", path, status, header)
		}
	}
	for file, kind := range map[string]string{"": "text/html", "main.js": "text/javascript", "styles/base.css": "text/css", "icon.svg": "image/svg+xml"} {
		status, header, _ := c.exchange(http.MethodGet, "/console/"+file, "", nil)
		if status != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), kind) || !strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'") {
			c.Errorf("%q answered %d %v", file, status, header)
		}
		if status, _, _ := c.exchange(http.MethodGet, "/console/"+file, "", http.Header{"If-None-Match": header["Etag"]}); status != http.StatusNotModified {
			c.Errorf("%q was sent again, with %d", file, status)
		}
	}
	for _, file := range []string{"lib", "lib/", "absent.js", "..%2Fconsole.go"} {
		if status, _, _ := c.exchange(http.MethodGet, "/console/"+file, "", nil); status != http.StatusNotFound {
			c.Errorf("%q answered %d", file, status)
		}
	}
}

func testRights(c client) {
	c.create("guarded", 1)
	root := c.as(c.node.Info().ConnectionString)
	holder := func(right string) client {
		return c.as(ask[admin.Rule](root, http.MethodPut, "/rules/"+right, map[string]any{"rights": []string{right}}).Primary.ConnectionString)
	}
	sender, listener := holder("Send"), holder("Listen")
	// The topic is empty, so that no read would reach the broker's own check.
	sender.call(http.StatusForbidden, http.MethodPost, "/topics/guarded/events/search", `{}`)
	sender.call(http.StatusForbidden, http.MethodPost, "/groups/guards/reset", `{"topic": "guarded", "to": "latest", "dry_run": true}`)
	sender.call(http.StatusOK, http.MethodPost, "/topics/guarded/events", `{}`)
	listener.call(http.StatusForbidden, http.MethodPost, "/topics/guarded/events", `{}`)
	listener.call(http.StatusOK, http.MethodPost, "/groups/guards/reset", `{"topic": "guarded", "to": "latest"}`)
	listener.call(http.StatusForbidden, http.MethodDelete, "/groups/guards", "")
	sender.call(http.StatusForbidden, http.MethodGet, "/groups/guards", "")

	told := ask[admin.Permissions](listener, http.MethodGet, "/permissions?topic=guarded", nil)
	if !strings.Contains(told.Denied["send"], "Send right") || told.Denied["read"] != "" || told.Denied["delete_group"] != "" || !strings.HasSuffix(told.Subject, ":Listen") {
		c.Errorf("a listener was told %+v", told)
	}
	if told := ask[admin.Permissions](root, http.MethodGet, "/permissions?topic=guarded&group=guards", nil); len(told.Denied) > 0 {
		c.Errorf("the root key was told %+v", told)
	}
	if answer := sender.call(http.StatusOK, http.MethodGet, "/connection", ""); strings.Contains(answer, "SharedAccess") || !strings.Contains(answer, "Endpoint=sb://") {
		c.Errorf("the connection is %s", answer)
	}
}
