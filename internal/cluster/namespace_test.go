package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func creating(n Namespace) command {
	n.ID = newID()
	return command{CreateNamespace: &createNamespace{n, newRule(n.Name, "", RootRule, Manage)}}
}

func updating(m *machine, name string, change func(*Namespace)) command {
	n := *m.state.Namespace(name)
	n.Revision++
	change(&n)
	return command{UpdateNamespace: &updateNamespace{n}}
}

func topicIn(namespace, name string, partitions int32, settings ...ConfigChange) command {
	return command{CreateTopic: &createTopic{NewTopic: NewTopic{Namespace: namespace, Name: name, Partitions: partitions, Settings: settings}, ID: newID()}}
}

func wantOutcome(t failer, m *machine, c command, want error) {
	t.Helper()
	if got := submit(t, m, c).refusal; !errors.Is(got, want) {
		t.Fatalf("%.300s: got %v, want %v", fmt.Sprintf("%+v", c.operation()), got, want)
	}
}

func TestWhatANamespaceMayBe(t *testing.T) {
	m := foundedMachine(t)
	m.state.Nodes[0].Listeners = map[string]Endpoint{"kafka": {Host: "node1.example"}}
	wantOutcome(t, m, creating(Namespace{Name: "shop-2", Hosts: []string{"shop.example", "shop-2.localhost"}}), nil)
	for _, name := range []string{"", "2shop", "shop-", "a.b", "a/b", "a_b", "shöp", "shop\n", strings.Repeat("a", MaxNamespaceName+1)} {
		wantOutcome(t, m, creating(Namespace{Name: name}), ErrInvalid)
	}
	for _, host := range []string{"", "localhost", "shop-2.localhost.", "b.localhost", "10.0.0.1", "::1", "*.example", "a.example:9093", "sb://a", "a..b", "node1.example"} {
		wantOutcome(t, m, creating(Namespace{Name: "a", Hosts: []string{host}}), ErrInvalid)
	}
	for _, n := range []Namespace{{SKU: "Basic"}, {Tags: map[string]string{"": "a"}}, {Tags: map[string]string{"a": "\x1b"}}, {Location: strings.Repeat("a", MaxLabel+1)}} {
		n.Name = "a"
		wantOutcome(t, m, creating(n), ErrInvalid)
	}
	wantOutcome(t, m, creating(Namespace{Name: "shop-2"}), ErrExists)
	wantOutcome(t, m, creating(Namespace{Name: "a", Hosts: []string{"shop.example"}}), ErrExists)
	wantOutcome(t, m, updating(m, "shop-2", func(n *Namespace) { n.Hosts = []string{"new.example"} }), nil)
	wantOutcome(t, m, creating(Namespace{Name: "a", Hosts: []string{"shop.example"}}), nil)

	view := restored(t, m.Snapshot()).state
	for host, want := range map[string]*Namespace{
		"Shop.Example.": view.Namespace("a"), "new.example": view.Namespace("SHOP-2"), "default.localhost": view.Namespace(DefaultNamespace),
		"": nil, "localhost": nil, ".localhost": nil, "b.localhost": nil, "x.a.localhost": nil,
	} {
		if got := view.NamespaceAt(host); got != want {
			t.Errorf("%q names %v, want %v", host, got, want)
		}
	}
}

// furnishing gives a namespace one thing of some kind.
func furnishing(t *rapid.T, m *machine, namespace string) command {
	name := rapid.SampledFrom([]string{"a", "a.b", "z"}).Draw(t, "name")
	credential := Credential{CredentialKey: CredentialKey{namespace, name, ScramSHA256}, ID: newID(), Salt: []byte{1}, Iterations: MinIterations}
	acl := ACL{Principal: UserPrefix + name, Host: Wildcard, Resource: Resource{Kind: TopicResource, Name: name}, Action: ACLRead}
	commands := []command{
		topicIn(namespace, name, 2),
		{PutRule: &putRule{newRule(namespace, "", name, Send)}},
		{PutRule: &putRule{newRule(namespace, name, name, Send)}},
		{CreateACLs: &createACLs{namespaceACLs{namespace, []ACL{acl}}}},
		{AlterCredentials: &alterCredentials{Put: []Credential{credential}}},
		{AlterQuota: &alterQuota{QuotaEntity{Namespace: namespace, User: QuotaPart{true, name}}, map[Direction]int64{Producing: 1}}},
		{Tune: &tune{TuningKey: TuningKey{namespace, true, name}, Changes: []ConfigChange{{Name: groupSession.Name, Value: "9000"}}}},
		{SetCertificate: &setCertificate{Certificate{namespace, "chain", "key"}, m.state.Namespace(namespace).ID}},
	}
	if topic := m.state.Topic(namespace, name); topic != nil {
		commands = append(commands, command{DeleteTopic: &deleteTopic{topic.key()}})
	}
	return rapid.SampledFrom(commands).Draw(t, "command")
}

func tableSizes(v *View) []int {
	return []int{
		v.partitions, v.topics.len(), v.byID.len(), v.lookalikes.len(), v.rules.len(), v.hosts.len(), v.certificates.len(),
		v.acls.len(), v.credentials.len(), v.ring.len(), v.quotas.len(), v.tunings.len(), v.counts.len(), len(v.Deleted),
	}
}

