package kafka_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/access/oidc"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/test/issuer"
)

// A saslLogin is one of a single step.
type saslLogin struct {
	mechanism string
	message   []byte
}

func byKey(cs access.ConnectionString) saslLogin { return saslLogin{"PLAIN", plainToken(cs.String())} }

func byBearer(token string) saslLogin {
	return saslLogin{"OAUTHBEARER", []byte("n,,\x01auth=Bearer " + token + "\x01\x01")}
}

func (c *conn) logInBy(l saslLogin) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	wantCode(c.t, c.roundTrip(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: l.mechanism}).(*kmsg.SASLHandshakeResponse).ErrorCode, nil)
	return c.roundTrip(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: l.message}).(*kmsg.SASLAuthenticateResponse)
}

// startWithRoles runs a node where each role is given to the subject of its own name.
func startWithRoles(t *testing.T) (*testNode, *issuer.Issuer) {
	idp := issuer.Start(t)
	n := startNode(t, withoutDev, func(c *node.Config) { c.Login.Issuers, c.Login.Failures = []oidc.Issuer{idp.Trust()}, 10_000 })
	_, err := n.Cluster().UpdateNamespace(t.Context(), cluster.DefaultNamespace, func(n *cluster.Namespace) error {
		for _, role := range []string{cluster.DataOwner, cluster.DataSender, cluster.DataReceiver, cluster.SchemaReader, cluster.SchemaContributor} {
			n.Access.Roles = append(n.Access.Roles, cluster.RoleAssignment{Assignee: role, Issuer: idp.URL, Role: role})
		}
		return nil
	})
	must(t, err)
	n.dialRoot().createTopic("orders", 2)
	return n, idp
}

// TestEveryRequestAsksOfTheACLsWhatKafkaDoes sees to it that each API key has a row.
func TestEveryRequestAgainstEveryCredential(t *testing.T) {
	t.Parallel()
	n, idp := startWithRoles(t)
	root := n.dialRoot()
	wantCode(t, root.commit("billing", nonMember, "orders", "", 0), nil)
	root.roundTrip(&kmsg.InitProducerIDRequest{TransactionalID: new("till"), TransactionTimeoutMillis: 60_000})
	_, err := n.Cluster().CreateNamespace(t.Context(), cluster.Namespace{Name: "bank"})
	must(t, err)
	key := func(namespace, host string, rights access.Right) access.ConnectionString {
		rule, err := n.Cluster().PutRule(t.Context(), cluster.RuleKey{Namespace: namespace, Name: rights.Names()[0]}, rights)
		must(t, err)
		return access.ConnectionString{Host: host, KeyName: rule.Name, Key: rule.Keys[0]}
	}
	own := func(rights access.Right) access.ConnectionString {
		return key(cluster.DefaultNamespace, "localhost", rights)
	}
	signed := func(cs access.ConnectionString, lasts time.Duration) saslLogin {
		return byKey(access.ConnectionString{Host: cs.Host, Signature: cs.Token(time.Now().Add(lasts))})
	}

	for what, l := range map[string]saslLogin{
		"none":                    {},
		"a wrong key":             byKey(access.ConnectionString{Host: "localhost", KeyName: cluster.RootRule, Key: "wrong"}),
		"an expired SAS token":    signed(own(manage), -time.Minute),
		"an expired OAuth token":  byBearer(idp.Token(cluster.DataOwner, issuer.Claims{"exp": 1})),
		"a token without a role":  byBearer(idp.Token("stranger")),
		"another namespace's key": byKey(key("bank", "default.localhost", manage)),
	} {
		for _, p := range permissions() {
			c := dial(t, n.addr)
			if l.message != nil && c.logInBy(l).ErrorCode != kerr.SaslAuthenticationFailed.Code {
				t.Fatalf("%s was not refused", what)
			}
			_, _ = c.Write(c.frame(p.request)) // The server may have closed already.
			c.wantClosed()
		}
	}

	// Under its own host, another namespace's key may do all, and none of it happens here.
	before, neighbour := n.Cluster().View(), dial(t, n.addr)
	wantCode(t, neighbour.logInBy(byKey(key("bank", "localhost", manage))).ErrorCode, nil)
	wantCode(t, neighbour.fetch(fetchRequest("orders", 0))[0].ErrorCode, kerr.UnknownTopicOrPartition)
	for _, p := range permissions() {
		neighbour.roundTrip(p.request)
	}
	state := func(v *cluster.View) []any {
		const here = cluster.DefaultNamespace
		return []any{slices.Collect(v.Topics(here)), slices.Collect(v.ACLs(here)), slices.Collect(v.Quotas(here))}
	}
	equal(t, "the metadata is as it was", reflect.DeepEqual(state(before), state(n.Cluster().View())), true)
	equal(t, "events stored", root.endOffset("orders"), 0)

	const all = send | listen | manage
	for what, holder := range map[string]struct {
		saslLogin
		rights access.Right
	}{
		"Send": {byKey(own(send)), send}, "Listen": {signed(own(listen), time.Hour), listen}, "Manage": {byKey(own(manage)), all},
		"a sender": {byBearer(idp.Token(cluster.DataSender)), send}, "a receiver": {byBearer(idp.Token(cluster.DataReceiver)), listen},
		"an owner":        {byBearer(idp.Token(cluster.DataOwner)), all},
		"a schema reader": {byBearer(idp.Token(cluster.SchemaReader)), 0}, "a schema contributor": {byBearer(idp.Token(cluster.SchemaContributor)), 0},
	} {
		c := dial(t, n.addr)
		wantCode(t, c.logInBy(holder.saslLogin).ErrorCode, nil)
		for _, p := range permissions() {
			want := len(p.needs) > 0 && (holder.rights == 0 || p.rights&^holder.rights != 0)
			if refuses(c.roundTrip(p.request)) != want {
				t.Errorf("%s for %s: want it refused: %v", kmsg.NameForKey(p.request.Key()), what, want)
			}
		}
	}
}

