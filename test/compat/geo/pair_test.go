package geo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func TestPairs(t *testing.T) {
	t.Parallel()
	east, west := startSites(t, 1)
	for name, test := range map[string]func(t *testing.T, east, west site, alias string){
		"copies": copiesAll, "refusals": refusesBadPairs, "metadata": copiesMetadataOnly,
		"transactions": endsTransactions, "interrupted": finishesOrUndoes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, east.in(t, name), west.in(t, name+"-copy"), name+".example.test")
		})
	}
	t.Run("within one cluster", func(t *testing.T) {
		t.Parallel()
		failsOverAndBreaks(east.in(t, "first"), east.in(t, "second"), "local.example.test")
	})
}

func (s site) kafka(login sasl.Mechanism, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.nodes[0].Listeners["kafka_tls"]), kgo.DialTLSConfig(trusting(s)), kgo.SASL(login))...)
	s.check(err)
	s.t.Cleanup(client.Close)
	return client
}

func (s site) owner() sasl.Mechanism {
	return plain.Auth{
		User: "$ConnectionString", Pass: "Endpoint=sb://" + s.namespace + ".localhost/;SharedAccessKeyName=" + root + ";SharedAccessKey=" + s.key(root).Key,
	}.AsMechanism()
}

func (s site) registry(request string, body any) string {
	s.t.Helper()
	return s.as(s.namespace+"/"+root, s.key(root).Key, strings.Replace(request, " ", " /registry", 1), body, nil)
}

func (s site) events(topic string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(s.run("consume "+topic+" --from-beginning --exit-at-end")), " ")
}

// contents is all that a pair copies, as the APIs show it.
func (s site) contents() string {
	ctx, admin := s.t.Context(), kadm.NewClient(s.kafka(s.owner()))
	defer admin.Close()
	topics, err := admin.ListTopics(ctx)
	s.check(err)
	users, err := admin.DescribeUserSCRAMs(ctx)
	s.check(err)
	acls, err := admin.DescribeACLs(ctx, kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Deny().DenyHosts().Operations())
	s.check(err)
	parts := []any{users.Sorted(), acls[0].Described, s.key(root).Key, s.api("GET NS/rules", nil, nil), s.api("GET NS/role-assignments", nil, nil), s.registry("GET /schemas", nil)}
	for _, topic := range topics.Sorted() {
		parts = append(parts, topic.Topic, topic.ID, len(topic.Partitions))
		for _, below := range []string{"rules", "revoked-publishers"} {
			_, answer, _ := s.request("$ConnectionString", s.operator(), "GET NS/topics/"+topic.Topic+"/"+below, nil) // The topic may just have gone.
			parts = append(parts, answer)
		}
	}
	return fmt.Sprintln(parts...)
}

func (s site) becomesLike(primary site) {
	s.t.Helper()
	want, rootKey := primary.contents(), primary.key(root).Key
	s.await(func() error {
		if s.key(root).Key != rootKey {
			return errors.New("the root key differs")
		}
		if have := s.contents(); have != want {
			return fmt.Errorf("the secondary has\n%s\nand the primary\n%s", have, want)
		}
		return nil
	})
}

