package connect_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"caudal/internal/service/connect"
)

// The cases mostly wait, so they run side by side whatever the number of processors.
func TestConnectors(t *testing.T) {
	var running sync.WaitGroup
	for name, run := range map[string]func(*testing.T){"one node": onOneNode, "kill": movesAKilledNodesSourceExactlyOnce, "cut": fencesANodeThatIsCutOff} {
		running.Go(func() { t.Run(name, run) })
	}
	running.Wait()
}

func onOneNode(t *testing.T) {
	nodes := start(t, 1)
	cases := map[string]func(client){
		"routes": servesConnectsRoutes, "settings": refusesBadSettings, "limits": keepsToItsLimits,
		"secrets": func(c client) { hidesSecrets(c, nodes) }, "creator": actsAsItsCreator, "changer": actsAsItsChanger, "identity": actsAsTheNamespace,
		"files": needsACredentialForFiles, "tenants": keepsNamespacesApart, "ids": keepsItsTransactionalID, "destinations": keepsSecretsWithTheirDestination,
		"grown": boundsABatchByItsDecodedSize, "slow": stopsAmidSlowRecords, "pair": waitsOnAPairsPassiveSide,
		"committed": readsCommittedEvents, "stops": stopsAtABadRecord, "letters": writesDeadLetters, "retries": retriesAndGivesUp, "gap": stopsAtAGap,
		"batches": gathersBatches, "positions": resumesFromItsPosition, "refused": buriesWhatATopicRefuses, "converters": converts, "avro": registersAvro,
	}
	var running sync.WaitGroup
	for name, run := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(newClient(t, nodes.Nodes[0], "of-"+name)) }) })
	}
	running.Wait()
}

