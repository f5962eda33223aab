package access

import (
	_ "embed"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"caudal/internal/access"
	"caudal/internal/cluster"
	endpoint "caudal/internal/endpoint/amqp"
	"caudal/internal/endpoint/send"
	"caudal/test/issuer"
)

// Kafka's requests are in the tests of endpoint/kafka.

//go:embed testdata/routes.txt
var routeTable string

// classes list who may. The clerk owns another topic than the rows name.
// The operator may also do all whose path names a namespace.
var classes = map[string]string{
	"logged in":         "Send Listen Manage sender receiver owner reader contributor clerk",
	"see the namespace": "Send Listen Manage sender receiver owner clerk",
	"use groups":        "Listen Manage receiver owner clerk",
	"own something":     "Manage owner clerk",
	"describe":          "Send Listen Manage sender receiver owner",
	"send":              "Send Manage sender owner",
	"listen":            "Listen Manage receiver owner",
	"manage":            "Manage owner",
	"read schemas":      "Send Listen Manage owner reader contributor clerk",
	"write schemas":     "Send Manage owner contributor",
	"manage schemas":    "Manage owner contributor",
}

const armNamespace = "/subscriptions/{subscription}/resourceGroups/{resourceGroup}/providers/Microsoft.EventHub/namespaces/{namespace}"

var (
	abbreviations = strings.NewReplacer("NS", "/api/v1/namespaces/{namespace}", "TOPIC", "/api/v1/namespaces/{namespace}/topics/{topic}",
		"ARM", armNamespace, "HUB", armNamespace+"/eventhubs/{topic}", "CONSUMER", "/bridge/consumers/{group}/instances/{name}")
	parameters = strings.NewReplacer("$schemas/{id}", "$schemas/"+strings.Repeat("1", 32),
		"{namespace}", "default", "{topic}", "orders", "{hub}", "orders", "{partition}", "0", "{group}", "billing",
		"{id}", "1", "{version}", "1", "{node}", "1", "{$}", "", "{file...}", "")
	otherParameter = regexp.MustCompile(`\{\w+\}`)
	// What a DELETE names is not there, so that every credential meets the same state.
	deleted = regexp.MustCompile(`\{(namespace|topic|group|rule)\}$`)
)

// credentials are every kind, for the default namespace.
func (s *site) credentials() map[string]client {
	const here = cluster.DefaultNamespace
	root, neighbour := s.key(here, "localhost", access.Manage), s.key("bank", "localhost", access.Manage)
	s.assign("bank", cluster.RoleAssignment{Assignee: "banker", Role: cluster.DataOwner})
	all := map[string]client{
		"none":           {},
		"wrong key":      {Credential: sas(access.ConnectionString{Host: "localhost", KeyName: root.KeyName, Key: "wrong"})},
		"wrong issuer":   {Credential: bearer(s.partner.Token("owner"))},
		"wrong audience": {Credential: bearer(s.corp.Token("owner", issuer.Claims{"aud": "vault"}))},
		"expired key":    {Credential: bearer(root.Token(time.Now().Add(-time.Minute)))},
		"expired token":  {Credential: bearer(s.corp.Token("owner", issuer.Claims{"exp": 1}))},
		"another's key":  {Credential: sas(neighbour), host: "default.localhost"},
		"another's role": {Credential: bearer(s.corp.Token("banker"))},
		"neighbour":      {Credential: sas(neighbour)},

		"operator": s.operator(), "operator's token": {Credential: bearer(s.corp.Token("boss"))},
		"Send": {Credential: sas(s.key(here, "localhost", access.Send))}, "Listen": {Credential: sas(s.key(here, "localhost", access.Listen))},
		"Manage": {Credential: plain(root)},
	}
	for subject, role := range map[string]string{
		"owner": cluster.DataOwner, "sender": cluster.DataSender, "receiver": cluster.DataReceiver,
		"reader": cluster.SchemaReader, "contributor": cluster.SchemaContributor,
	} {
		s.assign(here, cluster.RoleAssignment{Assignee: subject, Role: role})
		all[subject] = client{Credential: bearer(s.corp.Token(subject))}
	}
	must(s.Cluster().CreateTopic(s.ctx, cluster.NewTopic{Namespace: here, Name: "payroll", Partitions: 1}, false))
	s.assign(here, cluster.RoleAssignment{Assignee: "clerk", Role: cluster.DataOwner, Topic: "payroll"})
	all["clerk"] = client{Credential: bearer(s.corp.Token("clerk"))}
	return all
}

func isIn(class, who string) bool {
	base, _, _ := strings.Cut(class, ",")
	return class == "anyone" || slices.Contains(strings.Fields(classes[base]), who) ||
		strings.HasSuffix(class, "the operator") && strings.HasPrefix(who, "operator")
}

type row struct{ class, method, pattern, body string }

func routeRows() (rows []row) {
	var class string
	for line := range strings.Lines(routeTable) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			class = strings.Trim(line, "[]")
		default:
			fields := strings.SplitN(line+" ", " ", 3)
			for method := range strings.SplitSeq(fields[0], ",") {
				rows = append(rows, row{class, method, abbreviations.Replace(fields[1]), strings.TrimSpace(fields[2])})
			}
		}
	}
	return rows
}

