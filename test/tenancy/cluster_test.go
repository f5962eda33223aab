package tenancy

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"caudal/internal/node"
	"caudal/internal/node/nodetest"
)

// spread is a Kafka listener on which the nodes differ in their hosts, as on several machines.
const spread = "spread"

// The cases share a cluster, and each has namespaces of its own.
func TestThreeNodes(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3, func(i int, config *node.Config) {
		config.Dev = false
		config.Listeners = append(config.Listeners,
			node.Listener{Name: spread, Protocol: node.Kafka, TLS: true, AdvertisedHost: []string{"localhost", "127.0.0.1"}[i%2]})
	})
	for _, run := range []struct {
		name string
		test func(*testing.T, *nodetest.Cluster)
	}{
		{"namesakes stay apart", namesakesStayApart},
		{"a new namespace takes every protocol", everyProtocolWorksAtOnce},
		{"clients stay on the host that they came by", clientsStayOnTheirHost},
		{"every node presents an uploaded certificate", everyNodePresentsTheUpload},
		{"a successor inherits nothing", aSuccessorInheritsNothing},
		{"a power cut loses no entry and stops no deletion", aPowerCutMidway},
	} {
		t.Run(run.name, func(t *testing.T) { run.test(t, c) })
	}
}

func aSuccessorInheritsNothing(t *testing.T, c *nodetest.Cluster) {
	operator := operatorAt(t, c.Nodes[0].Node)
	former := operator.create("bakery", `,"hosts":["bakery.example"]`)
	open := occupy(former, "bakery", 7)
	operatorAt(t, c.Nodes[1].Node).api(http.MethodDelete, "/namespaces/bakery", "")
	successor := operatorAt(t, c.Nodes[2].Node).create("bakery", "")
	wantEmpty(successor, "bakery")
	operator.create("heir", `,"hosts":["bakery.example"]`)

	must(successor.admin().CreateTopic(patiently(t), 1, 3, nil, "orders"))
	if _, err := open.CreateTopic(patiently(t), 1, 3, nil, "planted"); err == nil {
		t.Error("a session of the deleted namespace has rights in its successor")
	}
	status, _ := former.http(http.MethodGet, "/api/v1/namespaces/bakery/topics", "")
	want(t, "the former key", status, http.StatusUnauthorized)
	want(t, "the offset of the former group", committed(t, successor.admin(), "billing"), -1)
	want(t, "the successor's entries on the former's session", len(successor.audit("/namespaces/bakery/audit?text=planted")), 0)
	want(t, "the operator's entries on the former", len(operator.audit("/cluster/audit?namespace=bakery&text=user+changed")), 1)
	status, _ = operator.http(http.MethodDelete, "/api/v1/namespaces/default", "")
	want(t, "deleting the default namespace", status, http.StatusBadRequest)
}

func aPowerCutMidway(t *testing.T, c *nodetest.Cluster) {
	first := c.Nodes[0]
	t.Run("before", func(t *testing.T) { occupy(operatorAt(t, first.Node).create("mill", ""), "mill", 7) })
	// This is only the first of a deletion's steps.
	check(first.Cluster().DeleteNamespace(patiently(t), first.Cluster().View().Namespace("mill")))
	for _, n := range c.Nodes {
		n.Kill()
	}
	survivors := c.Nodes[1:]
	check(errors.Join(c.StartAll(survivors...)...))
	n := survivors[0].Node
	c.Await(func() error {
		if err := n.Cluster().Sync(patiently(t)); err != nil || len(n.Cluster().View().Vacating) > 0 {
			return fmt.Errorf("the name is still held: %w", err)
		}
		return nil
	})
	operator := operatorAt(t, n)
	want(t, "entries from the node that is lost", len(operator.audit("/cluster/audit?namespace=mill&text=user+changed")), 1)
	wantEmpty(operator.create("mill", ""), "mill")
}
