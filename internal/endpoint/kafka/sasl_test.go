package kafka_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/endpoint/kafka"
)

func lengthPrefix(size int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(size)) }

func framed(body []byte) []byte { return append(lengthPrefix(len(body)), body...) }

func editedCredential(t *testing.T, n *testNode, change func(*access.ConnectionString)) string {
	credential, err := access.ParseConnectionString(n.Info().ConnectionString)
	must(t, err)
	change(&credential)
	return credential.String()
}

func TestLoginAtEveryVersion(t *testing.T) {
	t.Parallel()
	n := startNode(t, withoutDev)
	token := plainToken(n.Info().ConnectionString)

	c := n.dialTLS()
	c.roundTrip(&kmsg.ApiVersionsRequest{})
	c.roundTrip(&kmsg.SASLHandshakeRequest{Version: 0, Mechanism: "PLAIN"})
	c.write(framed(token))
	equal(t, "length of the server's token", len(c.readFrame()), 0)
	c.createTopic("orders", 1)

	for version := range int16(3) {
		c := n.dialTLS()
		reqs := []kmsg.Request{
			&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"},
			&kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: token},
			produceRequest("orders", batchOf("event")),
		}
		c.send(reqs...)
		wantCode(t, c.receive(reqs[0]).(*kmsg.SASLHandshakeResponse).ErrorCode, nil)
		wantCode(t, c.receive(reqs[1]).(*kmsg.SASLAuthenticateResponse).ErrorCode, nil)
		equal(t, "offset", produced(c.receive(reqs[2]))[0].BaseOffset, int64(version))
	}
}

func TestWrongCredentialsFailEvenInDev(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	good := n.Info().ConnectionString
	wrongKey := editedCredential(t, n, func(c *access.ConnectionString) { c.Key = "secret" })
	for _, token := range []string{
		string(plainToken(wrongKey)), string(plainToken("secret")), "", "secret",
		"\x00\x00" + good, "\x00alice\x00" + good, "alice" + string(plainToken(good)),
	} {
		c := dial(t, n.addr)
		c.roundTrip(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
		login := &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(token)}
		c.send(login, &kmsg.MetadataRequest{})
		resp := c.receive(login).(*kmsg.SASLAuthenticateResponse)
		wantCode(t, resp.ErrorCode, kerr.SaslAuthenticationFailed)
		equal(t, "the message quotes the password", strings.Contains(*resp.ErrorMessage, "secret"), false)
		c.wantClosed()

		c = dial(t, n.addr)
		c.roundTrip(&kmsg.SASLHandshakeRequest{Version: 0, Mechanism: "PLAIN"})
		c.write(append(framed([]byte(token)), c.frame(&kmsg.MetadataRequest{})...))
		c.wantClosed()
	}
}

func TestSASLOutOfOrder(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	handshake := func(c *conn, mechanism string) *kmsg.SASLHandshakeResponse {
		return c.roundTrip(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}).(*kmsg.SASLHandshakeResponse)
	}
	c := dial(t, n.addr)
	refusal := handshake(c, "GSSAPI")
	wantCode(t, refusal.ErrorCode, kerr.UnsupportedSaslMechanism)
	wantValues(t, refusal.SupportedMechanisms, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
	c.wantClosed()

	c = dial(t, n.addr)
	early := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: plainToken(n.Info().ConnectionString)}
	wantCode(t, c.roundTrip(early).(*kmsg.SASLAuthenticateResponse).ErrorCode, kerr.IllegalSaslState)
	c.wantClosed()

	c = dial(t, n.addr)
	c.login(n.Info().ConnectionString)
	wantCode(t, handshake(c, "PLAIN").ErrorCode, kerr.IllegalSaslState)

	c = dial(t, n.addr)
	handshake(c, "PLAIN")
	c.send(&kmsg.MetadataRequest{}) // too late to be anonymous
	c.wantClosed()
}

func TestNothingBeforeLogin(t *testing.T) {
	t.Parallel()
	n := startNode(t, withoutDev)
	admin := dial(t, n.addr)
	admin.login(n.Info().ConnectionString)
	admin.createTopic("orders", 1)
	for _, req := range []kmsg.Request{
		produceRequest("orders", batchOf("event")), fetchRequest("orders", 0), &kmsg.MetadataRequest{},
		&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: strings.Repeat("x", kafka.MaxLoginBytes)},
	} {
		c := dial(t, n.addr)
		c.send(req)
		c.wantClosed()
	}
	equal(t, "events stored", admin.endOffset("orders"), 0)
}

func TestDataPathChecksRights(t *testing.T) {
	t.Parallel()
	n := startNode(t, withoutDev)
	admin, c := dial(t, n.addr), dial(t, n.addr)
	admin.login(n.Info().ConnectionString)
	admin.createTopic("orders", 1)
	admin.createTopic("payroll", 1)
	wantCode(t, c.login(editedCredential(t, n, func(c *access.ConnectionString) { c.EntityPath = "orders" })).ErrorCode, nil)

	for topic, want := range map[string]*kerr.Error{"orders": nil, "payroll": kerr.TopicAuthorizationFailed} {
		wantCode(t, produced(c.roundTrip(produceRequest(topic, batchOf("event"))))[0].ErrorCode, want)
		wantCode(t, c.fetch(longPoll(topic, 0))[0].ErrorCode, want)
		wantCode(t, listed(c.roundTrip(listOffsetsRequest(topic, -1))).ErrorCode, want)
	}
	equal(t, "events stored", admin.endOffset("payroll"), 0)
}
