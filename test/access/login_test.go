package access

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/test/issuer"
)

func TestALoginBindsToOneNamespace(t *testing.T) {
	s := start(t)
	for _, namespace := range namespaces[1:] {
		s.assign(namespace, cluster.RoleAssignment{Assignee: "ada", Role: cluster.DataReceiver})
		s.assign(namespace, cluster.RoleAssignment{Assignee: "CN=till", Issuer: cluster.CertificateIssuer, Role: cluster.DataSender})
		s.addUser(namespace, "alice")
	}
	key := func(host string) access.ConnectionString { return s.key("shop", host, access.Listen) }
	token := func(audience ...string) access.Credential {
		return bearer(s.corp.Token("ada", issuer.Claims{"aud": audience}))
	}
	user := func(name string) access.Credential { return access.Credential{User: name, Password: "pencil"} }
	till := s.certificate("till")
	for _, c := range []struct {
		want, what string
		client
		only string
	}{
		{"shop", "a key alone", client{Credential: plain(key("127.0.0.1"))}, ""},
		{"shop", "a SAS token alone", client{Credential: sas(key("elsewhere.example"))}, ""},
		{"shop", "names that agree", client{Credential: sas(key("Shop.Example")), host: "shop.localhost"}, ""},
		{refused, "a key with another's host", client{Credential: plain(key("bank.example"))}, ""},
		{refused, "a SAS token with another's host", client{Credential: sas(key("default.localhost"))}, ""},
		{refused, "a key at another's host", client{Credential: plain(key("localhost")), host: "bank.example"}, ""},
		{refused, "a key at another's SNI", client{Credential: sas(key("shop.example")), sni: "bank.example"}, ""},
		{refused, "a token put for another's host", client{Credential: sas(key("localhost")), audience: "bank.example"}, "amqp"},
		{"shop", "a rule's name", client{Credential: access.Credential{User: "shop/Listen", Password: key("").Key}}, "amqp http"},
		{refused, "a rule's name in another", client{Credential: access.Credential{User: "bank/Listen", Password: key("").Key}}, "amqp http"},

		{"default", "a user", client{Credential: user("alice")}, ""},
		{"shop", "a user's prefix", client{Credential: user("shop/alice")}, ""},
		{"bank", "a user's SNI", client{Credential: user("alice"), sni: "bank.example"}, ""},
		{refused, "a prefix at another's host", client{Credential: user("shop/alice"), host: "bank.example"}, ""},
		{refused, "a prefix of none", client{Credential: user("nowhere/alice")}, ""},
		{refused, "a wrong password", client{Credential: access.Credential{User: "alice", Password: "eraser"}}, ""},

		{"default", "OAuth", client{Credential: token("caudal")}, ""},
		{"shop", "OAuth's audience", client{Credential: token("https://shop.localhost")}, ""},
		{"bank", "OAuth at a host", client{Credential: token("caudal"), host: "bank.localhost"}, ""},
		{"bank", "OAuth with a port", client{Credential: token("caudal"), host: "bank.example:8443"}, "http websocket"},
		{"shop", "OAuth's extension", client{Credential: token("caudal"), extension: "shop"}, "kafka"},
		{"shop", "OAuth put for a host", client{Credential: token("caudal"), audience: "shop.localhost:5671"}, "amqp"},
		{refused, "an extension of none", client{Credential: token("caudal"), extension: "nowhere"}, "kafka"},
		{refused, "another service's audience", client{Credential: token("https://vault.example")}, ""},
		{refused, "two audiences", client{Credential: token("shop.example", "bank.example")}, ""},
		{refused, "an audience at another's host", client{Credential: token("shop.example"), host: "bank.example"}, ""},
		{refused, "SNI and host apart", client{Credential: token("caudal"), sni: "shop.example", host: "bank.example"}, "amqp websocket http"},
		{refused, "another issuer's subject", client{Credential: bearer(s.partner.Token("ada"))}, ""},
		{refused, "a subject like a certificate's", client{Credential: bearer(s.corp.Token("CN=till"))}, ""},

		{"default", "a certificate", client{certificate: till}, ""},
		{"shop", "a certificate at a host", client{certificate: till, host: "shop.example"}, ""},
		{"shop", "a key with a certificate", client{Credential: plain(key("localhost")), certificate: till}, ""},
		{refused, "a certificate without a role", client{certificate: s.certificate("stranger")}, ""},
		{refused, "a certificate for another's page", client{certificate: till, origin: "https://evil.example"}, "websocket"},
		{refused, "nothing", client{host: "shop.example"}, ""},
	} {
		s.expectIn(c.want, c.what, c.client, append([]string(nil), strings.Fields(c.only)...)...)
	}
	s.expect("a path's namespace", s.ask(client{Credential: token("caudal")}, "GET /api/v1/namespaces/bank/topics"), "200")
	s.expect("a write for another's page", s.ask(client{certificate: till, origin: "https://evil.example"}, "POST /orders/messages {}"), "401")
	s.expect("a second namespace", must(s.amqp(client{Credential: sas(key("localhost"))}, false)).put("localhost/other", sas(s.key("bank", "localhost", access.Listen)).Token), "unauthorized")
}

