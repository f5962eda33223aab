package admin_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caudal/internal/certs"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/storage/vfs"
)

// An exchange is a request, and what its answer must be.
type exchange struct {
	status             int
	method, path, body string
	// schema is that of the answer in the OpenAPI document.
	schema, holds string
}

func (a api) play(below string, exchanges []exchange) {
	a.t.Helper()
	document := a.root().call(200, "GET", "/api/v1/openapi.json", "")
	for _, e := range exchanges {
		answer := a.call(e.status, e.method, below+e.path, e.body)
		if !strings.Contains(answer, e.holds) {
			a.t.Errorf("%s %s answered %s, which lacks %s", e.method, e.path, answer, e.holds)
		}
		if e.schema != "" {
			check(a.t, admin.Conforms(document, e.schema, answer))
		}
	}
}

func TestLifeOfANamespace(t *testing.T) {
	const shop = "/api/v1/namespaces/shop"
	a := start(t, false)
	operator := a.as(a.node.Info().OperatorConnectionString)
	operator.play("/api/v1", []exchange{
		{400, "POST", "/namespaces", `{"name":"shop","sku":"Basic"}`, "Failure", "Standard, Premium and Dedicated"},
		{400, "POST", "/namespaces", `{"name":"a/b"}`, "", ""},
		{400, "POST", "/namespaces", `{"name":"shop","maximum_units":5}`, "", "needs auto-inflate"},
		{200, "POST", "/namespaces", `{"name":"Shop","sku":"premium","tags":{"team":"a"}}`, "Namespace", `"sku":"Premium","capacity":1`},
		{409, "POST", "/namespaces", `{"name":"shop"}`, "", `"exists"`},
		{200, "GET", "/namespaces", "", "Namespaces", `"name":"shop"`},
		{200, "GET", "/cluster", "", "Status", ""},
	})
	operator.play("/subscriptions/s/resourcegroups/g/providers/microsoft.eventhub/Namespaces/shop", []exchange{
		{200, "POST", "/AuthorizationRules/" + cluster.RootRule + "/ListKeys", "", "", `"keyName":"` + cluster.RootRule},
		{404, "PATCH", "/AuthorizationRules", "", "", ""},
	})
	root := decode[admin.Rule](t, operator.call(200, "GET", shop+"/rules/"+cluster.RootRule, ""))
	owner := a.as(root.Primary.ConnectionString)
	owner.play(shop, []exchange{
		{403, "PATCH", "", `{"capacity":0}`, "", ""},
		{403, "PATCH", "", `{"hosts":["bank.example"]}`, "", ""},
		{400, "PATCH", "", `{"allowed_ips":["10.0.0.256"]}`, "", "10.0.0.256"},
		{200, "PATCH", "", `{"allowed_ips":["10.1.2.3/8","127.0.0.1","10.0.0.0/8"],"deny_by_default":true}`, "Namespace", `["10.0.0.0/8","127.0.0.1"]`},
		{200, "GET", "", "", "Namespace", `"tags":{"team":"a"}`},
		{200, "PUT", "/identity", "", "Identity", `"principal":"`},
		{204, "DELETE", "/identity", "", "", ""},

		{200, "POST", "/topics", `{"name":"orders","partition_count":2,"hub":true,"settings":{"retention.ms":"60000"}}`, "Topic", `"partition.key.hash":"azure"`},
		{409, "POST", "/topics", `{"name":"orders"}`, "", ""},
		// Neither half of a refused change is made.
		{400, "PATCH", "/topics/orders", `{"partition_count":1,"settings":{"retention.ms":"1"}}`, "", ""},
		{400, "PATCH", "/topics/orders", `{"partition_count":3,"settings":{"retention.ms":"soon"}}`, "", ""},
		{200, "GET", "/topics", "", "Topics", `"partition_count":2,"replication_factor":1,"retention_ms":60000`},
		{200, "PATCH", "/topics/orders", `{"partition_count":3,"settings":{"status":"Disabled"},"unset":["retention.ms"]}`, "Topic", `"partition_count":3,"replication_factor":1,"retention_ms":604800000`},
		{200, "GET", "/topics/orders/settings", "", "Settings", `{"name":"status","value":"Disabled","default":"Active","overridden":true`},

		{200, "PUT", "/topics/orders/consumer-groups/billing", `{"user_metadata":"ours"}`, "ConsumerGroup", `"ours"`},
		{200, "PUT", "/topics/orders/consumer-groups/BILLING", "", "ConsumerGroup", `"ours"`},
		{400, "PUT", "/topics/orders/consumer-groups/billing", `{"user_metadata":"` + strings.Repeat("x", 1025) + `"}`, "", "1024"},
		{400, "PUT", "/topics/orders/consumer-groups/$Default", `{"user_metadata":"x"}`, "", ""},
		{200, "GET", "/topics/orders/consumer-groups/billing", "", "ConsumerGroup", `"ours"`},

		{204, "PUT", "/topics/orders/revoked-publishers/till%207", "", "", ""},
		{200, "GET", "/topics/orders/revoked-publishers", "", "RevokedPublishers", `["till 7"]`},
		{204, "DELETE", "/topics/orders/revoked-publishers/till%207", "", "", ""},
		{200, "GET", "/topics/orders/revoked-publishers", "", "RevokedPublishers", `[]`},

		{200, "POST", "/role-assignments", `{"id":"11111111-1111-1111-1111-111111111111","assignee":"x509:app","role":"data sender"}`, "RoleAssignment", cluster.DataSender},
		{200, "GET", "/role-assignments?assignee=x509:app", "", "RoleAssignments", "11111111"},
		{200, "GET", "/role-assignments?assignee=app", "", "RoleAssignments", "[]"},
		{204, "DELETE", "/role-assignments/11111111-1111-1111-1111-111111111111", "", "", ""},
		{200, "GET", "/role-assignments", "", "RoleAssignments", "[]"},

		{204, "DELETE", "/topics/orders", "", "", ""},
		{404, "GET", "/topics/orders", "", "", ""},
		{200, "PATCH", "", `{"keys_off":true}`, "Namespace", `"keys_off":true`},
		{401, "GET", "", "", "", ""},
	})

	dir := t.TempDir()
	_, err := certs.Local(vfs.OS, dir, []string{"shop.example"})
	check(t, err)
	chain, err := os.ReadFile(filepath.Join(dir, "server.pem"))
	check(t, err)
	upload, err := json.Marshal(admin.Certificate{Chain: string(chain), Key: string(chain)})
	check(t, err)
	operator.play(shop, []exchange{
		{200, "PATCH", "", `{"keys_off":false,"hosts":["Shop.Example"],"sku":"None","capacity":0}`, "Namespace", `"hosts":["shop.example"],"sku":"","capacity":0`},
		{200, "GET", "/rules/" + cluster.RootRule, "", "Rule", "Endpoint=sb://shop.example:"},
		{400, "PUT", "/certificate", `{"chain":"x","key":"y"}`, "", ""},
		{204, "PUT", "/certificate", string(upload), "", ""},
		{200, "GET", "/certificate", "", "CertificateSummary", `"shop.example"`},
		{204, "DELETE", "/certificate", "", "", ""},
		{404, "GET", "/certificate", "", "", ""},
		{204, "DELETE", "", "", "", ""},
		{404, "GET", "", "", "", ""},
	})
	owner.call(401, "GET", shop, "")
}
