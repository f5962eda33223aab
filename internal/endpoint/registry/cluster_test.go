package registry_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/node/nodetest"
)

func TestRegistryIsOneAcrossNodesAndKills(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Start(t, 3)
	c := newClient(t, nodes.Nodes[0], cluster.Namespace{Name: "shared"})
	c.topic("t", 1, required)
	c.want(200, "PUT /registry/config", `{"compatibility":"NONE"}`)

	// Writers on all nodes race for ids and versions.
	var writers sync.WaitGroup
	for _, n := range nodes.Nodes {
		writers.Go(func() {
			for i := range 5 {
				if status, answer, _ := c.at(n).do("POST /registry/subjects/raced/versions", proposal(record(fmt.Sprintf("f%d_%d:int", n.ID, i)))); status != 200 {
					t.Errorf("node %d answered %d %s", n.ID, status, answer)
				}
			}
		})
	}
	writers.Wait()
	var entries []struct{ ID, Version int }
	_, listing, _ := c.do("GET /registry/schemas", "")
	if err := json.Unmarshal([]byte(listing), &entries); err != nil || len(entries) != 15 {
		t.Fatalf("%v: %s", err, listing)
	}
	for i, e := range entries {
		if e.ID != i+1 || e.Version != i+1 {
			t.Fatalf("entry %d is %+v", i, e)
		}
	}

	// The partition's leader has a recent copy, and must still find a schema that is newer.
	k := c.kafka()
	for i, n := range nodes.Nodes {
		c.at(n).register("t-value", proposal(record(fmt.Sprintf("v%d:int", i))), 16+i)
		c.produce(k, 0, "", value(framed(byte(16+i), "\x02")))
	}

	// A copy that has missed several removals reads the whole book, which here has several pages.
	for i := range 4 {
		subject := fmt.Sprint("large", i)
		c.register(subject, proposal(fmt.Sprintf(`{"title":"%d%s"}`, i, strings.Repeat("x", 600<<10)), `"schemaType":"JSON"`), 19+i)
	}
	c.at(nodes.Nodes[1]).want(200, "GET /registry/subjects", "", "large0")
	for _, subject := range []string{"large0", "large1"} {
		c.want(200, "DELETE /registry/subjects/"+subject, "")
		c.want(200, "DELETE /registry/subjects/"+subject+"?permanent=true", "")
	}
	const subjects = `["large2","large3","raced","t-value"]`
	c.at(nodes.Nodes[1]).want(200, "GET /registry/subjects?deleted=true", "", subjects)
	_, listing, _ = c.do("GET /registry/schemas", "")

	metadata := c.node.Cluster()
	owner := metadata.View().Namespace(c.namespace).ID
	home := metadata.Internal(ledger.Topic).Partitions[coordinator.Home(string(owner[:]), "schemas", ledger.Partitions)]
	leader := nodes.Node(metadata.Leader(home).Node)
	leader.Kill()
	agrees := func(n *nodetest.Node) {
		nodes.Await(func() error {
			if status, answer, _ := c.at(n).do("GET /registry/schemas", ""); answer != listing {
				return fmt.Errorf("node %d answers %d %.300s", n.ID, status, answer)
			}
			return nil
		})
	}
	for _, n := range nodes.Running() {
		agrees(n)
	}
	survivor := c.at(nodes.Running()[0])
	survivor.register("after", proposal(`"int"`), 23)
	_, listing, _ = survivor.do("GET /registry/schemas", "")
	leader.Start()
	agrees(leader)
}
