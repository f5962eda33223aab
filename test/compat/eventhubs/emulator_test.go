package eventhubs

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/eventhubs/protocol"
	"caudal/test/harness"
)

// Each SDK's receiver also lives through a stop and a kill of its server.
func TestInPlaceOfTheEmulator(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "Config.json")
	require.NoError(t, os.WriteFile(config, []byte(`{"UserConfig": {"NamespaceConfig": [{"Type": "EventHub", "Name": "emulatorNs1",
		"Entities": [{"Name": "eh1", "PartitionCount": "2", "ConsumerGroups": [{"Name": "cg1"}]}]}], "LoggingConfig": {"Type": "File"}}}`), 0o600))
	forEach(t, func(t *testing.T, sdk sdk) {
		s := startServer(t, "--dev", "--config", config, "--health-port=0")
		health, err := http.Get("http://" + s.Listeners["health"] + "/health")
		require.NoError(t, err)
		require.NoError(t, health.Body.Close())
		require.Equal(t, http.StatusOK, health.StatusCode)

		connection := s.over(protocol.Plain, s.rootKey(t))
		connection.ConnectionString = "Endpoint=sb://" + connection.Address +
			";SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true;"
		sender, receiver := sdk.start(t, connection), sdk.start(t, connection)
		require.Contains(t, sender.refusal(send("eh2", "", "lost")), sdk.notFound)
		c := receive("eh1", "1", 3)
		c.Group = "cg1"
		receiver.write(c)
		for i, stop := range []func() error{nil, s.Stop, s.Kill} {
			if stop != nil {
				require.NoError(t, stop())
				require.NoError(t, s.Restart())
			}
			sender.call(send("eh1", "1", fmt.Sprint(i)))
			reply := receiver.next()
			require.NotNil(t, reply.Event, reply.Error)
			require.Equal(t, fmt.Sprint(i), string(reply.Event.Body))
		}
	})
}

func TestPlainAMQPClients(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	hub, key := s.newHub(t, 1), s.rootKey(t)
	s.caudal(t, "from Kafka", "produce", hub)
	run := func(program []string, password, body, count string) (string, error) {
		cmd := command(t, append(program, s.Listeners["amqp"], key.KeyName, password, hub, count), s.CAFile)
		cmd.Stdin = strings.NewReader(body)
		return harness.Output(cmd)
	}
	_, err := run(python("plain.py"), "guess", "lost", "1")
	require.ErrorContains(t, err, "Authentication failed")

	out, err := run(python("plain.py"), key.Key, "one", "2")
	require.NoError(t, err)
	require.Equal(t, "0 - from Kafka\n1 proton one", out)
	out, err = run(node("plain.js"), key.Key, "two", "3")
	require.NoError(t, err)
	require.Equal(t, "0 - from Kafka\n1 proton one\n2 rhea two", out)
	require.Equal(t, "from Kafka\none\ntwo", s.caudal(t, "", "consume", hub, "--from-beginning", "--exit-at-end"))
}
