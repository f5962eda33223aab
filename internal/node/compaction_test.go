package node_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/node/nodetest"
)

func TestEveryCopyIsCompactedAndARebuiltOneGoesOn(t *testing.T) {
	t.Parallel()
	c := nodetest.Start(t, 3)
	createTopic(t, c.Nodes[0], cluster.NewTopic{
		Name: "balances", Assignment: cluster.Assignment{{1, 2, 3}},
		Settings: cluster.SetAll(map[string]string{"cleanup.policy": "compact", "max.compaction.lag.ms": "100", "delete.retention.ms": "0"}),
	})
	syncAll(t, c)
	client := connect(t, c)
	put := func(key string, value []byte) {
		check(t, client.ProduceSync(patiently(t), &kgo.Record{Topic: "balances", Key: []byte(key), Value: value}).FirstErr())
	}
	put("alice", []byte("a1"))
	put("bob", []byte("b1"))
	put("carol", []byte("c1"))
	put("alice", []byte("a2"))
	put("bob", nil)
	wantCopies(t, c, "balances", 3, "c1", "a2")

	wiped := c.Node(3)
	wiped.Kill()
	wiped.Wipe()
	wiped.Start()
	c.Settle()
	wantCopies(t, c, "balances", 3, "c1", "a2")
	c.Node(1).Kill()
	put("carol", []byte("c2"))
	c.Node(1).Start()
	wantCopies(t, c, "balances", 3, "a2", "c2")
}
