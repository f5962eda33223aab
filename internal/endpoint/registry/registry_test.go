package registry_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/node/nodetest"
)

func TestOneNode(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, 1).Nodes[0]
	for name, test := range map[string]func(client){
		"versions": keepsVersions, "levels": appliesEachLevel, "deletes": deletesInTwoSteps, "references": guardsReferences,
		"modes": obeysModes, "bad-requests": refusesBadRequests, "groups": servesGroups, "rights": checksRights, "standard": appliesTheSKU,
		"framed": checksFramedEvents, "bare-json": checksBareJSON, "content-types": checksContentTypes, "unknown-ids": pacesUnknownIDs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			namespace := cluster.Namespace{Name: "of-" + name}
			if name == "standard" {
				namespace.SKU = cluster.Standard
			}
			test(newClient(t, n, namespace))
		})
	}
}

func keepsVersions(c client) {
	c.want(200, "GET /registry/subjects", "", "[]")
	first := record("a:int")
	c.register("s", proposal(first), 1)
	c.register("s", proposal("\uFEFF"+strings.ReplaceAll(first, ",", ",\r\n")), 1)
	c.register("a%2Fb", proposal(first), 1)
	c.register("s", proposal(record("a:long")), 2)
	c.want(200, "GET /registry/subjects", "", `["a/b","s"]`)
	c.want(200, "GET /registry/subjects?subjectPrefix=s", "", `["s"]`)
	c.want(200, "GET /registry/subjects/s/versions?offset=1&limit=5", "", "[2]")
	c.want(200, "GET /registry/subjects/s/versions/latest", "", `"subject":"s","version":2,"id":2`)
	c.want(200, "GET /registry/subjects/s/versions/1/schema", "", first)
	c.want(200, "GET /registry/schemas/ids/1/schema", "", first)
	c.want(200, "GET /registry/schemas/ids/1/versions", "", `[{"subject":"a/b","version":1},{"subject":"s","version":1}]`)
	c.want(200, "GET /registry/schemas?latestOnly=true&subjectPrefix=s", "", `[{"subject":"s","version":2`)
	c.want(200, "POST /registry/subjects/s", proposal(first), `"version":1,"id":1`)
	c.refused(40403, "POST /registry/subjects/s", proposal(`"int"`))
	c.refused(40401, "POST /registry/subjects/other", proposal(first))
	c.refused(40402, "GET /registry/subjects/s/versions/3", "")
	c.refused(42202, "GET /registry/subjects/s/versions/0", "")
	c.refused(40403, "GET /registry/schemas/ids/3", "")

	const loose = `{ "type": "string", "title": "t" }`
	c.want(200, "POST /registry/subjects/j/versions?normalize=True", proposal(loose, `"schemaType":"JSON"`))
	c.want(200, "GET /registry/subjects/j/versions/1/schema", "", `{"title":"t","type":"string"}`)
	c.want(200, "PUT /registry/config", `{"normalize":true}`)
	c.register("p", proposal("syntax='proto3';\r// note\rmessage A{int32 a=1;}", `"schemaType":"PROTOBUF"`), 4)
	c.want(200, "GET /registry/schemas/ids/4/schema", "", "syntax = \"proto3\";\nmessage A {\n  int32 a = 1;\n}")
	_, serialized, _ := c.do("GET /registry/schemas/ids/4/schema?format=serialized", "")
	c.register("p", proposal(serialized, `"schemaType":"PROTOBUF"`), 4)
	c.want(200, "GET /api/v1/namespaces/"+c.namespace+"/audit", "", "schema registered", "schema settings changed")
}

