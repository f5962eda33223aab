package mirror_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/node/nodetest"
	"caudal/internal/service/mirror"
)

func TestBetweenTwoNodes(t *testing.T) {
	t.Parallel()
	here, there := nodetest.Start(t, 1), nodetest.Start(t, 1)
	var cases sync.WaitGroup // They mostly wait, so they run side by side whatever -parallel says.
	defer cases.Wait()
	for name, test := range map[string]func(source, target *site){
		"topics and settings follow": followsTopics, "read-only until promoted": promotes, "group offsets": copiesOffsets,
		"a gap is reported": reportsGaps, "a successor halts": haltsForASuccessor, "a planned reversal goes on": reverses,
		"a forced reversal halts": haltsWhenDiverged, "an owner's mirror": followsDeletions,
		"logins": logsIn, "bad requests": refuses,
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(use(t, there), use(t, here)) }) })
	}
}

func followsTopics(source, target *site) {
	ctx := source.t.Context()
	source.createTopic("orders", 1, "retention.ms=86400000", "min.insync.replicas=2", "message.timestamp.type=LogAppendTime")
	source.createTopic("other-orders", 1)
	source.createTopic("orders-taken", 1)
	target.createTopic("orders-taken", 1)
	source.send("orders", "a", "b", "c")
	source.trim("orders", 1)
	report := target.follow(source, "orders")
	target.check(same(len(report.Topics), 2), mentions(errors.New(report.Topics[1].Problem), "exists here"))
	target.awaitSame(source, "orders", 0)
	settings := func() string {
		return fmt.Sprint(target.Nodes[0].Cluster().View().Topic("default", "orders").Overrides)
	}
	target.check(same(settings(), "map[message.timestamp.type:LogAppendTime retention.ms:86400000]"))

	_, err := source.admin.CreatePartitions(ctx, 1, "orders")
	source.check(err, produce(ctx, source.connect(), "orders", 1, "d"))
	_, err = source.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "retention.ms"}}, "orders")
	source.check(err)
	source.createTopic("orders-new", 1)
	source.send("orders-new", "e")
	source.trim("orders", 2)
	target.awaitSame(source, "orders", 0)
	target.awaitSame(source, "orders", 1)
	target.awaitSame(source, "orders-new", 0)
	target.await(func() error { return same(settings(), "map[message.timestamp.type:LogAppendTime]") })

	_, err = target.ask(http.MethodPost, "/orders/promote", admin.Promotion{WaitMs: 300})
	target.check(mentions(err, "409"))
	_, err = target.ask(http.MethodDelete, "/orders", nil)
	target.check(mentions(err, "promote it first"))
	target.do(http.MethodDelete, "/orders?with_topics=true", nil)
	view := target.Nodes[0].Cluster().View()
	target.check(same(view.Topic("default", "orders"), nil), same(view.Topic("default", "orders-new"), nil), same(view.Topic("default", "orders-taken") != nil, true))
}

func promotes(source, target *site) {
	ctx := source.t.Context()
	source.createTopic("ledger", 1)
	writer := source.connect(kgo.TransactionalID("ledger"))
	source.check(writer.BeginTransaction(), produce(ctx, writer, "ledger", 0, "kept"), writer.EndTransaction(ctx, kgo.TryCommit))
	source.check(writer.BeginTransaction(), produce(ctx, writer, "ledger", 0, "aborted"), writer.EndTransaction(ctx, kgo.TryAbort))
	source.check(writer.BeginTransaction(), produce(ctx, writer, "ledger", 0, "open"))
	target.follow(source, "ledger")
	target.awaitSame(source, "ledger", 0)

	target.check(same(errors.Is(produce(ctx, target.connect(), "ledger", 0, "early"), kerr.TopicAuthorizationFailed), true))
	_, err := target.fetch(http.MethodPost, "/ledger/messages", "early")
	target.check(mentions(err, "read-only"))
	grown, err := target.admin.CreatePartitions(ctx, 1, "ledger")
	target.check(err, mentions(grown.Error(), "INVALID_PARTITIONS"))
	altered, err := target.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, "ledger")
	target.check(err, mentions(altered[0].Err, "INVALID_CONFIG"))
	trimmed, err := target.admin.DeleteRecords(ctx, kadm.Offsets{"ledger": {0: {Topic: "ledger", At: 1}}})
	target.check(mentions(errors.Join(err, trimmed.Error()), "TOPIC_AUTHORIZATION_FAILED"))

	source.send("ledger", "last")
	report := target.act("ledger", "promote")
	target.check(same(report.State, "promoted"), same(report.OpenTransactions, 1), same(target.act("ledger", "promote").State, "promoted"))
	target.send("ledger", "local")
	target.check(same(target.readUntil("ledger", "local"), "0=kept 5=last 7=local"))
	_, err = target.ask(http.MethodPost, "/ledger/resume", nil)
	target.check(mentions(err, "has been promoted"))
	target.do(http.MethodDelete, "/ledger", nil)
}

