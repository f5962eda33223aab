// Package oauth logs real clients in to a new namespace with the tokens of an issuer on loopback, and no DNS.
package oauth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/stretchr/testify/require"

	"caudal/test/harness"
	"caudal/test/issuer"
)

const (
	patience = 2 * time.Minute
	// Each Kafka client works for longer than its first token lasts.
	tokenSeconds, workSeconds = 8, 10
)

type site struct {
	*harness.Process
	issuer            *issuer.Issuer
	binary, installed string
}

func TestOAuth(t *testing.T) {
	s := &site{issuer: issuer.Start(t)}
	var err error
	s.installed, err = harness.Output(exec.Command("./install"))
	require.NoError(t, err)
	s.binary, err = harness.Build(t.TempDir())
	require.NoError(t, err)
	s.Process, err = harness.Start(s.binary, t.TempDir(), "--oidc-issuer", s.issuer.URL+",audience=caudal,audience=https://eventhubs.azure.net")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's output:\n%s", harness.Tail(s.Output()))
		}
		require.NoError(t, s.Stop())
	})
	s.caudal(t, "namespace", "create", "--name", "shop")

	for name, command := range map[string][]string{
		"java":       {"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", s.installed + "/java/*", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "java/Bearer.java"},
		"librdkafka": {s.installed + "/python/bin/python", "-B", "python/bearer.py"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.hubFor(t, name, "Data Sender", "Data Receiver")
			out, err := s.run(t, command, name, name)
			require.NoError(t, err)
			require.Equal(t, "unread: 0, renewed: true, disconnects: 0", out)
			_, err = s.run(t, command, "stranger", name)
			require.ErrorContains(t, err, `"oidc:stranger" has no role`)
		})
	}
	t.Run("azure", s.testAzureSDK)
}

func (s *site) caudal(t *testing.T, args ...string) string {
	t.Helper()
	out, err := harness.Output(exec.Command(s.binary, append(args, "--data-dir", s.DataDir)...))
	require.NoError(t, err)
	return out
}

// hubFor makes a hub, and gives roles on it to the subject of the same name.
func (s *site) hubFor(t *testing.T, name string, roles ...string) {
	id := s.caudal(t, "eventhub", "create", "--name", name, "--namespace-name", "shop", "--partition-count", "1", "--query", "id", "-o", "tsv")
	for _, role := range roles {
		s.caudal(t, "role", "assignment", "create", "--assignee", name, "--role", "Azure Event Hubs "+role, "--scope", id)
	}
}

func (s *site) run(t *testing.T, command []string, subject, topic string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Args = append(cmd.Args, s.Listeners["kafka_tls"], s.CAFile, fmt.Sprint(s.issuer.URL, "/token?seconds=", tokenSeconds), subject, topic, fmt.Sprint(workSeconds))
	cmd.Env = append(os.Environ(), "NO_PROXY=*", "no_proxy=*")
	harness.EndWithParent(cmd)
	return harness.Output(cmd)
}

// credential asks the issuer for the audience that the SDK's scope names, as Entra ID's would.
type credential struct {
	*issuer.Issuer
	subject string
}

func (c credential) GetToken(_ context.Context, o policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token := c.Token(c.subject, issuer.Claims{"aud": strings.TrimSuffix(o.Scopes[0], "/.default")})
	return azcore.AccessToken{Token: token, ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func (s *site) testAzureSDK(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s.hubFor(t, "azure", "Data Sender")
	authority, err := os.ReadFile(s.CAFile)
	require.NoError(t, err)
	secure, once := &tls.Config{RootCAs: x509.NewCertPool()}, azeventhubs.RetryOptions{MaxRetries: -1}
	secure.RootCAs.AppendCertsFromPEM(authority)

	producer, err := azeventhubs.NewProducerClient("shop.localhost", "azure", credential{s.issuer, "azure"},
		&azeventhubs.ProducerClientOptions{CustomEndpoint: s.Listeners["amqp_tls"], TLSConfig: secure, RetryOptions: once})
	require.NoError(t, err)
	defer producer.Close(ctx)
	hub, err := producer.GetEventHubProperties(ctx, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"0"}, hub.PartitionIDs)
	batch, err := producer.NewEventDataBatch(ctx, nil)
	require.NoError(t, err)
	require.NoError(t, batch.AddEventData(&azeventhubs.EventData{Body: []byte("event")}, nil))
	require.NoError(t, producer.SendEventDataBatch(ctx, batch, nil))

	consumer, err := azeventhubs.NewConsumerClient("shop.localhost", "azure", azeventhubs.DefaultConsumerGroup, credential{s.issuer, "azure"},
		&azeventhubs.ConsumerClientOptions{CustomEndpoint: s.Listeners["amqp_tls"], TLSConfig: secure, RetryOptions: once})
	require.NoError(t, err)
	defer consumer.Close(ctx)
	receive := func() ([]*azeventhubs.ReceivedEventData, error) {
		partition, err := consumer.NewPartitionClient("0", &azeventhubs.PartitionClientOptions{StartPosition: azeventhubs.StartPosition{Earliest: new(true)}})
		require.NoError(t, err)
		defer partition.Close(ctx)
		return partition.ReceiveEvents(ctx, 1, nil)
	}
	_, err = receive()
	require.ErrorContains(t, err, "(unauthorized)")

	group := s.caudal(t, "eventhub", "consumer-group", "show", "--name", "$Default", "--eventhub-name", "azure", "--namespace-name", "shop", "--query", "id", "-o", "tsv")
	s.caudal(t, "role", "assignment", "create", "--assignee", "azure", "--role", "Azure Event Hubs Data Receiver", "--scope", group)
	events, err := receive()
	require.NoError(t, err)
	require.Equal(t, "event", string(events[0].Body))
}