func appliesEachLevel(c client) {
	// The second version, whose fields have defaults, agrees with anything. The first does not.
	candidates := []string{record("a:int", "b:int"), record("b:int?"), record("a:int", "c:int"), record("a:string")}
	for level, verdicts := range map[string]string{
		"NONE": "yyyy", "BACKWARD": "yynn", "FORWARD": "yyyn", "FULL": "yynn",
		"BACKWARD_TRANSITIVE": "nynn", "FORWARD_TRANSITIVE": "ynyn", "FULL_TRANSITIVE": "nnnn",
	} {
		c.want(200, "PUT /registry/config/"+level, `{"compatibility":"`+strings.ToLower(level)+`"}`, level)
		c.want(200, "POST /registry/subjects/"+level+"/versions", proposal(record("a:int")))
		c.want(200, "POST /registry/subjects/"+level+"/versions", proposal(record("a:int?", "b:int?")))
		for i, text := range candidates {
			c.want(200, "POST /registry/compatibility/subjects/"+level+"/versions", proposal(text), fmt.Sprint(`"is_compatible":`, verdicts[i] == 'y'))
		}
	}
	c.refused(40901, "POST /registry/subjects/BACKWARD_TRANSITIVE/versions", proposal(candidates[0]), "version 1", `field \"b\"`)
	c.want(200, "POST /registry/compatibility/subjects/BACKWARD/versions/1?verbose=true", proposal(candidates[0]), `false,"messages":["`, `field \"b\"`)
	c.refused(40901, "POST /registry/subjects/FULL/versions", proposal("{}", `"schemaType":"JSON"`), "the reader is JSON")
	c.want(200, "DELETE /registry/config/FULL", "", `"compatibilityLevel":"FULL"`)
	c.refused(40408, "GET /registry/config/FULL", "")
	c.want(200, "GET /registry/config/FULL?defaultToGlobal=true", "", `"BACKWARD"`)
	c.refused(42203, "PUT /registry/config", `{"compatibility":"sideways"}`)
}

func deletesInTwoSteps(c client) {
	c.register("s", proposal(record("a:int")), 1)
	c.register("s", proposal(record("a:long")), 2)
	c.register("other", proposal(record("a:int")), 1)
	c.refused(40407, "DELETE /registry/subjects/s/versions/2?permanent=true", "")
	c.want(200, "DELETE /registry/subjects/s/versions/latest", "", "2")
	c.refused(40406, "DELETE /registry/subjects/s/versions/2", "")
	c.want(200, "GET /registry/subjects/s/versions", "", "[1]")
	c.want(200, "GET /registry/subjects/s/versions/2?deleted=true", "", `"deleted":true`)
	c.want(200, "GET /registry/schemas/ids/2", "")
	c.want(200, "POST /registry/subjects/s/versions", proposal(record("a:long")), `"version":3,"id":2`)
	c.refused(40405, "DELETE /registry/subjects/s?permanent=true", "")
	c.want(200, "DELETE /registry/subjects/s", "", "[1,3]")
	c.refused(40404, "DELETE /registry/subjects/s", "")
	c.want(200, "GET /registry/subjects?deletedOnly=true", "", `["s"]`)
	c.want(200, "DELETE /registry/subjects/s?permanent=true", "", "[1,2,3]")
	c.refused(40403, "GET /registry/schemas/ids/2", "")
	c.want(200, "GET /registry/schemas/ids/1/subjects?deleted=true", "", `["other"]`)

	// Not even an empty registry, or an import, gives an id to another schema.
	c.want(200, "DELETE /registry/subjects/other", "")
	c.want(200, "DELETE /registry/subjects/other?permanent=true", "")
	c.want(200, "PUT /registry/mode/old", `{"mode":"IMPORT"}`)
	c.refused(42205, "POST /registry/subjects/old/versions", proposal(`"int"`, `"id":2`), "given to another schema")
	c.register("old", proposal(record("a:long"), `"id":2`), 2)
	c.register("s", proposal(record("a:int")), 3)
}