func copiesAll(t *testing.T, east, west site, alias string) {
	ctx, admin := t.Context(), kadm.NewClient(east.kafka(east.owner()))
	record := func(field string) map[string]string {
		return map[string]string{"schema": `{"type":"record","name":"R","fields":[{"name":"` + field + `","type":"int","default":0}]}`}
	}
	east.run("topic create orders --partitions 1")
	east.run("topic create __odd")
	east.run("consumer-group create orders audit")
	east.run("rule create app --rights Send")
	east.run("rule create till --topic orders --rights Send")
	east.api("PUT NS/topics/orders/revoked-publishers/thief", nil, nil)
	east.api("POST NS/role-assignments", map[string]string{"id": "11111111-1111-1111-1111-111111111111", "assignee": "ann", "role": "Data Sender", "topic": "orders"}, nil)
	east.registry("POST /subjects/gone/versions", record("a"))
	east.registry("POST /subjects/kept/versions", record("b"))
	_, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "pencil"}})
	east.check(err)
	acl := kadm.NewACLs().Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:bob").AllowHosts().Operations(kadm.OpWrite)
	_, err = admin.CreateACLs(ctx, acl)
	east.check(err)
	east.produce("orders", "one", "two")
	east.run("group reset billing --topic orders --to-latest")
	west.run("rule create stale --rights Listen")

	east.pairWith(west, alias, "")
	west.becomesLike(east)
	west.shows("consumer-group list orders", "audit")
	west.shows("group list", "billing")
	bob := west.kafka(scram.Auth{User: west.namespace + "/bob", Pass: "pencil"}.AsSha256Mechanism(), kgo.RecordRetries(0))
	if err := bob.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr(); !errors.Is(err, kerr.NotLeaderForPartition) {
		t.Errorf("a copied user's write to the secondary: %v", err)
	}
	for _, change := range []string{"topic create x", "topic delete orders", "rule renew app --key primary", "consumer-group create orders x", "schema delete kept"} {
		west.refuses(change, "only the primary")
	}
	west.refuses("mirror delete pair", "managed by its pair")

	east.run("rule delete app")
	east.run("rule renew " + root + " --key primary")
	east.run("topic delete orders")
	east.run("topic create orders --partitions 1")
	east.run("topic delete __odd")
	east.produce("orders", "three")
	east.registry("DELETE /subjects/gone", nil)
	east.registry("DELETE /subjects/gone?permanent=true", nil)
	_, err = admin.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: "bob", Mechanism: kadm.ScramSha256}}, nil)
	east.check(err)
	_, err = admin.DeleteACLs(ctx, acl)
	east.check(err)
	west.becomesLike(east)

	east.pairWith(west, alias, "") // which renews the secret
	east.produce("orders", "four")
	east.run("group reset billing --topic orders --to-latest")
	west.run("pair failover")
	if events := west.events("orders"); events != "three four" {
		t.Errorf("the new primary has %q", events)
	}
	if answer := west.registry("POST /subjects/later/versions", record("c")); !strings.Contains(answer, `"id":3`) {
		t.Errorf("the next schema got %s", answer)
	}
	west.run("group reset billing --topic orders --to-earliest")
	east.becomesLike(west)
	east.run("pair failover")
	offsets, err := kadm.NewClient(east.kafka(east.owner())).FetchOffsets(ctx, "billing")
	if east.check(err); offsets["orders"][0].At != 0 {
		t.Errorf("a group that was moved back is at %+v after failing back", offsets)
	}

	east.shows("audit", "pair failed over")
	for request, want := range map[string]string{
		"GET /metrics": `caudal_pair_primary{namespace="copies",alias="copies.example.test",role="primary"} 1`,
		"GET /subscriptions/-/resourceGroups/-/providers/Microsoft.EventHub/namespaces/copies/disasterRecoveryConfigs/" + alias: `"role":"Primary"`,
	} {
		if answer := east.api(request, nil, nil); !strings.Contains(answer, want) {
			t.Errorf("%s has no %s", request, want)
		}
	}
}

func refusesBadPairs(t *testing.T, east, west site, alias string) {
	east.refuses("pair describe", "has no pair")
	east.refuses(east.pairing(east, alias), "with itself")
	east.refuses(east.pairing(west, "10.0.0.1"), "DNS name")
	west.run("topic create taken")
	east.refuses(east.pairing(west, alias), "must have no topics")
	west.run("topic delete taken")
	closed := startSite(t, 1)
	east.refuses(east.pairing(closed, alias), "--allow-host")
	east.refuses("pair describe", "has no pair")

	east.pairWith(west, alias, "")
	east.refuses("pair failover", "this side is the primary")
	west.refuses(west.pairing(east, alias), "break that first")
	for request, want := range map[string]int{"POST NS/pair/break": http.StatusUnauthorized, "POST /$pair/v1": http.StatusForbidden} {
		if status, answer, _ := east.request("$ConnectionString", east.key(root).Own, request, struct{}{}); status != want {
			t.Errorf("%s with the root key: %d %s", request, status, answer)
		}
	}
	if status, answer, _ := west.request("$ConnectionString", west.operator(), "DELETE NS", nil); status != http.StatusConflict {
		t.Errorf("deleting a paired namespace: %d %s", status, answer)
	}
}

