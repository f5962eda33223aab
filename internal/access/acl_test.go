package access_test

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

func allow(principal string, action cluster.Action, kind cluster.ResourceKind, name string) cluster.ACL {
	return cluster.ACL{Principal: principal, Host: "*", Resource: cluster.Resource{Kind: kind, Name: name}, Action: action}
}

func deny(principal string, action cluster.Action, kind cluster.ResourceKind, name string) cluster.ACL {
	a := allow(principal, action, kind, name)
	a.Deny = true
	return a
}

func allowAll(principal string) []cluster.ACL {
	return []cluster.ACL{
		allow(principal, cluster.ACLAll, cluster.TopicResource, "*"), allow(principal, cluster.ACLAll, cluster.GroupResource, "*"),
		allow(principal, cluster.ACLAll, cluster.TransactionResource, "*"), allow(principal, cluster.ACLAll, cluster.ClusterResource, cluster.ClusterName),
	}
}

func (d directory) setACLs(acls ...cluster.ACL) {
	const namespace = cluster.DefaultNamespace
	d.check(d.DeleteACLs(d.t.Context(), namespace, slices.Collect(d.View().ACLs(namespace))))
	d.check(d.CreateACLs(d.t.Context(), namespace, acls))
}

func (d directory) rule(name string, rights access.Right) access.Principal {
	rule := must(d.PutRule(d.t.Context(), cluster.RuleKey{Namespace: cluster.DefaultNamespace, Name: name}, rights))
	return must(d.authority().LoginKey(name, rule.Keys[0], ""))
}

func TestAUserHasNothingWithoutACLsAndNeverTheKeys(t *testing.T) {
	d := openDirectory(t, "ada")
	ada := d.login("ada")
	expect := func(when string, may func(access.Operation) bool) {
		t.Helper()
		for op := range access.Operations {
			if err := access.Check(d.View(), &ada, op, "orders"); errors.Is(err, access.ErrDenied) == may(op) {
				t.Errorf("%s, operation %d: %v", when, op, err)
			}
		}
	}
	nothing, allButKeys := func(access.Operation) bool { return false }, func(op access.Operation) bool { return op != access.ManageRules }
	expect("without ACLs", nothing)
	d.setACLs(allowAll("User:ada")...)
	expect("with every ACL", allButKeys)
	password := access.Password{Mechanism: cluster.ScramSHA256, Salt: salt, Salted: eraser, Iterations: 4096}
	d.put("ada", password)
	expect("with a new password", allButKeys)
	d.check(d.AlterCredentials(t.Context(), nil, []cluster.CredentialKey{{Namespace: ada.Namespace, User: "ada", Mechanism: cluster.ScramSHA256}}))
	expect("once deleted", nothing)
	d.put("ada", password)
	expect("with a successor", nothing)
}

func TestADenyNarrowsARuleAndAnAllowNeverWidensOne(t *testing.T) {
	d := openDirectory(t)
	app, other, admin := d.rule("app", access.Send), d.rule("other", access.Send), d.rule("admin", access.Manage)
	d.setACLs(append(allowAll(cluster.Everyone), deny("Rule:app", cluster.ACLWrite, cluster.TopicResource, "orders"),
		deny("User:other", cluster.ACLAll, cluster.TopicResource, "*"), deny(cluster.Everyone, cluster.ACLAll, cluster.TopicResource, "payroll"))...)
	for p, want := range map[*access.Principal]string{&app: "false true false false", &other: "true true false false", &admin: "true true true true"} {
		may := func(op access.Operation, topic string) bool { return access.Allows(d.View(), p, op, topic) }
		if got := fmt.Sprint(may(access.Produce, "orders"), may(access.Produce, "refunds"), may(access.Produce, "payroll"), may(access.Consume, "orders")); got != want {
			t.Errorf("%s: %s, want %s", p.Name, got, want)
		}
	}
}