func TestDevAdmitsAnonymousClientsToTheNamespaceThatTheyName(t *testing.T) {
	s := start(t, func(c *node.Config) { c.Dev = true })
	emulator := access.ConnectionString{Host: "bank.localhost", KeyName: cluster.RootRule, Key: access.EmulatorKey}
	s.expectIn("default", "anonymous", client{})
	s.expectIn("shop", "anonymous", client{host: "shop.localhost"})
	s.expectIn("bank", "the emulator's key", client{Credential: plain(emulator)})
	s.expect("its keys", s.ask(client{}, "GET /api/v1/namespaces/shop/rules"), "403")
}

// open connects over Kafka and AMQP, and returns a check of what both get from then on.
func (s *site) open(c client) func(what string, allowed bool) {
	overKafka, overAMQP := s.kafka(c), must(s.amqp(c, false))
	check := func(what string, allowed bool) {
		s.t.Helper()
		for _, request := range []func() (int, error){overKafka, overAMQP.partitions} {
			if _, err := request(); allowed {
				s.expect(what, err, "<nil>")
			} else {
				s.expect(what, err, "uthoriz")
			}
		}
	}
	check("at first", true)
	return check
}

func TestADeletedNamespaceTakesItsSessionsAlong(t *testing.T) {
	s := start(t, func(c *node.Config) { c.Dev = true })
	people := func() {
		s.assign("shop", cluster.RoleAssignment{Assignee: "ada", Role: cluster.DataOwner})
		s.addUser("shop", "alice")
	}
	people()
	var checks []func(string, bool)
	for _, c := range []access.Credential{{}, plain(s.key("shop", "localhost", access.Manage)), bearer(s.corp.Token("ada")), {User: "shop/alice", Password: "pencil"}} {
		checks = append(checks, s.open(client{Credential: c, host: "shop.example"}))
	}
	s.check(s.Cluster().DeleteNamespace(s.ctx, s.Cluster().View().Namespace("shop")))
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		// The name is free once the groups and transactions under it are forgotten.
		_, err := s.Cluster().CreateNamespace(s.ctx, cluster.Namespace{Name: "shop", Hosts: []string{"shop.example"}})
		if err == nil || time.Now().After(deadline) {
			s.check(err)
			break
		}
	}
	must(s.Cluster().CreateTopic(s.ctx, cluster.NewTopic{Namespace: "shop", Name: "orders", Partitions: 2}, false))
	people()
	for _, check := range checks {
		check("in its successor", false)
	}
}

