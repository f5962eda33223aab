package admin

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func encode(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEveryRouteIsDescribed(t *testing.T) {
	document, pathOf := describe(routes()), map[any]string{}
	for path, item := range document["paths"].(object) {
		for method, described := range item.(object) {
			operation, ok := described.(object)
			if !ok {
				continue // the path's parameters
			}
			if operation["summary"] == "" {
				t.Errorf("%s %s has no summary", method, path)
			}
			id := operation["operationId"]
			if pathOf[id] != "" {
				t.Errorf("%s %s and %s are both %s", method, path, pathOf[id], id)
			}
			pathOf[id] = path
		}
	}
	// Generated clients name their methods and types after these.
	for _, id := range strings.Fields(`getOpenAPI getNode getSession listTopics getTopic putReplication getCluster decommission rebalance
		recover renewOperatorKey listNamespaceRules getNamespaceRule putNamespaceRule deleteNamespaceRule renewNamespaceKey listTopicRules
		getTopicRule putTopicRule deleteTopicRule renewTopicKey listConsumerGroups putConsumerGroup deleteConsumerGroup`) {
		if pathOf[id] == "" {
			t.Errorf("the released operation %s is gone", id)
		}
	}
	schemas := document["components"].(object)["schemas"].(object)
	for field := range storedFields {
		schema, name, _ := strings.Cut(field, ".")
		if !strings.Contains(encode(t, schemas[schema]), `"`+name+`":{`) {
			t.Errorf("the document has no %s", field)
		}
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(encode(t, document), -1) {
		if schemas[ref[1]] == nil {
			t.Errorf("%s is not defined", ref[0])
		}
	}
}

func TestSchemasFollowTheEncoding(t *testing.T) {
	type Inner struct {
		Rights []string `json:"rights,omitempty" enum:"a,b" doc:"Some."`
	}
	type tree struct {
		Inner
		When     time.Time        `json:"when"`
		Range    netip.Prefix     `json:"range,omitzero"`
		Data     []byte           `json:"data,omitempty"`
		Raw      json.RawMessage  `json:"raw,omitempty"`
		Shares   map[string]*tree `json:"shares,omitempty"`
		Lag      *float64         `json:"lag"`
		Internal int              `json:"-"`
	}
	schemas := newSchemaSet()
	schemas.content(tree{})
	const want = `{"Tree":{"properties":{"data":{"contentEncoding":"base64","type":"string"},"lag":{"type":["number","null"]},"range":{"type":"string"},"raw":{},` +
		`"rights":{"description":"Some.","items":{"enum":["a","b"],"type":"string"},"type":"array"},` +
		`"shares":{"additionalProperties":{"$ref":"#/components/schemas/Tree"},"type":"object"},` +
		`"when":{"format":"date-time","type":"string"}},"required":["when","lag"],"type":"object"}}`
	if got := encode(t, schemas.named); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// Routes lists each route's method and path for the tests outside the package.
func Routes() (all [][2]string) {
	for path, byMethod := range routes() {
		for method := range byMethod {
			all = append(all, [2]string{method, path})
		}
	}
	return all
}

// IsOperators reports whether a route takes the operator's key alone.
func IsOperators(method, path string) bool { return routes()[path][method].operator }

// Conforms reports how an answer departs from a schema of the document.
func Conforms(document, schema, answer string) error {
	compiler := jsonschema.NewCompiler()
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err == nil {
		err = compiler.AddResource("openapi.json", parsed)
	}
	if err != nil {
		return err
	}
	compiled, err := compiler.Compile("openapi.json#/components/schemas/" + schema)
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(answer))
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}
