package eventhubs

import (
	"bufio"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/compat/eventhubs/protocol"
)

// startAzurite returns the connection string of a blob store on loopback.
func startAzurite(t *testing.T) string {
	const account, key = "caudal", "Y2hlY2twb2ludHM="
	cmd := command(t, []string{
		installed + "/node/node_modules/.bin/azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", "0",
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent",
	}, "")
	cmd.Env = append(cmd.Env, "AZURITE_ACCOUNTS="+account+":"+key)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it.
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text()); url != "" {
			return fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=%s/%[1]s;", account, key, url)
		}
	}
	require.FailNow(t, "Azurite ended before it served")
	return ""
}

func TestProcessorsMissNoEvent(t *testing.T) {
	t.Parallel()
	storage := startAzurite(t)
	forEach(t, func(t *testing.T, sdk sdk) {
		if !sdk.processes {
			return
		}
		const partitions = 4
		s, hub := startServer(t), "orders-"+sdk.name
		s.caudal(t, "", "topic", "create", hub, fmt.Sprint("--partitions=", partitions))
		blobs, err := container.NewClientFromConnectionString(storage, hub, nil)
		require.NoError(t, err)
		_, err = blobs.Create(t.Context(), nil)
		require.NoError(t, err)

		var processors [2]*program
		for i := range processors {
			processors[i] = sdk.start(t, s.over(protocol.TLS, s.rootKey(t)))
			processors[i].write(protocol.Command{Op: protocol.Process, Hub: hub, Group: "$Default", Storage: storage})
		}
		kafka, rounds, missing := s.kafka(t), 0, map[string]bool{}
		produce := func() {
			rounds++
			for p := range int32(partitions) {
				body := fmt.Sprint(rounds, "/", p)
				missing[body] = true
				require.NoError(t, kafka.ProduceSync(t.Context(), &kgo.Record{Topic: hub, Partition: p, Value: []byte(body)}).FirstErr())
			}
		}
		// collect waits for all that has been produced, and says how much of the last round each processor got.
		deadline := time.After(*patience)
		collect := func(a, b <-chan protocol.Reply) (shares [2]int) {
			for len(missing) > 0 {
				var reply protocol.Reply
				who := 0
				select {
				case reply = <-a:
				case reply = <-b:
					who = 1
				case <-deadline:
					require.FailNow(t, "gave up waiting", "missing %v", missing)
				}
				require.NotNil(t, reply.Event, reply.Error)
				body := string(reply.Event.Body)
				if delete(missing, body); strings.HasPrefix(body, fmt.Sprint(rounds, "/")) {
					shares[who]++
				}
			}
			return shares
		}

		for tick, shares := time.Tick(200*time.Millisecond), [2]int{}; shares != [2]int{2, 2}; <-tick {
			produce()
			shares = collect(processors[0].replies, processors[1].replies)
		}
		processors[0].kill()
		produce()
		require.NoError(t, s.Kill())
		require.NoError(t, s.Restart())
		produce()
		require.GreaterOrEqual(t, collect(nil, processors[1].replies)[1], partitions)
	})
}
