package tenancy

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/certs"
	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/storage/vfs"
)

func clientsStayOnTheirHost(t *testing.T, c *nodetest.Cluster) {
	n, ctx := c.Nodes[0].Node, patiently(t)
	owner := operatorAt(t, n).create("farm", `,"hosts":["Events.Farm.Example."]`)
	must(owner.admin().CreateTopic(ctx, 3, 3, nil, "orders"))
	each := func(host string) (brokers []string) {
		for _, member := range c.Nodes {
			check(member.Cluster().Sync(ctx))
			brokers = append(brokers, fmt.Sprint(member.ID, " ", host, ":", portOf(member.Node, node.KafkaTLS)))
		}
		return brokers
	}
	for _, way := range []struct {
		host, listener string
		brokers        []string
	}{
		{"localhost", node.KafkaTLS, each("127.0.0.1")},
		{"farm.localhost", node.KafkaTLS, each("farm.localhost")},
		{"events.farm.example", node.KafkaTLS, each("events.farm.example")},
		{"events.farm.example", spread, []string{"0 events.farm.example:" + portOf(n, spread)}},
	} {
		options := []kgo.Opt{kgo.SeedBrokers(way.host + ":" + portOf(n, way.listener)), kgo.Dialer(onLoopback(n.ClientTLS()))}
		client := owner.kafka(options...)
		admin := kadm.NewClient(client)
		listed := map[int32]string{}
		var brokers []string
		for _, b := range must(admin.ListBrokers(ctx)) {
			listed[b.NodeID] = fmt.Sprint(b.Host, ":", b.Port)
			brokers = append(brokers, fmt.Sprint(b.NodeID, " ", listed[b.NodeID]))
		}
		want(t, "the brokers by "+way.host, brokers, way.brokers)
		for group, found := range admin.FindGroupCoordinators(ctx, "a", "b", "c", "d") {
			want(t, "the coordinator of "+group, fmt.Sprint(found.Host, ":", found.Port), listed[found.NodeID])
			commit(t, admin, group, 1)
		}
		for partition := range int32(3) {
			put(t, client, "orders", partition, way.host+way.listener)
		}
		owner.read("orders", way.host+way.listener, options...)
	}
}

// issue returns a certificate with its key, and a client that trusts its authority alone.
func issue(t *testing.T, host string) (pair []byte, identity *certs.Identity) {
	dir := filepath.Join(t.TempDir(), "tls")
	identity = must(certs.Local(vfs.OS, dir, []string{host}))
	return must(os.ReadFile(filepath.Join(dir, "server.pem"))), identity
}

func everyNodePresentsTheUpload(t *testing.T, c *nodetest.Cluster) {
	operator := operatorAt(t, c.Nodes[0].Node)
	owner := operator.create("bank", `,"hosts":["events.bank.example","old.example"]`)
	pair, authority := issue(t, "*.bank.example")
	stranger, _ := issue(t, "elsewhere.example")
	upload := func(by caller, chain, key []byte) int {
		body := must(json.Marshal(map[string]string{"chain": string(chain), "key": string(key)}))
		status, _ := by.http(http.MethodPut, "/api/v1/namespaces/bank/certificate", string(body))
		return status
	}
	want(t, "a tenant's upload", upload(owner, pair, pair), http.StatusUnauthorized)
	want(t, "another host's certificate", upload(operator, stranger, stranger), http.StatusBadRequest)
	want(t, "another certificate's key", upload(operator, pair, stranger), http.StatusBadRequest)

	accepts := func(trust *tls.Config, host string) (count int) {
		for _, n := range c.Nodes {
			check(n.Cluster().Sync(patiently(t)))
			for _, listener := range []string{node.KafkaTLS, node.AMQPTLS, node.HTTPS} {
				if conn, err := onLoopback(trust)(patiently(t), "tcp", host+":"+portOf(n.Node, listener)); err == nil && conn.Close() == nil {
					count++
				}
			}
		}
		return count
	}
	local := operator.node.ClientTLS()
	want(t, "ports with the local authority's", accepts(local, "events.bank.example"), 9)
	want(t, "ports that vouch for nobody's host", accepts(local, "nobody.localhost"), 0)
	if status := upload(operator, append([]byte("\ufeff"), pair...), pair); status >= http.StatusMultipleChoices {
		t.Fatalf("the upload got %d", status)
	}
	want(t, "ports with the upload", accepts(authority.Client(), "events.bank.example"), 9)
	want(t, "ports with the local authority's for a host that it lacks", accepts(local, "old.example"), 9)
	operator.api(http.MethodDelete, "/namespaces/bank/certificate", "")
	want(t, "ports with the local authority's again", accepts(local, "events.bank.example"), 9)
}
