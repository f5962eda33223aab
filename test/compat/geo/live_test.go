package geo

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

func TestLiveClientsKeepOneConnectionString(t *testing.T) {
	t.Parallel()
	const alias = "events.example.test"
	east, west := startSites(t, 3)
	east.run("topic create orders --partitions 2")
	east.run("consumer-group create orders audit")
	east.run("rule create app --rights Send,Listen")
	for _, group := range []string{"classic", "modern"} {
		east.run("group reset " + group + " --topic orders --to-earliest")
	}
	east.pairWith(west, alias, "")

	tr := newTraffic(t, resolve(t, alias, east, west), east.key("app").Alias)
	tr.produceKafka("orders")
	tr.produceAMQP("orders")
	tr.consumeKafka("classic", "orders")
	tr.consumeKafka("modern", "orders", kgo.ServerSideBalancer(), kgo.Balancers(kgo.StickyBalancer()))
	tr.consumeAMQP("audit", "orders", 2)
	readers := []string{"classic", "modern", "audit"}
	tr.flows(east, nil, readers...)

	for _, next := range []site{west, east} {
		t.Log(next.run("pair failover"))
		tr.flows(next, nil, readers...)
		if east.isPrimary(alias) == west.isPrimary(alias) || !next.isPrimary(alias) {
			t.Fatal("the probes do not name the new primary alone")
		}
		if twice := tr.repeats("audit"); twice != nil {
			t.Fatalf("the log has %q twice, or the AMQP reader went back", twice)
		}
	}

	// A reader may be ahead of what a forced failover keeps, so new ones take over.
	west.shows("pair describe --json", `"caught_up":true`)
	east.check(harness.KillAll(east.nodes...))
	west.refuses("pair failover", "needs the primary")
	t.Log(west.run("pair failover --force"))
	after := tr.mark()
	tr.consumeAMQP("$Default", "orders", 2)
	tr.flows(west, after, "$Default")
	tr.flows(west, tr.mark(), "classic", "modern")
}
