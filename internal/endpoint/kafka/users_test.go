package kafka_test

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const scram256, scram512 = 1, 2

type (
	upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	deletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
)

func passwordOf(user string, mechanism int8, password string) upsertion {
	h := map[int8]func() hash.Hash{scram256: sha256.New, scram512: sha512.New}[mechanism]
	salted, _ := pbkdf2.Key(h, password, []byte("salt"), 4096, h().Size()) // fails only for other lengths
	return upsertion{Name: user, Mechanism: mechanism, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: salted}
}

func (c *conn) alterUser(deletions []deletion, upsertions ...upsertion) int16 {
	c.t.Helper()
	req := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: deletions, Upsertions: upsertions}
	results := c.roundTrip(req).(*kmsg.AlterUserSCRAMCredentialsResponse).Results
	equal(c.t, "results", len(results), 1)
	return results[0].ErrorCode
}

func (c *conn) users(names ...string) (text string) {
	c.t.Helper()
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{}
	for _, name := range names {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	for _, r := range c.roundTrip(req).(*kmsg.DescribeUserSCRAMCredentialsResponse).Results {
		text += fmt.Sprintf("%s error=%d", r.User, r.ErrorCode)
		for _, info := range r.CredentialInfos {
			text += fmt.Sprintf(" %d:%d", info.Mechanism, info.Iterations)
		}
		text += "; "
	}
	return text
}

// converse runs franz-go's side of a login, which also checks the server's proof. exchange returns nil for a refusal.
func (c *conn) converse(m sasl.Mechanism, handshake int16, exchange func(token []byte) []byte) {
	c.t.Helper()
	wantCode(c.t, c.roundTrip(&kmsg.SASLHandshakeRequest{Version: handshake, Mechanism: m.Name()}).(*kmsg.SASLHandshakeResponse).ErrorCode, nil)
	session, token, err := m.Authenticate(context.Background(), "localhost")
	for done := false; err == nil && !done; done, token, err = session.Challenge(token) {
		if token = exchange(token); token == nil {
			return
		}
	}
	must(c.t, err)
}

// loginAs returns the last step's outcome.
func (c *conn) loginAs(m sasl.Mechanism) (last *kmsg.SASLAuthenticateResponse) {
	c.t.Helper()
	c.converse(m, 1, func(token []byte) []byte {
		if last = c.roundTrip(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token}).(*kmsg.SASLAuthenticateResponse); last.ErrorCode != 0 {
			return nil
		}
		return last.SASLAuthBytes
	})
	return last
}

func withPassword(user, password string) sasl.Mechanism {
	return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
}

func (n *testNode) dialRoot() *conn {
	c := dial(n.t, n.addr)
	wantCode(n.t, c.login(n.Info().ConnectionString).ErrorCode, nil)
	return c
}

// dialUser creates the user, whose password is "secret".
func (n *testNode) dialUser(root *conn, name string) *conn {
	wantCode(n.t, root.alterUser(nil, passwordOf(name, scram256, "secret")), nil)
	c := dial(n.t, n.addr)
	wantCode(n.t, c.loginAs(withPassword(name, "secret")).ErrorCode, nil)
	return c
}

func TestUsersLogInUntilTheyAreDeleted(t *testing.T) {
	t.Parallel()
	n := startNode(t, withoutDev)
	root := n.dialRoot()
	root.createTopic("orders", 1)
	root.setACLs("User:ada * Allow Write Topic orders")
	wantCode(t, root.alterUser(nil, passwordOf("ada", scram256, "secret"), passwordOf("ada", scram512, "other")), nil)
	n.restart()

	root = n.dialRoot()
	equal(t, "users", root.users(), "ada error=0 1:4096 2:4096; ")
	equal(t, "named users", root.users("bob", "ada", "ada"), "bob error=91; ada error=92; ")
	short, long := n.dialTLS(), dial(t, n.addr)
	wantCode(t, short.loginAs(withPassword("ada", "secret")).ErrorCode, nil)
	long.converse(scram.Auth{User: "ada", Pass: "other"}.AsSha512Mechanism(), 0, func(token []byte) []byte {
		long.write(framed(token))
		return long.readFrame()
	})
	short.produce("orders", batchOf("event"))

	wantCode(t, root.alterUser([]deletion{{Name: "ada", Mechanism: scram256}}), nil)
	wantCode(t, produced(short.roundTrip(produceRequest("orders", batchOf("event"))))[0].ErrorCode, kerr.TopicAuthorizationFailed)
	long.produce("orders", batchOf("event"))
}