func copiesOffsets(source, target *site) {
	source.createTopic("bills", 1)
	source.send("bills", "a", "b", "c", "d")
	source.commit("bills-idle", "bills", 3)
	source.commit("bills-beyond", "bills", 99)
	source.commit("unmatched", "bills", 1)
	target.follow(source, "bills")
	target.awaitCommitted("bills-idle", "bills", 3)
	target.awaitCommitted("bills-beyond", "bills", 4)
	copied := target.committed("bills-idle", "bills")
	target.check(same(copied.LeaderEpoch, -1), same(copied.Metadata, "note"))

	member := target.connect(kgo.ConsumerGroup("bills-live"), kgo.ConsumeTopics("bills"), kgo.DisableAutoCommit())
	target.check(member.CommitRecords(target.t.Context(), member.PollRecords(target.t.Context(), 1).Records()...))
	target.commit("bills-ahead", "bills", 4)
	source.commit("bills-live", "bills", 3)
	source.commit("bills-ahead", "bills", 2)
	source.commit("bills-idle", "bills", 1)
	target.act("bills", "promote")
	for group, want := range map[string]int64{"bills-idle": 1, "bills-live": 1, "bills-ahead": 4, "unmatched": -1} {
		if got := target.committed(group, "bills").At; got != want {
			target.t.Errorf("%s is at %d, want %d", group, got, want)
		}
	}
}

func followsDeletions(source, target *site) {
	ctx, c := source.t.Context(), target.Nodes[0].Cluster()
	for _, topic := range []string{"__owned", "owned"} {
		source.createTopic(topic, 1)
		source.send(topic, "a", "b")
		source.commit("owned-kept", topic, 1)
	}
	source.commit("owned-dropped", "owned", 1)
	_, err := c.PutMirror(ctx, cluster.Mirror{
		Namespace: "default", NamespaceID: c.View().Namespace("default").ID, Name: "owned", State: cluster.MirrorRunning, Owner: "service",
		Source: cluster.MirrorSource{Addresses: source.KafkaAddrs()}, Topics: "_*owned", Groups: "owned.*", IntervalMs: 100,
	})
	target.check(err)
	target.awaitCommitted("owned-kept", "__owned", 1)
	target.awaitCommitted("owned-dropped", "owned", 1)
	target.commit("owned-kept", "owned", 2)
	_, err = source.admin.DeleteOffsets(ctx, "owned-kept", kadm.TopicsSet{"__owned": {0: {}}})
	source.check(err)
	_, err = source.admin.DeleteGroup(ctx, "owned-dropped")
	source.check(err)
	target.awaitCommitted("owned-kept", "__owned", -1)
	target.awaitCommitted("owned-dropped", "owned", -1)
	target.awaitCommitted("owned-kept", "owned", 1)
	_, err = target.ask(http.MethodPost, "/owned/pause", nil)
	target.check(mentions(err, "managed by its service"))

	// A failover must not take an offset for copied that the group here has refused.
	member := target.connect(kgo.ConsumerGroup("owned-kept"), kgo.ConsumeTopics("owned"), kgo.DisableAutoCommit())
	target.check(member.PollRecords(ctx, 1).Err())
	source.commit("owned-kept", "owned", 2)
	target.awaitProblem("owned", "copy the offsets of group")
}

func reportsGaps(source, target *site) {
	source.createTopic("clicks", 1)
	source.send("clicks", "gone", "before", "the", "mirror")
	source.trim("clicks", 4)
	source.createTopic("clicks-empty", 1)
	target.follow(source, "clicks")
	target.check(same(target.awaitReport("clicks", func(r mirror.Report) bool { return r.CaughtUp }).MissedEvents, 0))

	target.act("clicks", "pause")
	source.send("clicks", "a", "b", "c")
	target.awaitReport("clicks", func(r mirror.Report) bool { return r.LagEvents == 3 && r.LagSeconds > 0 })
	source.trim("clicks", 6)
	target.act("clicks", "resume")
	gap := target.awaitReport("clicks", func(r mirror.Report) bool { return r.CaughtUp && r.LagSeconds == 0 }).Topics[0].Partitions[0].LastGap
	target.check(same(fmt.Sprint(gap.From, gap.To), "4 6"))
	target.awaitSame(source, "clicks", 0)

	target.act("clicks", "pause")
	source.send("clicks-empty", "a")
	source.trim("clicks-empty", 1)
	target.act("clicks", "resume")
	target.awaitReport("clicks", func(r mirror.Report) bool { return r.MissedEvents == 2+1 })
	page, err := target.fetch(http.MethodGet, "/metrics", nil)
	target.check(err, mentions(errors.New(page), `mirror="clicks",topic="clicks"} 2`))
}