// request gives the row's path and its body, with the type that its API wants.
func (r row) request() (path, contentType, body string) {
	path, contentType = r.pattern, "application/json"
	if r.method == http.MethodDelete {
		path = deleted.ReplaceAllString(path, "missing")
	} else if r.method != http.MethodGet {
		body = r.body
	}
	switch path = otherParameter.ReplaceAllString(parameters.Replace(path), "spare"); {
	case strings.HasPrefix(path, "/bridge/topics/"):
		contentType = "application/vnd.kafka.json.v2+json"
	case strings.HasPrefix(path, "/bridge/"):
		contentType = "application/vnd.kafka.v2+json"
	case strings.HasPrefix(path, "/$schemaGroups"):
		if contentType += "; serialization=Avro"; r.method == http.MethodPost {
			path += ":get-id"
		}
	}
	return path, contentType, body
}

// served lists the patterns of the admin API's document, the services, Event Hubs and the probes.
func (s *site) served(root client) []string {
	var document struct{ Paths map[string]map[string]any }
	s.check(json.Unmarshal([]byte(strings.TrimPrefix(s.ask(root, "GET /api/v1/openapi.json"), "200 ")), &document))
	patterns := slices.Concat(slices.Collect(maps.Keys(s.Routes())), send.Patterns, []string{"GET /health", "GET /ready"})
	for path, operations := range document.Paths {
		for method := range operations {
			if method != "parameters" && path != "/health" && path != "/ready" {
				patterns = append(patterns, strings.ToUpper(method)+" /api/v1"+strings.TrimPrefix(path, "/api/v1"))
			}
		}
	}
	return patterns
}

func TestEveryRouteAgainstEveryCredential(t *testing.T) {
	s := start(t)
	credentials, rows := s.credentials(), routeRows()
	served := s.served(credentials["Manage"])
	for _, pattern := range served {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.method+" "+r.pattern == pattern }) {
			t.Errorf("%s has no row in testdata/routes.txt", pattern)
		}
	}
	s.expect("making a group", s.ask(credentials["Manage"], `POST /api/v1/namespaces/default/groups/billing/reset {"topic":"orders","to":"earliest"}`), "200")
	s.expect("making a schema group", s.ask(credentials["Manage"], `PUT /api/v1/namespaces/default/schema-groups/billing {"type":"avro"}`), "200")

	connections := s.web(client{})
	for _, r := range rows {
		if !slices.Contains(served, r.method+" "+r.pattern) {
			t.Errorf("%s %s is not served", r.method, r.pattern)
			continue
		}
		path, contentType, body := r.request()
		namesNamespace := strings.Contains(r.pattern, "{namespace}")
		// The refusals come first, while the request still has something to do.
		for _, want := range []bool{false, true} {
			for who, c := range credentials {
				atHome := who == "neighbour" && !namesNamespace && r.class != "the operator"
				if atHome || want != (isIn(r.class, who) || namesNamespace && strings.HasPrefix(who, "operator")) {
					continue
				}
				status, answer := s.call(connections, c, r.method, path, contentType, body)
				allowed := status != http.StatusUnauthorized && status != http.StatusForbidden
				if strings.HasSuffix(r.class, "filtered") {
					allowed = strings.Contains(answer, "orders") || strings.Contains(answer, "billing")
				}
				if allowed != want || status >= 500 {
					t.Errorf("%s %s for %s: %d %.150s; want it allowed: %v", r.method, path, who, status, strings.TrimSpace(answer), want)
				}
			}
		}
	}
}

func TestEveryAMQPOperationAgainstEveryCredential(t *testing.T) {
	s := start(t)
	event := amqp.NewMessage(nil)
	errorOf := func(_ any, err error) error { return err }
	type operation struct {
		class, what string
		do          func(*hubs) error
	}
	operations := []operation{
		{"send", "HUB", func(h *hubs) error { return h.send("orders", event) }},
		{"send", "HUB/Partitions/N", func(h *hubs) error { return h.send("orders/Partitions/0", event) }},
		{"send", "HUB/Publishers/NAME", func(h *hubs) error { return h.send("orders/Publishers/till", event) }},
		{"send", "an idempotent sender", func(h *hubs) error {
			return errorOf(h.NewSender(s.ctx, "orders/Partitions/0", &amqp.SenderOptions{DesiredCapabilities: []string{"com.microsoft:idempotent-producer"}}))
		}},
		{"listen", "HUB/ConsumerGroups/GROUP/Partitions/N", func(h *hubs) error {
			return errorOf(h.NewReceiver(s.ctx, "orders/ConsumerGroups/$Default/Partitions/0", nil))
		}},
		{"describe", "READ com.microsoft:eventhub", func(h *hubs) error { return errorOf(h.read("com.microsoft:eventhub")) }},
		{"describe", "READ com.microsoft:partition", func(h *hubs) error { return errorOf(h.read("com.microsoft:partition")) }},
	}
	for _, served := range endpoint.Operations() {
		if !slices.ContainsFunc(operations, func(o operation) bool { return o.what == served }) {
			t.Errorf("%s has no row", served)
		}
	}
	credentials := s.credentials()
	delete(credentials, "neighbour") // No address names a namespace.
	for who, c := range credentials {
		for _, overWebSocket := range []bool{false, true} {
			// A connection whose token was refused stays open.
			h, err := s.amqp(c, overWebSocket)
			if h == nil || (err == nil) != (isIn("logged in", who) || who == "none") {
				t.Fatalf("the login of %s: %v", who, err)
			}
			for _, o := range operations {
				want := "amqp:unauthorized-access"
				if isIn(o.class, who) {
					want = "<nil>"
				}
				s.expect(o.what+" for "+who, o.do(h), want)
			}
		}
	}
}
