package cluster

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	shortNames = rapid.StringMatching(`[ab*]{1,4}`)
	randomACL  = rapid.Custom(func(t *rapid.T) ACL {
		return ACL{
			Principal: rapid.SampledFrom([]string{"User:ada", "User:ad", Everyone}).Draw(t, "principal"),
			Host:      rapid.SampledFrom([]string{"*", "*", "127.0.0.1", "::1", "0:0:0:0:0:0:0:1"}).Draw(t, "host"),
			Resource: Resource{
				rapid.SampledFrom([]ResourceKind{TopicResource, GroupResource}).Draw(t, "kind"), shortNames.Draw(t, "name"), rapid.Bool().Draw(t, "prefixed"),
			},
			Action: Action(rapid.Int8Range(int8(ACLAll), int8(ACLAlterConfigs)).Draw(t, "action")), Deny: rapid.Bool().Draw(t, "deny"),
		}
	})
)

// naivelyPermits follows the description of Kafka's authorizer word by word.
func naivelyPermits(acls []ACL, principal, host string, kind ResourceKind, name string, action Action) (allowed bool) {
	implying := map[Action][]Action{ACLDescribe: {ACLRead, ACLWrite, ACLDelete, ACLAlter}, ACLDescribeConfigs: {ACLAlterConfigs}}
	for _, a := range acls {
		named := a.Prefixed && strings.HasPrefix(name, a.Name) || !a.Prefixed && (a.Name == name || a.Name == "*")
		switch {
		case !named, a.Kind != kind, a.Principal != principal && a.Principal != "User:*":
		case a.Host != "*" && netip.MustParseAddr(a.Host) != netip.MustParseAddr(host):
		case a.Deny && (a.Action == action || a.Action == ACLAll):
			return false
		case !a.Deny && (a.Action == action || a.Action == ACLAll || slices.Contains(implying[action], a.Action)):
			allowed = true
		}
	}
	return allowed
}

func TestTheACLIndexAgreesWithANaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, stored := foundedMachine(t), []ACL{}
		for range 4 {
			older, _ := m.view()
			was := slices.Collect(older.ACLs(DefaultNamespace))
			added := rapid.SliceOfN(randomACL, 1, 20).Draw(t, "added")
			stored = append(stored, added...)
			removed := append(rapid.SliceOfN(rapid.SampledFrom(stored), 0, 4).Draw(t, "removed"), randomACL.Draw(t, "absent"))
			stored = slices.DeleteFunc(stored, func(a ACL) bool { return slices.Contains(removed, a) })
			submit(t, m, command{CreateACLs: &createACLs{namespaceACLs{DefaultNamespace, added}}})
			submit(t, m, command{DeleteACLs: &deleteACLs{namespaceACLs{DefaultNamespace, removed}}})
			if !slices.Equal(was, slices.Collect(older.ACLs(DefaultNamespace))) {
				t.Fatalf("an older view changed")
			}
		}
		v := restored(t, m.Snapshot()).state
		if rapid.Bool().Draw(t, "without a restart") {
			v = m.state
		}
		listed := slices.Collect(v.ACLs(DefaultNamespace))
		if want := setOf(stored); !maps.Equal(setOf(listed), want) || len(listed) != len(want) || v.counts.get(DefaultNamespace)[aclCount] != len(want) {
			t.Fatalf("it lists %v, counts %v, and should hold %v", listed, v.counts.get(DefaultNamespace), want)
		}
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[ab*]{0,5}`), 10, 10).Draw(t, "names") {
			for _, host := range []string{"127.0.0.1", "::1", "127.0.0.2"} {
				verdict := v.Verdict(DefaultNamespace, "User:ada", netip.MustParseAddr(host), Resource{Kind: GroupResource, Name: name})
				for action := ACLRead; action <= ACLTwoPhaseCommit; action++ {
					if want := naivelyPermits(stored, "User:ada", host, GroupResource, name, action); verdict.Permits(action) != want {
						t.Fatalf("%s on %q from %s: want %v", action, name, host, want)
					}
				}
			}
			if verdict := v.Verdict("other", "User:ada", netip.Addr{}, Resource{Kind: GroupResource, Name: name}); verdict != (Verdict{}) {
				t.Fatalf("another namespace has %v", verdict)
			}
		}
	})
}

func TestAVerdictLooksAtFewOfTheMostACLs(t *testing.T) {
	m, comparisons := foundedMachine(t), 0
	m.state.acls = newTable[aclKey, *aclSet](func(a, b aclKey) bool { comparisons++; return a.less(b) })
	prefix := func(i int) ACL {
		return ACL{Principal: "User:ada", Host: "*", Resource: Resource{TopicResource, fmt.Sprint("team-", i), true}, Action: ACLRead}
	}
	for i := range MaxACLs {
		m.state.addACL(DefaultNamespace, prefix(i))
	}
	comparisons = 0
	verdict := m.state.Verdict(DefaultNamespace, "User:ada", netip.IPv6Loopback(), Resource{Kind: TopicResource, Name: "team-12345.orders"})
	if !verdict.Permits(ACLRead) || comparisons > 400 {
		t.Errorf("%v after %d comparisons", verdict, comparisons)
	}
	for i, want := range map[int]error{0: nil, MaxACLs: ErrLimit} {
		if o := submit(t, m, command{CreateACLs: &createACLs{namespaceACLs{DefaultNamespace, []ACL{prefix(i)}}}}); !errors.Is(o.refusal, want) {
			t.Errorf("ACL %d: %v, want %v", i, o.refusal, want)
		}
	}
}

func TestQuotasRankAsInKafka(t *testing.T) {
	user, client, anyone, none := QuotaPart{true, "ada"}, QuotaPart{true, "till"}, QuotaPart{Given: true}, QuotaPart{}
	ranked := [][2]QuotaPart{{user, client}, {user, anyone}, {user, none}, {anyone, client}, {anyone, anyone}, {anyone, none}, {none, client}, {none, anyone}}
	m := foundedMachine(t)
	set := func(parts [2]QuotaPart, d Direction, rate int) {
		submit(t, m, command{AlterQuota: &alterQuota{QuotaEntity{DefaultNamespace, parts[0], parts[1]}, map[Direction]int64{d: int64(rate)}}})
	}
	for i, parts := range ranked {
		set(parts, Producing, i+1)
	}
	set(ranked[6], Consuming, 100)
	for i, parts := range ranked {
		v := restored(t, m.Snapshot()).state
		producing, consuming := v.QuotaFor(DefaultNamespace, "ada", "till", Producing), v.QuotaFor(DefaultNamespace, "ada", "till", Consuming)
		if producing.Rates[Producing] != int64(i+1) || consuming.Rates[Consuming] != 100 {
			t.Errorf("rank %d: %v and %v", i+1, producing, consuming)
		}
		set(parts, Producing, 0)
	}
	set(ranked[6], Consuming, 0)
	if !m.state.quotas.empty() || !m.state.counts.empty() {
		t.Error("a quota without rates stays")
	}
}

func TestCredentialsAndSettingsAreBoundedAndOutlastARestart(t *testing.T) {
	m := foundedMachine(t)
	put := func(user string) command {
		return command{AlterCredentials: &alterCredentials{Put: []Credential{{
			CredentialKey{DefaultNamespace, user, ScramSHA512}, newID(), []byte{0, 255}, MinIterations, []byte("stored"), []byte("server"),
		}}}}
	}
	tuning := func(group string) command {
		return command{Tune: &tune{TuningKey: TuningKey{DefaultNamespace, true, group}, Changes: []ConfigChange{{Name: groupSession.Name, Value: "9000"}}}}
	}
	quota := func(user string) command {
		return command{AlterQuota: &alterQuota{QuotaEntity{Namespace: DefaultNamespace, User: QuotaPart{true, user}}, map[Direction]int64{Producing: 1}}}
	}
	for what, change := range map[counted]func(string) command{credentialCount: put, tuningCount: tuning, quotaCount: quota} {
		others := countLimits[what].most - 1
		m.state.count(DefaultNamespace, what, others)
		for i, step := range []struct {
			name string
			want error
		}{{"ada", nil}, {"bob", ErrLimit}, {"ada", nil}} {
			if o := submit(t, m, change(step.name)); !errors.Is(o.refusal, step.want) {
				t.Errorf("%s, step %d: %v", countLimits[what].of, i, o.refusal)
			}
		}
		m.state.count(DefaultNamespace, what, -others)
	}
	v := restored(t, m.Snapshot()).state
	if !reflect.DeepEqual(v.storePolicy(), m.state.storePolicy()) || v.counts.get(DefaultNamespace) != (counts{0, 1, 1, 1}) || v.ring.len() != 1 {
		t.Errorf("a restart made %v of %v", v.storePolicy(), m.state.storePolicy())
	}
	if session, heartbeat := v.GroupTimes(DefaultNamespace, "ada"); fmt.Sprint(session, heartbeat) != "9s 5s" {
		t.Errorf("the group's times are %v and %v", session, heartbeat)
	}
}