func copiesMetadataOnly(t *testing.T, east, west site, alias string) {
	east.run("topic create orders --partitions 1")
	east.produce("orders", "east")
	east.pairWith(west, alias, "--metadata-only")
	east.run("topic create later --partitions 3")
	west.shows("pair failover", "they stay on the other side")
	east.becomesLike(west)
	west.produce("orders", "west")
	if here, there := west.events("orders"), east.events("orders"); here != "west" || there != "east" {
		t.Errorf("the new primary has %q, and the former %q", here, there)
	}
}

func endsTransactions(t *testing.T, east, west site, alias string) {
	east.run("topic create orders --partitions 1")
	east.pairWith(west, alias, "")
	for _, id := range []string{"open", "committed"} {
		producer := east.kafka(east.owner(), kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
		east.check(producer.BeginTransaction())
		east.check(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte(id)}).FirstErr())
		if id == "committed" {
			east.check(producer.EndTransaction(t.Context(), kgo.TryCommit))
		}
	}
	west.run("pair failover")
	west.produce("orders", "west")
	east.run("pair failover")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	reader, read := east.kafka(east.owner(), kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), ""
	for !strings.HasSuffix(read, " west") && ctx.Err() == nil {
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { read += " " + string(r.Value) })
	}
	if read != " committed west" {
		t.Errorf("after failing over and back, the log has%s", read)
	}
}

// finishesOrUndoes makes the secondary's calls by hand, and stops where a crash could.
func finishesOrUndoes(t *testing.T, east, west site, alias string) {
	const secret = "a secret that only this test would choose"
	east.run("topic create orders --partitions 1")
	for i, s := range []site{east, west} {
		var contact any
		[]site{west, east}[i].api("GET NS/pair/contact", nil, &contact)
		s.api("PUT NS/pair", map[string]any{"alias": alias, "role": []string{"primary", "secondary"}[i], "events": true, "secret": secret, "partner": contact}, nil)
	}
	call := func(name string, ticket uint64, pause time.Duration) (reply struct {
		Ticket uint64
		From   struct{ Role string }
	}) {
		body := map[string]any{"call": name, "from": map[string]any{"role": "secondary", "term": 1}, "ticket": ticket, "pause_ms": pause.Milliseconds()}
		east.as("$pair/"+east.namespace, secret, "POST /$pair/v1", body, &reply)
		return reply
	}

	abandoned := call("stop", 0, 3*time.Second)
	east.produce("orders", "patient") // It waits until the primary gives up.
	if late := call("hand-over", abandoned.Ticket, 0); late.From.Role != "primary" {
		t.Fatalf("a hand-over after the pause made it %s", late.From.Role)
	}

	west.shows("consume orders --from-beginning --exit-at-end", "patient")
	stopped := call("stop", 0, time.Minute)
	if east.refuses("topic create x", "draining"); east.isPrimary(alias) || west.isPrimary(alias) {
		t.Error("a side passes the probe while writes are stopped")
	}
	call("hand-over", stopped.Ticket, 0)
	if late := call("resume", stopped.Ticket, 0); late.From.Role != "secondary" {
		t.Fatalf("a resume after the hand-over made it %s", late.From.Role)
	}
	west.produce("orders", "unaided")
	east.shows("consume orders --from-beginning --exit-at-end", "unaided")
	for _, s := range []site{east, west} {
		if shown := s.run("pair describe --json") + s.run("audit --json") + s.run("mirror list --json") + s.nodes[0].Output(); strings.Contains(shown, secret) {
			t.Errorf("the secret is shown in %s", shown)
		}
	}
}