func servesConnectsRoutes(c client) {
	c.topic("orders", 2)
	const (
		config = `{"connector.class":"Drain","name":"a b","tasks.max":"2","topics":"orders"}`
		info   = `{"name":"a b","config":` + config + `,"tasks":[{"connector":"a b","task":0},{"connector":"a b","task":1}],"type":"sink"}`
		create = `{"name":" a b ","config":{"connector.class":"Drain","topics":"orders","tasks.max":2,"mode":null}}`
		offset = `{"partition":{"kafka_topic":"orders","kafka_partition":1},"offset":{"kafka_offset":7}}`
	)
	worker := `"worker_id":"` + c.node.Info().Listeners["http"] + `"`
	for _, row := range []struct {
		status              int
		request, body, want string
	}{
		{200, "GET /connect", "", `"kafka_cluster_id":"`},
		{200, "GET /connect/", "", `"version":"`},
		{200, "GET ", "", `[]`},
		{200, "GET /connect/connectors?expand=status", "", `{}`},
		{404, "GET a%20b", "", `{"error_code":404,"message":"Connector a b not found"}`},
		{404, "PATCH a%20b/config", `{}`, `not found`},
		{404, "PUT a%20b/pause", "", `not found`},
		{201, "POST /connect/connectors/", "\uFEFF" + create, info},
		{409, "POST ", create, `{"error_code":409,"message":"Connector a b already exists"}`},
		{200, "GET ", "", `["a b"]`},
		{200, "GET /connect/connectors/a%20b/", "", info},
		{200, "GET a%20b/config", "", config},
		{200, "GET a%20b/tasks", "", `[{"id":{"connector":"a b","task":0},"config":` + config + `},{"id":{"connector":"a b","task":1},`},
		{0, "a%20b/status", "", `{"name":"a b","connector":{"state":"RUNNING",` + worker + `},"tasks":[{"id":0,"state":"RUNNING",` + worker + `},{"id":1,"state":"RUNNING",` + worker + `}],"type":"sink"}`},
		{200, "GET a%20b/tasks/1/status", "", `{"id":1,"state":"RUNNING",` + worker + `}`},
		{404, "GET a%20b/tasks/2/status", "", `"error_code":404`},
		{200, "GET /connect/connectors?expand=status&expand=info", "", `"type":"sink"},"info":` + info},
		{200, "PUT a%20b/config", config, info},
		{200, "GET a%20b/tasks/1/status", "", `RUNNING`},
		{400, "PUT other/config", config, `doesn't match connector name in the URL (other)`},
		{200, "PATCH a%20b/config", `{"mode":"safe","tasks.max":null}`, `"config":{"connector.class":"Drain","mode":"safe","name":"a b","topics":"orders"},"tasks":[{"connector":"a b","task":0}]`},
		{0, "a%20b/status", "", `"tasks":[{"id":0,"state":"RUNNING",` + worker + `}]`},
		{204, "POST a%20b/restart", "", ``},
		{202, "POST a%20b/restart?includeTasks=true", "", `"tasks":[{"id":0,"state":"RESTARTING"`},
		{202, "POST a%20b/restart?includeTasks=true&onlyFailed=true", "", `"name":"a b"`},
		{204, "POST a%20b/tasks/0/restart", "", ``},
		{404, "POST a%20b/tasks/1/restart", "", `Unknown task: a b-1`},
		{0, "a%20b/offsets", "", `"kafka_partition":1},"offset":{"kafka_offset":0}`},
		{202, "PUT a%20b/pause", "", ``},
		{0, "a%20b/status", "", `"connector":{"state":"PAUSED",` + worker + `},"tasks":[{"id":0,"state":"PAUSED"`},
		{400, "DELETE a%20b/offsets", "", `Connectors must be in the STOPPED state`},
		{204, "PUT a%20b/stop", "", ``},
		{0, "a%20b/status", "", `"connector":{"state":"STOPPED",` + worker + `},"tasks":[]`},
		{200, "GET a%20b/tasks", "", `[]`},
		{400, "PATCH a%20b/offsets", `{"offsets":[]}`, `need to be provided`},
		{400, "PATCH a%20b/offsets", `{"offsets":[{"partition":{"kafka_topic":"orders"},"offset":null}]}`, `kafka_partition`},
		{400, "PATCH a%20b/offsets", `{"offsets":[{"partition":{"kafka_topic":"orders","kafka_partition":2},"offset":null}]}`, `no partition 2`},
		{200, "PATCH a%20b/offsets", `{"offsets":[` + offset + `,{"partition":{"kafka_topic":"orders","kafka_partition":"0"},"offset":null}]}`, `altered successfully`},
		{200, "GET a%20b/offsets", "", `{"offsets":[` + offset + `]}`},
		{200, "DELETE a%20b/offsets", "", `reset successfully`},
		{200, "GET a%20b/offsets", "", `{"offsets":[]}`},
		{202, "PUT a%20b/resume", "", ``},
		{0, "a%20b/tasks/0/status", "", `RUNNING`},
		{204, "DELETE a%20b", "", ``},
		{404, "GET a%20b/status", "", `not found`},
		{201, "POST ", `{"name":"idle","initial_state":"stopped","config":{"connector.class":"SpringSource"}}`, `"tasks":[],"type":"source"`},
		{400, "POST ", `{"name":"odd","initial_state":"FAILED","config":{"connector.class":"Spring"}}`, `initial state`},
		{200, "GET /connect/connector-plugins", "", `{"class":"Spring","type":"source","version":"`},
		{200, "GET /connect/connector-plugins/Drain/config", "", `{"name":"password","type":"PASSWORD","required":false,"default_value":null,`},
		{404, "GET /connect/connector-plugins/Well/config", "", `Unknown plugin Well.`},
		{200, "PUT /connect/connector-plugins/Drain/config/validate", config, `{"name":"Drain","error_count":0,"groups":["Common",`},
		{200, "PUT /connect/connector-plugins/Drain/config/validate", `{"mode":"slow"}`, `"error_count":3`},
		{200, "PUT /connect/connector-plugins/Drain/config/validate", `{"mode":"slow"}`, `"value":{"name":"mode","value":"slow","recommended_values":["fast","safe"],"errors":["\"slow\" is not one of fast, safe"]`},
		{400, "PUT /connect/connector-plugins/Spring/config/validate", config, `does not match request type`},
		{404, "GET /connect/nothing", "", `"error_code":404`},
		{405, "POST idle/status", "", `"error_code":405`},
	} {
		if row.status == 0 {
			c.await(row.request, row.want)
		} else {
			c.want(row.status, row.request, row.body, row.want)
		}
	}
	_, _, header := c.do("PUT a%20b/config", config)
	c.equal(header.Get("Location"), "/connect/connectors/a%20b")
	c.await("/NS/audit", "connector created", "connector changed", "connector paused", "connector stopped", "connector resumed",
		"connector restarted", "connector deleted", "offsets set", "offsets reset")
}