func TestChangesReachOpenConnections(t *testing.T) {
	s := start(t)
	role := cluster.RoleAssignment{Assignee: "team", Role: cluster.DataReceiver}
	s.assign("shop", role)
	keyed := client{Credential: plain(s.key("shop", "localhost", access.Listen))}
	member := client{Credential: bearer(s.corp.Token("ada", issuer.Claims{"groups": []string{"team"}})), host: "shop.example"}
	byKey, byRole := s.open(keyed), s.open(member)

	s.change("shop", func(a *cluster.Access) { a.Roles = nil })
	byRole("without the role", false)
	s.assign("shop", role)
	byRole("with it again", true)
	deny := []cluster.ACL{{Principal: "User:corp:ada", Host: "*", Action: cluster.ACLAll, Deny: true, Resource: cluster.Resource{Kind: cluster.TopicResource, Name: "*"}}}
	s.check(s.Cluster().CreateACLs(s.ctx, "shop", deny))
	byRole("with a deny", false)
	s.check(s.Cluster().DeleteACLs(s.ctx, "shop", deny))

	s.change("shop", func(a *cluster.Access) { a.KeysOff = true })
	byKey("with keys off", false)
	byRole("with keys off", true)
	s.expectIn(refused, "with keys off", keyed)
	s.expect("with keys off", s.ask(keyed, "POST /orders/messages {}"), "turned its access keys off")

	s.change("shop", func(a *cluster.Access) { a.KeysOff, a.DenyByDefault = false, true })
	byKey("denied by default, with no rule", true)
	s.change("shop", func(a *cluster.Access) { a.AllowedIPs = []netip.Prefix{must(cluster.ParseIPRule("192.0.2.7/24"))} })
	for c, check := range map[client]func(string, bool){keyed: byKey, member: byRole} {
		check("from another address", false)
		s.expectIn(refused, "from another address", c)
	}
	guess := client{Credential: access.Credential{User: keyed.User, Password: strings.Replace(keyed.Password, "AccessKey=", "AccessKey=x", 1)}}
	s.expect("a right key from there", s.ask(keyed, "GET /api/v1/session"), s.ask(guess, "GET /api/v1/session"))
	s.expect("the operator", s.ask(s.operator(), "GET /api/v1/namespaces/shop/rules"), "200")
	s.change("shop", func(a *cluster.Access) { a.AllowedIPs = append(a.AllowedIPs, must(cluster.ParseIPRule(" 127.0.0.1"))) })
	byRole("from an allowed address", true)
	s.expect("the rules for a reader", s.ask(member, "GET /api/v1/namespaces/shop"), `"allowed_ips":["127.0.0.1"]`)
	s.expect("the rules for the operator", s.ask(s.operator(), "GET /api/v1/namespaces/shop"), "192.0.2.0/24")

	must(s.Cluster().RenewKey(s.ctx, cluster.RuleKey{Namespace: "shop", Name: "Listen"}, cluster.PrimaryKey))
	byKey("with a renewed key", true)
	s.expectIn(refused, "the old key", keyed)
}

func TestRolesOnLessThanANamespace(t *testing.T) {
	s := start(t)
	const here = cluster.DefaultNamespace
	must(s.Cluster().CreateTopic(s.ctx, cluster.NewTopic{Namespace: here, Name: "payroll", Partitions: 1}, false))
	must(s.Cluster().PutConsumerGroup(s.ctx, s.Cluster().View().Topic(here, "orders"), "billing"))
	s.assign(here, cluster.RoleAssignment{Assignee: "ada", Kind: cluster.SubjectKind, Role: cluster.DataReceiver, Topic: "orders", Group: "billing"})
	s.assign(here, cluster.RoleAssignment{Assignee: "ada", Role: cluster.DataSender, Topic: "payroll"})
	s.assign(here, cluster.RoleAssignment{Assignee: "ada", Kind: cluster.GroupKind, Role: cluster.DataOwner})
	ada := client{Credential: bearer(s.corp.Token("ada"))}
	h := must(s.amqp(ada, false))
	s.check(h.put("localhost/payroll", ada.Token))
	for address, want := range map[string]string{
		"orders/ConsumerGroups/Billing": "<nil>", "orders/ConsumerGroups/$Default": "unauthorized", "payroll/ConsumerGroups/$Default": "unauthorized",
	} {
		_, err := h.NewReceiver(s.ctx, address+"/Partitions/0", nil)
		s.expect(address, err, want)
	}
	for request, want := range map[string]string{
		"POST /payroll/messages {}": "201", "POST /orders/messages {}": "401",
		"GET /api/v1/namespaces/default/rules": "403",
	} {
		s.expect(request, s.ask(ada, request), want)
	}

	roles := func() int { return len(s.Cluster().View().Namespace(here).Access.Roles) }
	s.check(s.Cluster().DeleteConsumerGroup(s.ctx, s.Cluster().View().Topic(here, "orders"), "Billing"))
	s.expect("the roles without the group", roles(), "2")
	s.check(s.Cluster().DeleteTopic(s.ctx, s.Cluster().View().Topic(here, "payroll")))
	_, err := s.Cluster().UpdateNamespace(s.ctx, here, func(n *cluster.Namespace) error {
		n.Access.Roles = []cluster.RoleAssignment{{Assignee: "ada", Role: cluster.DataOwner, Topic: "payroll"}}
		return nil
	})
	s.expect("a role that comes after the deletion", err, cluster.ErrUnknownTopic.Error())
	must(s.Cluster().CreateTopic(s.ctx, cluster.NewTopic{Namespace: here, Name: "payroll", Partitions: 1}, false))
	s.expect("a successor", h.send("payroll", amqp.NewMessage(nil)), "unauthorized")
}