func failsOverAndBreaks(first, second site, alias string) {
	first.run("topic create orders --partitions 1")
	first.produce("orders", "one")
	first.pairWith(second, alias, "")
	secret := first.key(root).Alias
	leadsTo := func(s site) {
		s.t.Helper()
		if session := s.as("$ConnectionString", secret, "GET /api/v1/session", nil, nil); !strings.Contains(session, `"`+s.namespace+`"`) {
			s.t.Errorf("the alias leads to %s, not %s", session, s.namespace)
		}
	}
	leadsTo(first)
	second.run("pair failover")
	leadsTo(second)
	first.run("pair break")
	leadsTo(second)
	for _, s := range []site{first, second} {
		s.refuses("pair describe", "has no pair")
		s.run("topic create free")
		s.produce("orders", s.namespace)
		if events := s.events("orders"); events != "one "+s.namespace {
			s.t.Errorf("%s has %q after the break", s.namespace, events)
		}
	}
}

func TestAForcedFailoverKeepsWhatWasNotCopied(t *testing.T) {
	t.Parallel()
	const alias = "forced.example.test"
	east, west := startSites(t, 1)
	east.run("topic create orders --partitions 1")
	east.run("topic create quiet --partitions 1")
	east.produce("orders", "both")
	east.produce("quiet", "calm")
	east.pairWith(west, alias, "")
	west.shows("consume orders --from-beginning --exit-at-end", "both")
	west.shows("consume quiet --from-beginning --exit-at-end", "calm")

	west.check(west.nodes[0].Kill())
	east.produce("orders", "east1", "east2")
	old := east.in(t, "old")
	old.run("topic create legacy --partitions 1")
	east.run("mirror create pair --topics legacy --source " + east.nodes[0].Listeners["kafka_tls"] + " --source-ca-file " + east.nodes[0].CAFile +
		" --source-connection-string " + old.key(root).Own)
	east.run("group reset billing --topic orders --to-latest")
	east.check(errors.Join(east.nodes[0].Kill(), west.nodes[0].Restart()))
	west.shows("pair failover --force --dry-run", "has not answered since")
	if west.isPrimary(alias) {
		t.Fatal("a dry run has failed over")
	}
	west.run("pair failover --force")
	west.produce("orders", "west1", "west2", "west3")

	east.check(east.nodes[0].Restart())
	east.await(func() error {
		if east.isPrimary(alias) {
			return errors.New("the former primary has not heard")
		}
		return nil
	})
	east.refuses("topic create x", "deposed")
	east.shows("pair describe --json", `"unreplicated":[{"topic":"orders","partition":0,"from":1,"to":3}]`)
	east.shows("mirror describe pair --json", `"state":"paused"`)
	east.refuses("pair failover", "deposed")
	east.refuses("pair rejoin", "offsets 1 to 2 in partition 0 of orders")
	east.shows("pair rejoin --discard --dry-run", "Would delete these topics here, to copy them afresh: orders\n")
	if events := east.events("orders"); events != "both east1 east2" {
		t.Fatalf("the deposed side has %q", events)
	}

	east.run("pair rejoin --discard")
	east.shows("mirror list --json", `"owner":"pair"`)
	east.run("pair failover")
	if orders, quiet := east.events("orders"), east.events("quiet"); orders != "both west1 west2 west3" || quiet != "calm" {
		t.Errorf("after failing back it has %q and %q", orders, quiet)
	}

	west.check(west.nodes[0].Kill())
	east.refuses("pair break", "does not answer")
	east.run("pair break --force")
	west.check(west.nodes[0].Restart())
	west.shows("pair describe", "has broken the pair")
	west.run("pair break")
	west.produce("orders", "free")
}