func refusesBadSettings(c client) {
	const sink, source = `"connector.class":"Drain","topics":"orders",`, `"connector.class":"Spring",`
	for settings, want := range map[string]string{
		`"topics":"orders"`:                                                            "no connector type",
		`"connector.class":"Well"`:                                                     "available connectors are",
		`"connector.class":"Drain"`:                                                    "set one of topics and topics.regex",
		sink + `"topics.regex":"o.*"`:                                                  "set one of topics and topics.regex",
		sink + `"colour":"red"`:                                                        "colour: Drain has no such setting",
		sink + `"transforms":"unwrap"`:                                                 "CEL expressions",
		source + `"topics":"orders"`:                                                   "topics: Spring has no such setting",
		sink + `"tasks.max":"17"`:                                                      "from 1 to 16",
		sink + `"batch.size":"many"`:                                                   "not a whole number",
		sink + `"errors.log.enable":"yes"`:                                             "not one of true, false",
		sink + `"value.converter":"a.Xml"`:                                             "not one of ByteArrayConverter",
		sink + `"mode":["fast"]`:                                                       "must be a string",
		sink + `"errors.tolerance":"all"`:                                              "no record is dropped silently",
		sink + `"run.as":"namespace"`:                                                  "has no identity",
		source + `"password":"[hidden]"`:                                               "there is none",
		`"connector.class":"Drain","topics":"a b"`:                                     "invalid topic name",
		`"connector.class":"Drain","topics.regex":"("`:                                 "missing closing",
		`"connector.class":"Cellar","topics":"a","node":9`:                             "no node 9",
		source + `"topic.creation.default.colour":"red"`:                               "colour",
		sink + `"errors.deadletterqueue.topic.name":"dead"`:                            "only with errors.tolerance=all",
		sink + `"errors.tolerance":"all","errors.deadletterqueue.topic.name":"orders"`: "its own dead letters",
	} {
		c.want(400, "PUT bad/config", "{"+settings+"}", `"error_code":400`, want)
	}
	for _, name := range []string{"", "a/b", `a\nb`, "..", strings.Repeat("n", connect.MaxNameBytes+1)} {
		c.want(400, "POST ", `{"name":"`+name+`","config":{"connector.class":"Spring"}}`, "name: ")
	}
	c.want(400, "POST ", `{"name":"a"`, "not JSON")
	c.want(400, "POST ", `{"name":"a"}`, "no connector type")
	c.equal(c.await(""), "[]")
	c.want(201, "PUT good/config", `{"connector.class":"org.example.SpringSourceConnector","mode":" SAFE ","value.converter":"org.apache.kafka.connect.storage.StringConverter"}`)
}

func keepsToItsLimits(c client) {
	c.want(400, "PUT big/config", `{"connector.class":"Spring","host":"`+strings.Repeat("h", connect.MaxConfigBytes)+`"}`, "may have 500 settings and 65536 bytes")
	c.want(413, "PUT big/config", `{"host":"`+strings.Repeat("h", 4*connect.MaxConfigBytes)+`"}`)
	stopped := func(name, tasks int) string {
		return fmt.Sprintf(`{"name":"c%d","initial_state":"STOPPED","config":{"connector.class":"Drain","topics":"a","tasks.max":%d}}`, name, tasks)
	}
	for i := range connect.MaxConnectors {
		c.want(201, "POST ", stopped(i, 2))
	}
	c.want(409, "POST ", stopped(-1, 1), "may have 100 connectors")
	c.want(409, "PATCH c0/config", `{"tasks.max":3}`, "may have 200 tasks")
}