func haltsForASuccessor(source, target *site) {
	source.createTopic("carts", 1)
	source.send("carts", "old")
	target.follow(source, "carts")
	target.awaitSame(source, "carts", 0)
	source.deleteTopic("carts")
	target.awaitProblem("carts", "no longer has the topic")
	source.createTopic("carts", 1)
	source.send("carts", "new", "newer")
	report := target.awaitProblem("carts", "deleted and created again")
	target.check(same(report.Topics[0].Partitions[0].Halted, true), same(report.Topics[0].Partitions[0].End, 1))
	target.deleteTopic("carts")
	target.awaitSame(source, "carts", 0)
}

func reverses(first, second *site) {
	ctx := first.t.Context()
	first.createTopic("stock", 1)
	first.send("stock", "a", "b")
	writer := first.connect(kgo.TransactionalID("stock"))
	first.check(writer.BeginTransaction(), produce(ctx, writer, "stock", 0, "open"))
	second.follow(first, "stock")
	second.act("stock", "promote")
	first.check(writer.EndTransaction(ctx, kgo.TryAbort))
	second.send("stock", "c")
	first.adopt(second, "stock")
	first.act("stock", "promote")
	first.send("stock", "d")
	first.check(same(first.readUntil("stock", "d"), "0=a 1=b 4=c 5=d"))
}

func haltsWhenDiverged(first, second *site) {
	first.createTopic("votes", 1)
	first.send("votes", "a")
	second.follow(first, "votes")
	second.awaitSame(first, "votes", 0)
	second.do(http.MethodPost, "/votes/promote", admin.Promotion{Force: true})
	first.send("votes", "stranded")
	first.adopt(second, "votes")
	first.awaitProblem("votes", "ends at 1 and this one at 2")

	second.send("votes", "b", "c", "d")
	first.act("votes", "resume")
	first.awaitProblem("votes", "another event at offset 1")
	// With the evidence gone, the halt must stay.
	second.trim("votes", 3)
	first.act("votes", "resume")
	first.check(same(first.awaitReport("votes", func(r mirror.Report) bool { return r.Topics[0].Partitions[0].SourceEnd == 4 }).Topics[0].Partitions[0].Halted, true))
	_, err := first.ask(http.MethodPost, "/votes/promote", struct{}{})
	first.check(mentions(err, "diverged"), same(first.readUntil("votes", "stranded"), "0=a 1=stranded"))
}

func logsIn(source, target *site) {
	const password = "correct horse"
	source.createTopic("keys", 1)
	source.send("keys", "a")
	key := source.Nodes[0].Info().ConnectionString
	owner := kadm.NewClient(source.connect(kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: key}.AsMechanism())))
	_, err := owner.AlterUserSCRAMs(source.t.Context(), nil, []kadm.UpsertSCRAM{{User: "ann", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password}})
	source.check(err)
	_, err = owner.CreateACLs(source.t.Context(), kadm.NewACLs().Allow("User:ann").AllowHosts("*").Topics("keys").Operations(kadm.OpAll).ResourcePatternType(kadm.ACLPatternLiteral))
	source.check(err)

	spec := specOf(source, "keys")
	spec.Source.Mechanism, spec.Source.Username, spec.Source.Password = "scram-sha-512", "ann", password+"?"
	_, err = target.ask(http.MethodPost, "", spec)
	target.check(mentions(err, "SASL_AUTHENTICATION_FAILED"))
	spec.Source.Password = password
	target.do(http.MethodPost, "", spec)
	target.awaitSame(source, "keys", 0)

	shown, err := target.fetch(http.MethodGet, mirrors+"/keys", nil)
	target.check(err)
	updated, err := target.fetch(http.MethodPatch, mirrors+"/keys", mirror.Change{Source: &mirror.Source{Addresses: source.KafkaAddrs(), ConnectionString: key, Plaintext: true}})
	target.check(err)
	source.send("keys", "b")
	target.awaitSame(source, "keys", 0)
	if all := shown + updated + target.Log(); strings.Contains(all, password) || strings.Contains(all, "SharedAccessKey=") {
		target.t.Errorf("a secret is shown: %s", all)
	}
}

func refuses(source, target *site) {
	for want, spoil := range map[string]func(*mirror.Spec){
		"a mirror's name":       func(s *mirror.Spec) { s.Name = "../x" },
		"regular expressions":   func(s *mirror.Spec) { s.Topics = "a)|(b" },
		"needs a pattern":       func(s *mirror.Spec) { s.Topics = " , " },
		"not HOST:PORT":         func(s *mirror.Spec) { s.Source.Addresses = []string{"kafka"} },
		"a user and a password": func(s *mirror.Spec) { s.Source.Username = "ann" },
		"no PEM":                func(s *mirror.Spec) { s.Source.CA = "text" },
		"the interval":          func(s *mirror.Spec) { s.IntervalMs = 1 << 62 },
	} {
		spec := specOf(source, "bad")
		spoil(&spec)
		_, err := target.ask(http.MethodPost, "", spec)
		target.check(mentions(err, "400"), mentions(err, want))
	}
	target.createTopic("self", 1)
	target.adopt(target, "self")
	target.awaitProblem("self", "this very topic")
	_, err := target.ask(http.MethodPost, "", specOf(source, "self"))
	target.check(mentions(err, "409"))
}