func guardsReferences(c client) {
	refer := func(name, subject string) string {
		return fmt.Sprintf(`"references":[{"name":%q,"subject":%q,"version":-1}]`, name, subject)
	}
	c.refused(42201, "POST /registry/subjects/s/versions", proposal(record("m:M"), refer("M", "m")), "no such subject")
	c.register("m", proposal(`{"type":"fixed","name":"M","size":1}`), 1)
	c.register("s", proposal(record("m:M"), refer("M", "m")), 2)
	c.register("outer", proposal(`["R","M"]`, refer("R", "s")), 3)
	c.refused(42201, "POST /registry/subjects/j/versions", proposal("{}", `"schemaType":"JSON"`, refer("M", "m")), "is AVRO")
	c.want(200, "GET /registry/schemas/ids/2", "", `"references":[{"name":"M","subject":"m","version":1}]`)
	c.want(200, "GET /registry/subjects/m/versions/1/referencedby", "", "[2]")
	c.refused(42206, "DELETE /registry/subjects/s", "", `\"outer\"`)
	c.want(200, "DELETE /registry/subjects/outer", "")
	c.want(200, "DELETE /registry/subjects/s", "")
	c.refused(42206, "DELETE /registry/subjects/s?permanent=true", "")

	// A chain of references ends somewhere.
	c.register("link0", proposal("{}", `"schemaType":"JSON"`), 4)
	for i := range 101 {
		body := proposal(fmt.Sprintf(`{"title":"%d"}`, i), `"schemaType":"JSON"`, refer(fmt.Sprint(i), fmt.Sprint("link", i)))
		if i < 100 {
			c.register(fmt.Sprint("link", i+1), body, 5+i)
		} else {
			c.refused(42201, "POST /registry/subjects/last/versions", body, "more than 100 references")
		}
	}
}

func obeysModes(c client) {
	c.register("s", proposal(`"int"`), 1)
	c.refused(42205, "POST /registry/subjects/s/versions", proposal(`"long"`, `"id":9`))
	c.refused(42205, "PUT /registry/mode", `{"mode":"IMPORT"}`, "force")
	c.want(200, "PUT /registry/mode?force=true", `{"mode":"IMPORT"}`)
	c.refused(42205, "POST /registry/subjects/s/versions", proposal(`"long"`))
	c.register("s", proposal(`"string"`, `"id":50`, `"version":7`), 50)
	c.register("s", proposal(`"string"`, `"id":50`, `"version":7`), 50)
	c.register("s", proposal(`"boolean"`, `"id":20`, `"version":3`), 20)
	c.refused(42205, "POST /registry/subjects/s/versions", proposal(`"long"`, `"id":21`, `"version":3`), "taken")
	c.want(200, "GET /registry/subjects/s/versions", "", "[1,3,7]")

	c.want(200, "PUT /registry/mode", `{"mode":"READONLY"}`)
	c.register("s", proposal(`"string"`), 50)
	c.refused(42205, "POST /registry/subjects/s/versions", proposal(`"bytes"`))
	c.refused(42205, "DELETE /registry/subjects/s", "")
	c.refused(42205, "PUT /registry/config", `{"compatibility":"NONE"}`)
	c.refused(40409, "GET /registry/mode/s", "")
	c.want(200, "PUT /registry/mode/s", `{"mode":"READWRITE"}`)
	c.want(200, "POST /registry/subjects/s/versions", proposal(`"bytes"`), `"version":8,"id":51`)
	c.want(200, "PUT /registry/mode", `{"mode":"READONLY_OVERRIDE"}`)
	c.refused(42205, "DELETE /registry/subjects/s", "")
	c.refused(42204, "PUT /registry/mode", `{"mode":"other"}`)
}

func refusesBadRequests(c client) {
	const path = "POST /registry/subjects/s/versions"
	c.want(400, path, "{", "not JSON")
	c.want(400, path, `{"schema":{"type":"int"}}`)
	c.want(400, path, proposal(`"int"`, `"ruleSet":{"domainRules":[{}]}`), "ruleSet")
	c.want(400, "PUT /registry/config", `{"alias":"other"}`, "alias")
	c.want(413, path, proposal(strings.Repeat(" ", 2<<20+300<<10)))
	c.refused(42201, path, "{}", "empty")
	c.refused(42201, path, proposal("a", `"schemaType":"XML"`))
	c.refused(42201, path, proposal("a", `"schemaType":"CUSTOM"`))
	c.refused(42208, "POST /registry/subjects/a%0Ab/versions", proposal(`"int"`))
	c.refused(42208, "POST /registry/subjects/:.context:s/versions", proposal(`"int"`))
	c.register("s", proposal(`"int"`, `"metadata":null`, `"id":-1`, `"references":[]`), 1)
}

const avroType = "application/json; serialization=Avro"

func (c client) group(status int, name, settings string) {
	c.t.Helper()
	c.want(status, "PUT /api/v1/namespaces/"+c.namespace+"/schema-groups/"+name, settings)
}