func TestDeletingANamespaceIsAsIfItHadNeverBeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		with, without := foundedMachine(t), foundedMachine(t)
		for _, name := range []string{"doom", "doomed-too"} { // its neighbours in every table
			c := creating(Namespace{Name: name, Hosts: []string{name + ".example"}})
			wantOutcome(t, with, c, nil)
			wantOutcome(t, without, c, nil)
		}
		wantOutcome(t, with, creating(Namespace{Name: "doomed", Hosts: []string{"doomed.example"}}), nil)
		var late []command
		for _, namespace := range rapid.SliceOfN(rapid.SampledFrom([]string{"doom", "doomed", "doomed-too"}), 0, 30).Draw(t, "namespaces") {
			c := furnishing(t, with, namespace)
			if submit(t, with, c); namespace == "doomed" {
				late = append(late, c)
			} else {
				submit(t, without, c)
			}
		}
		vacancy := Vacancy{"doomed", with.state.Namespace("doomed").ID}
		wantOutcome(t, with, command{DeleteNamespace: new(deleteNamespace(vacancy))}, nil)
		if got, want := tableSizes(with.state), tableSizes(without.state); !slices.Equal(got, want) {
			t.Fatalf("the tables have %v rows, want %v", got, want)
		}
		with = restored(t, with.Snapshot())
		wantOutcome(t, with, creating(Namespace{Name: "doomed"}), ErrConflict)
		wantOutcome(t, with, command{ReleaseName: new(releaseName(vacancy))}, nil)
		if bytes.Contains(with.Snapshot(), []byte(`"doomed"`)) {
			t.Fatalf("a trace is left: %s", with.Snapshot())
		}

		wantOutcome(t, with, creating(Namespace{Name: "doomed"}), nil)
		before := with.Snapshot()
		for _, c := range append(late, command{RenewKey: &renewKey{RuleKey: RuleKey{Namespace: "doomed", Name: RootRule}}}, command{DeleteNamespace: new(deleteNamespace(vacancy))}) {
			if submit(t, with, c).refusal == nil || !bytes.Equal(with.Snapshot(), before) {
				t.Fatalf("a node that had not heard of the deletion changed the successor with %+v", c.operation())
			}
		}
		current := topicIn("doomed", "a", 1)
		current.Generation = 1
		wantOutcome(t, with, current, nil)
	})
}

func TestAnSKUTakesUpToItsLimitsAndNoMore(t *testing.T) {
	const day = 24 * 3600 * 1000
	for _, c := range []struct {
		sku                                                SKU
		topics, partitions, inAll, groups, days, megabytes int
		growth                                             error
	}{{Standard, 10, 32, 0, 20, 7, 1, ErrLimit}, {Premium, 100, 100, 200, 100, 90, 1, nil}, {Dedicated, 1000, 1024, 2000, 1000, 90, 20, nil}} {
		m := foundedMachine(t)
		wantOutcome(t, m, creating(Namespace{Name: "a", SKU: c.sku, Units: Units{Capacity: 1}}), nil)
		// from up to the limit passes, and the next fails.
		upTo := func(from, limit int, try func(i int) command) {
			t.Helper()
			for i := from; i <= limit; i++ {
				wantOutcome(t, m, try(i), nil)
			}
			wantOutcome(t, m, try(limit+1), ErrLimit)
		}
		wantOutcome(t, m, topicIn("a", "first", 1), nil)
		first := m.state.Topic("a", "first").key()
		setting := func(name string) func(int) command {
			return func(i int) command {
				return command{AlterTopic: &alterTopic{topicKey: first, Changes: []ConfigChange{{Name: name, Value: fmt.Sprint(i)}}}}
			}
		}
		group := func(name string) command {
			return command{PutConsumerGroup: &putConsumerGroup{topicKey: first, ConsumerGroup: ConsumerGroup{Name: name}}}
		}
		upTo(c.days*day, c.days*day, setting("retention.ms"))
		wantOutcome(t, m, setting("retention.ms")(-1), ErrLimit)
		upTo(c.megabytes<<20+12, c.megabytes<<20+12, setting("max.message.bytes"))
		upTo(50, 50, func(i int) command { return group(strings.Repeat("g", i)) })
		upTo(3, c.groups, func(i int) command { return group(fmt.Sprint(i)) })
		upTo(2, 12, func(i int) command { return command{PutRule: &putRule{newRule("a", "", fmt.Sprint(i), Send)}} })
		upTo(1, 12, func(i int) command { return command{PutRule: &putRule{newRule("a", "first", fmt.Sprint(i), Send)}} })
		wantOutcome(t, m, command{PutRule: &putRule{newRule("a", "", "2", Listen)}}, nil)
		wantOutcome(t, m, command{GrowTopic: &growTopic{topicKey: first, Total: 2}}, c.growth)
		upTo(2, c.topics, func(i int) command { return topicIn("a", fmt.Sprint(i), 1) })

		wantOutcome(t, m, creating(Namespace{Name: "b", SKU: c.sku, Units: Units{Capacity: 1}}), nil)
		upTo(c.partitions, c.partitions, func(i int) command { return topicIn("b", fmt.Sprint(i), int32(i)) })
		if rest := int32(c.inAll - c.partitions); c.inAll > 0 {
			wantOutcome(t, m, topicIn("b", "rest", rest), nil)
			wantOutcome(t, m, topicIn("b", "more", 1), ErrLimit)
			wantOutcome(t, m, updating(m, "b", func(n *Namespace) { n.Units.Capacity = 2 }), nil)
			wantOutcome(t, m, topicIn("b", "more", 1), nil)
			wantOutcome(t, m, updating(m, "b", func(n *Namespace) { n.Units.Capacity = 1 }), ErrLimit)
		}
		wantOutcome(t, m, updating(m, "a", func(n *Namespace) { n.SKU = "" }), nil)
		wantOutcome(t, m, setting("retention.ms")(-1), nil)
		wantOutcome(t, m, updating(m, "a", func(n *Namespace) { n.SKU = c.sku }), ErrLimit)
		if limits := m.state.Namespace("a").Limits(); !reflect.ValueOf(limits).IsZero() {
			t.Errorf("without an SKU, the limits are %+v", limits)
		}
	}
}