func TestTheCheckAllocatesNothing(t *testing.T) {
	d := openDirectory(t, "ada")
	prefixed := allow("User:ada", cluster.ACLWrite, cluster.TopicResource, "ord")
	prefixed.Prefixed = true
	d.setACLs(prefixed, deny(cluster.Everyone, cluster.ACLAll, cluster.TopicResource, "payroll"))
	ada, app, view := d.login("ada"), d.rule("app", access.Send), d.View()
	ada.Host = netip.IPv6Loopback()
	for _, p := range []*access.Principal{&ada, &app} {
		if n := testing.AllocsPerRun(1000, func() {
			if access.Check(view, p, access.Produce, "orders") != nil || access.Allows(view, p, access.Produce, "payroll") {
				t.Fatal("a wrong answer")
			}
		}); n > 0 {
			t.Errorf("%s: %v allocations", p.Name, n)
		}
	}
}

// powers lists what a user may do on topics, in a world of few names and hosts.
func powers(view *cluster.View, user string) map[string]bool {
	may := map[string]bool{}
	for _, name := range []string{"a", "b", "c", "aa", "ab", "ac", "ba", "bb", "bc", "aac", "abc", "bac", "bbc"} {
		for _, host := range []string{"127.0.0.1", "127.0.0.2"} {
			verdict := view.Verdict(cluster.DefaultNamespace, "User:"+user, netip.MustParseAddr(host), cluster.Resource{Kind: cluster.TopicResource, Name: name})
			for _, action := range []cluster.Action{cluster.ACLRead, cluster.ACLWrite, cluster.ACLDescribe} {
				if verdict.Permits(action) {
					may[name+" "+host+" "+action.String()] = true
				}
			}
		}
	}
	return may
}

func TestAUserHandsOutOnlyWhatItHolds(t *testing.T) {
	d := openDirectory(t, "ada")
	ada := d.login("ada")
	randomACL := rapid.Custom(func(t *rapid.T) cluster.ACL {
		a := allow(rapid.SampledFrom([]string{"User:ada", "User:bob", cluster.Everyone}).Draw(t, "principal"),
			rapid.SampledFrom([]cluster.Action{cluster.ACLAll, cluster.ACLRead, cluster.ACLWrite, cluster.ACLDescribe}).Draw(t, "action"),
			cluster.TopicResource, rapid.StringMatching(`\*|[ab]{1,2}`).Draw(t, "name"))
		a.Host = rapid.SampledFrom([]string{"*", "127.0.0.1"}).Draw(t, "host")
		a.Deny, a.Prefixed = rapid.IntRange(0, 2).Draw(t, "deny") == 2, rapid.Bool().Draw(t, "prefixed")
		return a
	})
	alterCluster, handedOut := allow("User:ada", cluster.ACLAlter, cluster.ClusterResource, cluster.ClusterName), 0
	rapid.Check(t, func(rt *rapid.T) {
		acls, wanted := rapid.SliceOfN(randomACL, 2, 8).Draw(rt, "ACLs"), rapid.SliceOfN(randomACL, 6, 6).Draw(rt, "wanted")
		d.setACLs(append(acls, alterCluster)...)
		before := d.View()
		grantor, own := must(access.NewGrantor(before, &ada)), powers(before, "ada")
		within := func(what string, gained map[string]bool) {
			for power := range gained {
				if handedOut++; !own[power] {
					rt.Fatalf("%s gives %s, which the grantor lacks", what, power)
				}
			}
		}
		if grantor.CheckPassword("bob") == nil {
			within("a password", powers(before, "bob"))
		}
		// Taking away is always permitted, and would hide a gain.
		acls = slices.DeleteFunc(acls, func(a cluster.ACL) bool { return a.Deny && grantor.CheckDelete(a) == nil })
		d.setACLs(append(acls, slices.DeleteFunc(wanted, func(a cluster.ACL) bool { return a.Deny || grantor.CheckCreate(a) != nil })...)...)
		for _, user := range []string{"ada", "bob"} {
			gained, had := powers(d.View(), user), powers(before, user)
			maps.DeleteFunc(gained, func(power string, _ bool) bool { return had[power] })
			within("a change of ACLs", gained)
		}
	})
	if handedOut == 0 {
		t.Error("nothing was ever handed out")
	}
}