func servesGroups(c client) {
	const path = "/$schemaGroups/SHOP/schemas/shop.Order"
	azure := c.sending(avroType)
	azure.want(404, "PUT "+path, record(), "ItemNotFound")
	c.group(200, "Shop", `{"compatibility":"Backward"}`)
	c.group(200, "notes", `{"type":"custom"}`)
	c.want(200, "GET /$schemaGroups?api-version=2022-10", "", `"Value":["notes","Shop"]`, `"schemaGroups":[`)
	c.want(400, "GET /$schemaGroups?api-version=1999", "", "InvalidRequest")

	id := azure.want(204, "PUT "+path, record("a:int")).Get("Schema-Id")
	azure.want(409, "PUT "+path, record("b:int"), `field \"b\"`)
	azure.want(204, "PUT "+path, record("a:long"))
	azure.want(400, "PUT "+path, "", "InvalidRequest")
	c.sending("application/json; serialization=Json").want(415, "PUT "+path, "{}", "InvalidSchemaType")
	c.want(415, "PUT "+path, record())
	found := azure.want(204, "POST "+path+":get-id", record("a:int"))
	read := c.want(200, "GET /$schemaGroups/$schemas/"+id, "", record("a:int"))
	if got := fmt.Sprint(found["Schema-Id"], read["Schema-Group-Name"], read["Schema-Name"], read["Schema-Version"], read["Content-Type"]); len(id) != 32 ||
		got != "["+id+"] [Shop] [shop.Order] [1] ["+avroType+"]" {
		c.t.Errorf("the headers are %s", got)
	}
	c.want(200, "GET "+path+"/versions", "", `{"Value":[1,2]}`)
	c.want(200, "GET "+path+"/versions/2", "", "long")
	c.want(400, "GET /$schemaGroups/$schemas/short", "")
	c.sending("text/plain").want(204, "PUT /$schemaGroups/notes/schemas/n", "<any text>")

	// Both APIs have one store.
	c.register("Shop:shop.Order", proposal(record("a:double")), 4)
	c.want(200, "GET "+path+"/versions/3", "", "double")
	c.group(400, "shop", `{"type":"json"}`)
	c.register("taken:a", proposal(`"int"`), 5)
	c.group(409, "taken", "{}")
	c.want(204, "DELETE /api/v1/namespaces/"+c.namespace+"/schema-groups/shop", "")
	c.want(404, "GET /$schemaGroups/$schemas/"+id, "")
	c.want(200, "GET /registry/subjects?deleted=true", "", `["notes:n","taken:a"]`)
}

func checksRights(c client) {
	with := func(name string, rights cluster.Right) client {
		return c.as(must(c.node.Cluster().PutRule(c.t.Context(), cluster.RuleKey{Namespace: c.namespace, Name: name}, rights)))
	}
	reader, writer := with("reader", cluster.Listen), with("writer", cluster.Send)
	reader.want(403, "POST /registry/subjects/s/versions", proposal(`"int"`))
	writer.register("s", proposal(`"int"`), 1)
	reader.register("s", proposal(`"int"`), 1)
	writer.want(403, "DELETE /registry/subjects/s", "")
	writer.want(403, "PUT /registry/config", `{"compatibility":"NONE"}`)
	c.want(200, "PUT /registry/mode/old", `{"mode":"IMPORT"}`)
	writer.want(403, "POST /registry/subjects/old/versions", proposal(`"long"`, `"id":9`))
	reader.key.Key = "wrong"
	reader.want(401, "GET /registry/schemas/ids/1", "")
}

func appliesTheSKU(c client) {
	c.group(200, "one", "{}")
	c.group(409, "two", "{}")
	for i := range 26 {
		c.sending(avroType).want(map[bool]int{true: 204, false: 403}[i < 25], "PUT /$schemaGroups/one/schemas/s", record(fmt.Sprintf("f%d:int", i)))
	}
}

func pacesUnknownIDs(c client) {
	start := time.Now()
	for id := range 120 {
		c.refused(40403, fmt.Sprint("GET /registry/schemas/ids/", id+1), "")
	}
	if took := time.Since(start); took < 700*time.Millisecond {
		c.t.Errorf("120 reads of the ledger took %s, where the limit is 50 and then 100 a second", took)
	}
}
