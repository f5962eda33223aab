// Package schemas drives the schema registry with Confluent's and Azure's Python clients.
package schemas

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/harness"
	"caudal/test/issuer"
)

// site is a node without --dev, and what the programs need to reach it.
type site struct {
	binary, dir, python string
	description         []byte
}

func start(t *testing.T) *site {
	installed, err := harness.Output(exec.Command("./install"))
	require.NoError(t, err)
	s := &site{dir: t.TempDir(), python: installed + "/python/bin/python"}
	s.binary, err = harness.Build(t.TempDir())
	require.NoError(t, err)
	tokens := issuer.Start(t)
	p, err := harness.Start(s.binary, s.dir, "--advertise=localhost", "--oidc-issuer="+tokens.URL)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's output:\n%s", harness.Tail(p.Output()))
		}
		require.NoError(t, p.Stop())
	})
	at := func(listener string) string {
		return strings.Replace(p.Listeners[listener], "127.0.0.1", "localhost", 1)
	}
	s.description, err = json.Marshal(map[string]string{
		"kafka": at("kafka_tls"), "amqp": at("amqp_tls"), "https": at("https"), "ca_file": p.CAFile, "connection_string": p.ConnectionString,
		"reader": tokens.Token("reader"), "contributor": tokens.Token("contributor"),
	})
	require.NoError(t, err)
	return s
}

func (s *site) caudal(t *testing.T, input string, args ...string) string {
	t.Helper()
	cmd := exec.Command(s.binary, append(args, "--data-dir", s.dir)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := harness.Output(cmd)
	require.NoError(t, err)
	return out
}

// run starts a program whose assertions are the test.
func (s *site) run(t *testing.T, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.python, append([]string{"-B", "python/" + program}, args...)...)
	cmd.Stdin = bytes.NewReader(s.description)
	harness.EndWithParent(cmd)
	_, err := harness.Output(cmd)
	require.NoError(t, err)
}

func (s *site) consume(t *testing.T, topic string) []string {
	t.Helper()
	return strings.Split(s.caudal(t, "", "consume", topic, "--from-beginning", "--exit-at-end", "--decode"), "\n")
}

func TestClients(t *testing.T) {
	s := start(t)
	const order = `{"id":7,"buyer":{"name":"Zoë"}}`
	for format, want := range map[string]string{
		"avro": order, "json": order,
		"protobuf": `{"buyer":{"full_name":"Zoë"},"price":{"units":"3"},"at":"1970-01-01T00:01:00Z","note":"gift"}`,
	} {
		t.Run("confluent/"+format, func(t *testing.T) {
			t.Parallel()
			s.caudal(t, "", "topic", "create", format, "--partitions=1", "--config=schema.value.required=true")
			s.run(t, "confluent.py", format)
			lines := s.consume(t, format)
			require.Len(t, lines, 4)
			for _, line := range lines {
				require.JSONEq(t, want, line)
			}
		})
	}
	t.Run("confluent/management", func(t *testing.T) { t.Parallel(); s.run(t, "confluent.py", "management") })
	t.Run("verdicts", func(t *testing.T) { t.Parallel(); s.run(t, "verdicts.py") })
	t.Run("azure", func(t *testing.T) {
		t.Parallel()
		const scope = "--scope=/subscriptions/-/resourceGroups/-/providers/Microsoft.EventHub/namespaces/default"
		s.caudal(t, "", "role", "assignment", "create", scope, "--assignee=reader", "--role=Schema Registry Reader")
		s.caudal(t, "", "role", "assignment", "create", scope, "--assignee=contributor", "--role=Schema Registry Contributor")
		s.caudal(t, "", "schema", "group", "create", "shop", "--compatibility=Backward")
		s.caudal(t, "", "schema", "group", "create", "notes", "--type=Json")
		s.caudal(t, "", "schema", "group", "create", "texts", "--type=Custom")
		s.caudal(t, "", "topic", "create", "azure", "--partitions=1", "--config=schema.value.required=true", "--config=schema.value.subject=shop:shop.Order")
		s.run(t, "azure_sdk.py", "write")
		s.caudal(t, `{"id":8}`, "produce", "azure", "--schema=shop:shop.Order@1")
		s.run(t, "azure_sdk.py", "read")
		require.Equal(t, []string{`{"id":7}`, `{"id":8}`}, s.consume(t, "azure"))
	})
}
