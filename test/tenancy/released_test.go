package tenancy

import (
	"archive/zip"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"caudal/internal/access"
	"caudal/internal/node"
)

// The keys that the fixture's rules have.
const (
	releasedRootKey = "KC2CQOt4l7IBbCeet3VXRd1rm9xMZCZp88KVsek7ZY0="
	releasedSendKey = "ljh4EOpYfjy2BiyuQmtNwUx59IPVFiDwb4hRxHXudnY="
)

// The binary of commit b41daad wrote the fixture in two runs, and the second was killed. So
// the checkpoint holds the first run's work, and only the journal the second's: the topic
// late, the deletion of gone, the rule reader, the group shipping, o4 and an open transaction.
func TestTheFirstReleasesFolderOpensWhole(t *testing.T) {
	t.Parallel()
	archive, dir := must(zip.OpenReader("testdata/b41daad.zip")), t.TempDir()
	check(errors.Join(os.CopyFS(dir, archive), archive.Close()))
	config := node.Config{DataDir: dir, Memory: node.MinMemory, OffsetRetention: 200 * 365 * 24 * time.Hour}

	for run := range 2 { // The second reads what this release has made of it.
		n := must(node.Start(patiently(t), config))
		t.Cleanup(func() { n.Close() })
		root := caller{t, n, access.ConnectionString{Host: "localhost", KeyName: "RootManageSharedAccessKey", Key: releasedRootKey}}
		admin, ctx := root.admin(), patiently(t)
		metadata := must(admin.Metadata(ctx))
		want(t, "topics", metadata.Topics.Names(), []string{"balances", "late", "orders", "payments"})
		want(t, "cluster id", metadata.Cluster, n.Cluster().View().ClusterID.String())
		want(t, "orders", root.read("orders", "o4"), []string{"o0", "o2", "o4"})
		end, _ := must(admin.ListEndOffsets(ctx, "orders")).Lookup("orders", 1)
		want(t, "the end of its other partition", end.Offset, int64(2+run))
		large := strings.Repeat("x", 200<<10)
		want(t, "events in late", len(root.read("late", large)), 2)
		want(t, "offsets", []int64{committed(t, admin, "billing"), committed(t, admin, "shipping")}, []int64{1, 2})
		if run == 0 {
			put(t, root.kafka(), "balances", 0, "new")
			teller := root.kafka(kgo.TransactionalID("teller"))
			check(teller.BeginTransaction())
			put(t, teller, "payments", 0, "next")
			check(teller.EndTransaction(ctx, kgo.TryCommit))
		}
		want(t, "compacted balances", root.read("balances", "new")[:2], []string{"c1", "a2"})
		want(t, "payments", root.read("payments", "next"), []string{"committed", "next"})

		for path, text := range map[string]string{"/topics/orders/rules/reader": `"Listen"`, "/topics/orders/consumer-groups": `"analytics"`} {
			if answer := root.api(http.MethodGet, "/namespaces/default"+path, ""); !strings.Contains(answer, text) {
				t.Errorf("%s lacks %s: %s", path, text, answer)
			}
		}
		put(t, caller{t, n, access.ConnectionString{Host: "localhost", KeyName: "shop", Key: releasedSendKey}}.kafka(), "orders", 1, "sent")

		alice := kgo.SASL(scram.Auth{User: "alice", Pass: "alice's password"}.AsSha256Mechanism())
		reader := must(kgo.NewClient(kgo.SeedBrokers(n.Info().Listeners[node.Kafka]), alice, kgo.DisableIdempotentWrite(), kgo.ConsumeTopics("orders")))
		if fetches := reader.PollFetches(ctx); fetches.NumRecords() == 0 {
			t.Errorf("alice's ACL lets her read nothing: %v", fetches.Err())
		}
		if err := reader.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("alice wrote with %v", err)
		}
		reader.Close()
		if run == 0 {
			operatorAt(t, n).create("shop", "")
		}
		want(t, "namespaces", n.Cluster().View().Namespaces, []string{"default", "shop"})
		check(n.Close())
	}
}