func TestARevokedPublisher(t *testing.T) {
	s := start(t)
	key := s.key(cluster.DefaultNamespace, "localhost", access.Send)
	token := access.SignSAS("sb://localhost/orders/publishers/till-7", key.KeyName, key.Key, time.Now().Add(time.Hour))
	byToken := must(s.amqp(client{}, false))
	s.check(byToken.put("localhost/orders/publishers/till-7", token))
	link := must(byToken.NewSender(s.ctx, "orders/Publishers/till-7", nil))
	byKey, event := must(s.amqp(client{Credential: plain(key)}, false)), amqp.NewMessage(nil)
	revoke := func(revoked bool) {
		must(s.Cluster().RevokePublisher(s.ctx, s.Cluster().View().Topic(cluster.DefaultNamespace, "orders"), "Till-7", revoked))
	}

	revoke(true)
	s.expect("an open link", link.Send(s.ctx, event, nil), "is revoked")
	s.expect("a new link", byKey.send("orders/Publishers/TILL-7", event), "is revoked")
	s.expect("HTTP", s.ask(client{Credential: bearer(token)}, "POST /orders/publishers/tILL-7/messages {}"), "401")
	s.expect("around the publisher", s.ask(client{Credential: bearer(token)}, "POST /orders/messages {}"), "401")
	s.check(byKey.send("orders/Publishers/till-8", event))
	revoke(false)
	s.check(byToken.send("orders/Publishers/till-7", event))
	s.expect("HTTP", s.ask(client{Credential: bearer(token)}, "POST /orders/publishers/till-7/messages {}"), "201")
}

func TestFailedLoginsAreLimitedAndAudited(t *testing.T) {
	s := start(t, func(c *node.Config) { c.Login.Failures = 4 })
	s.addUser("shop", "alice")
	good, wrong := s.key("shop", "shop.example", access.Send), s.key("shop", "shop.example", access.Send)
	wrong.Key = "hunter2"
	as := func(c access.Credential) string { return s.ask(client{Credential: c}, "GET /api/v1/session") }
	s.expect("a wrong password", as(access.Credential{User: "shop/alice", Password: "hunter2"}), "401")
	s.expect("the right one after it", as(access.Credential{User: "shop/alice", Password: "pencil"}), "429")
	s.expect("a wrong key", as(plain(wrong)), "401")
	var last string
	for range 10 {
		last = as(plain(wrong))
	}
	s.expect("more of them", last, "429")
	s.expectIn("shop", "a right key meanwhile", client{Credential: sas(good)})
	s.expect("a listing", s.ask(client{Credential: sas(good)}, "GET /api/v1/namespaces/shop/topics"), "200")
	s.expect("keys", s.ask(client{Credential: sas(good)}, "GET /api/v1/namespaces/shop/rules"), "403")

	var log string
	for s.ctx.Err() == nil && !strings.Contains(log, "access denied") {
		log = s.ask(s.operator(), "GET /api/v1/namespaces/shop/audit?kind=refusal")
		time.Sleep(20 * time.Millisecond)
	}
	for _, want := range []string{"login refused", "User:alice", "Rule:Send", "127.0.0.1", "Manage right"} {
		s.expect("the audit log", log, want)
	}
	s.expect("a secret in it", strings.Contains(log, "hunter2"), "false")
}

func TestANodeServesWhileAnIssuerIsDown(t *testing.T) {
	s := start(t)
	s.corp.Down.Store(true)
	boss := client{Credential: bearer(s.corp.Token("boss"))}
	s.expect("its token", s.ask(boss, "GET /api/v1/cluster"), "503")
	s.expectIn("shop", "a key", client{Credential: plain(s.key("shop", "localhost", access.Send))}, "kafka")
	s.corp.Down.Store(false)
	s.expect("its token afterwards", s.ask(boss, "GET /api/v1/cluster"), "200")
	s.expect("another issuer's boss", s.ask(client{Credential: bearer(s.partner.Token("boss"))}, "GET /api/v1/cluster"), "401")
}