func TestAConnectionOutlivesItsTokenOnlyByLoggingInAgain(t *testing.T) {
	t.Parallel()
	n, idp := startWithRoles(t)
	end := time.Now().Add(3 * time.Second).Truncate(time.Second)
	brief := byBearer(idp.Token(cluster.DataSender, issuer.Claims{"exp": end.Unix()}))
	renewing, lapsing, changing := dial(t, n.addr), dial(t, n.addr), dial(t, n.addr)
	for _, c := range []*conn{renewing, lapsing, changing} {
		if lifetime := c.logInBy(brief).SessionLifetimeMillis; lifetime < 1 || lifetime > 3000 {
			t.Fatalf("the session lasts %d ms", lifetime)
		}
	}
	wantCode(t, changing.logInBy(byBearer(idp.Token(cluster.DataOwner))).ErrorCode, kerr.SaslAuthenticationFailed)
	changing.wantClosed()

	root, err := access.ParseConnectionString(n.Info().ConnectionString)
	must(t, err)
	signed := dial(t, n.addr)
	equal(t, "the lifetime with PLAIN", signed.logInBy(byKey(access.ConnectionString{Host: root.Host, Signature: root.Token(end)})).SessionLifetimeMillis, 0)

	time.Sleep(time.Until(end))
	wantCode(t, produced(signed.roundTrip(produceRequest("orders", batchOf("late"))))[0].ErrorCode, kerr.TopicAuthorizationFailed)
	lapsing.send(produceRequest("orders", batchOf("late")))
	lapsing.wantClosed()
	// As in Kafka, an idle connection may still log in again after the end.
	equal(t, "minutes left", renewing.logInBy(byBearer(idp.Token(cluster.DataSender))).SessionLifetimeMillis/60_000, 59)
	equal(t, "offset", produced(renewing.roundTrip(produceRequest("orders", batchOf("event"))))[0].BaseOffset, 0)
}