func TestAWrongPasswordAndAnUnknownUserFailAlike(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.dialUser(n.dialRoot(), "ada")
	messages := map[string]bool{}
	for _, m := range []sasl.Mechanism{withPassword("ada", "wrong"), withPassword("bob", "secret"), scram.Auth{User: "ada", Pass: "secret"}.AsSha512Mechanism()} {
		c := dial(t, n.addr)
		refusal := c.loginAs(m)
		wantCode(t, refusal.ErrorCode, kerr.SaslAuthenticationFailed)
		messages[fmt.Sprint(c.received, *refusal.ErrorMessage)] = true
		c.wantClosed()
	}
	equal(t, "kinds of refusal", len(messages), 1)

	halfway := dial(t, n.addr)
	halfway.converse(withPassword("ada", "secret"), 1, func(token []byte) []byte {
		halfway.roundTrip(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: token})
		return nil
	})
	halfway.send(&kmsg.MetadataRequest{})
	halfway.wantClosed()
}

func TestRefusedUsersAreNotStored(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	root, good := n.dialRoot(), passwordOf("ada", scram256, "secret")
	for _, spoil := range []func(*upsertion){
		func(u *upsertion) { u.Name = "" }, func(u *upsertion) { u.Name = "*" }, func(u *upsertion) { u.Name = "shop/ada" },
		func(u *upsertion) { u.Name = "Rule:app" }, func(u *upsertion) { u.Name = "\xff" }, func(u *upsertion) { u.Name = strings.Repeat("x", 257) },
		func(u *upsertion) { u.Iterations = 4095 }, func(u *upsertion) { u.Iterations = 16385 },
		func(u *upsertion) { u.Salt = nil }, func(u *upsertion) { u.SaltedPassword = nil },
	} {
		bad := good
		spoil(&bad)
		wantCode(t, root.alterUser(nil, bad), kerr.UnacceptableCredential)
	}
	wantCode(t, root.alterUser(nil, upsertion{Name: "ada", Mechanism: 3}), kerr.UnsupportedSaslMechanism)
	wantCode(t, root.alterUser(nil, good, good), kerr.DuplicateResource)
	wantCode(t, root.alterUser([]deletion{{Name: "ada", Mechanism: scram512}}, good), kerr.ResourceNotFound)

	anonymous := dial(t, n.addr)
	wantCode(t, anonymous.alterUser(nil, good), kerr.ClusterAuthorizationFailed)
	wantCode(t, anonymous.createACL("User:ada * Allow All Topic *"), kerr.ClusterAuthorizationFailed)
	equal(t, "users", root.users(), "")
	equal(t, "ACLs", root.acls(anyACL()), "")
}

func TestWhatOneNodeIsToldOfUsersHoldsOnAll(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.place("orders", [][]int32{{1, 2, 3}})
	root := c.dial(c.Node(1))
	root.login(c.Node(1).Info().ConnectionString)
	var conns []*conn
	for _, n := range c.Nodes {
		name := fmt.Sprint("user-", n.ID)
		wantCode(t, root.alterUser(nil, passwordOf(name, scram256, "secret")), nil)
		user := c.dialBalanced(n)
		wantCode(t, user.loginAs(withPassword(name, "secret")).ErrorCode, nil)
		wantCode(t, root.createACL("User:"+name+" * Allow Write Topic orders"), nil)
		user.produce("orders", batchOf("event"))
		conns = append(conns, user)
	}
	wantCode(t, root.alterQuota("user=user-3", "producer_byte_rate", 100), nil)
	equal(t, "quotas at node 3", c.dial(c.Node(3)).quotas(false), "user=user-3 producer_byte_rate=100; ")
	equal(t, "throttled", conns[2].throttleOfProduce(200) > 0, true)

	c.Node(1).Kill()
	root = c.dial(c.Node(3))
	root.login(c.Node(3).Info().ConnectionString)
	c.awaitCode(nil, func() int16 { return root.createACL("User:* * Deny Write Topic *") })
	c.awaitCode(kerr.TopicAuthorizationFailed, func() int16 {
		return produced(conns[1].roundTrip(produceRequest("orders", batchOf("event"))))[0].ErrorCode
	})

	c.Node(3).Kill()
	eventually(t, "node 2 knows that it is alone", func() bool { return c.Node(2).Cluster().Controller() < 0 })
	wantCode(t, c.dial(c.Node(2)).loginAs(withPassword("user-2", "secret")).ErrorCode, nil)
}
