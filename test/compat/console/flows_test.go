package console

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/test/harness"
	"caudal/test/issuer"
)

// markup would run a script wherever it was taken for HTML.
const markup = `"'><img src=x onerror=alert(1)></script><script>alert(2)</script>`

func kafkaClient(t *testing.T, server *harness.Process, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(server.Listeners["kafka"]),
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: server.ConnectionString}.AsMechanism()))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestDevelopmentNode(t *testing.T) {
	t.Parallel()
	server := startServer(t, "--dev")
	caudal(t, server, "", "topic", "create", "watched")
	member := kafkaClient(t, server, kgo.ConsumerGroup("active"+markup), kgo.ConsumeTopics("watched"), kgo.ClientID(markup), kgo.DisableAutoCommit())
	caudal(t, server, "one\ntwo\nthree\n", "produce", "watched")
	require.NoError(t, member.CommitRecords(t.Context(), member.PollRecords(t.Context(), 1).Records()...))
	t.Log(browse(t, "development.js", map[string]any{"origin": "http://" + server.Listeners["http"], "markup": markup}))
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	tokens := issuer.Start(t)
	server := startServer(t, "--oidc-issuer="+tokens.URL+",operator=boss", "--capture-destination=default="+t.TempDir())
	caudal(t, server, "", "topic", "create", "orders")
	caudal(t, server, "", "topic", "create", "secrets")

	admin := kadm.NewClient(kafkaClient(t, server))
	_, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "alice", Password: "pässword", Mechanism: kadm.ScramSha256, Iterations: 4096}})
	require.NoError(t, err)
	_, err = admin.CreateACLs(t.Context(), kadm.NewACLs().Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:alice").Operations(kadm.OpRead))
	require.NoError(t, err)

	var info struct {
		Operator string `json:"operator_connection_string"`
	}
	text, err := os.ReadFile(filepath.Join(server.DataDir, "node.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &info))
	t.Log(browse(t, "credentials.js", map[string]any{
		"origin": "https://" + server.Listeners["https"], "root": server.ConnectionString, "operator": info.Operator,
		"token": tokens.Token("carol"), "operatorToken": tokens.Token("boss"),
	}))
}
