package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

const account, accountKey = "caudal", "Y2hlY2twb2ludHM="

// startAzurite returns a new container, and its location for the command.
func startAzurite(t *testing.T) (*container.Client, string) {
	installed, err := harness.Output(exec.Command("../eventhubs/install"))
	require.NoError(t, err)
	ports, err := harness.FreePorts(1)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), installed+"/node/node_modules/.bin/azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", ports[0],
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "AZURITE_ACCOUNTS="+account+":"+accountKey)
	harness.EndWithParent(cmd)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it.

	url, keyFile := fmt.Sprintf("http://%s/%s/checkpoints", harness.Loopback(ports[0]), account), filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(accountKey), 0o600))
	key, err := container.NewSharedKeyCredential(account, accountKey)
	require.NoError(t, err)
	options := new(container.ClientOptions)
	options.Retry.MaxRetries, options.Telemetry.Disabled = -1, true
	blobs, err := container.NewClientWithSharedKeyCredential(url, key, options)
	require.NoError(t, err)
	await(t, func() error { _, err := blobs.Create(t.Context(), nil); return err })
	return blobs, "azure+" + url + "?secret-file=" + keyFile
}

func TestAProcessorResumesAtAConvertedCheckpoint(t *testing.T) {
	t.Parallel()
	const azure = "shop.servicebus.windows.net" // It only names a folder.
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	source, s := start(t, "--dev"), start(t, "--dev")
	source.caudal("topic", "create", "orders", "--partitions=1")
	send(t, connect(t, source.Listeners["kafka"]), "orders", "a", "b", "c", "d")
	s.caudal("mirror", "create", "azure", "--topics", "orders", "--source", source.Listeners["kafka_tls"],
		"--source-connection-string", source.ConnectionString, "--source-ca-file", source.CAFile)
	s.awaitCaughtUp("azure")

	blobs, location := startAzurite(t)
	store, err := checkpoints.NewBlobStore(blobs, nil)
	require.NoError(t, err)
	for group, sequence := range map[string]int64{"billing": 1, "hasty": 4} {
		require.NoError(t, store.SetCheckpoint(ctx, azeventhubs.Checkpoint{
			FullyQualifiedNamespace: azure, EventHubName: "orders", ConsumerGroup: group, PartitionID: "0", Offset: new("4294967464"), SequenceNumber: &sequence,
		}, nil))
	}
	host := s.Listeners["amqp"]
	convert := []string{"mirror", "checkpoints", "--store", location, "--from", azure, "--to", host}
	converted := func(group string) []azeventhubs.Checkpoint {
		found, err := store.ListCheckpoints(ctx, host, "orders", group, nil)
		require.NoError(t, err)
		return found
	}
	_, err = s.try(append(convert, "--dry-run")...)
	require.ErrorContains(t, err, "1 checkpoint cannot be converted")
	require.Empty(t, converted("billing"))
	_, err = s.try(convert...)
	require.ErrorContains(t, err, "1 checkpoint cannot be converted")
	require.Empty(t, converted("hasty"))
	require.Contains(t, s.caudal("consumer-group", "list", "orders"), "billing")

	secret := "Endpoint=sb://" + host + ";SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true;"
	require.ErrorContains(t, sendOverAMQP(ctx, secret), "read-only until its mirror is promoted")
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(secret, "orders", "billing", nil)
	require.NoError(t, err)
	defer func() { _ = consumer.Close(context.Background()) }()
	processor, err := azeventhubs.NewProcessor(consumer, store, &azeventhubs.ProcessorOptions{UpdateInterval: 100 * time.Millisecond})
	require.NoError(t, err)
	go func() { _ = processor.Run(ctx) }() // If it fails, there is no partition client.
	partition := processor.NextPartitionClient(ctx)
	require.NotNil(t, partition)
	events, err := partition.ReceiveEvents(ctx, 1, nil)
	require.NoError(t, err)
	require.EqualValues(t, 2, events[0].SequenceNumber)
	require.NoError(t, partition.UpdateCheckpoint(ctx, events[0], nil))

	send(t, connect(t, source.Listeners["kafka"]), "orders", "e")
	s.caudal("mirror", "promote", "azure")
	require.Contains(t, s.caudal(convert...), "Converted 1 checkpoint.")
	require.Equal(t, "2", *converted("billing")[0].Offset, "a checkpoint that has moved on is kept")
	require.Equal(t, "4", *converted("hasty")[0].Offset)
	require.NoError(t, sendOverAMQP(ctx, secret))
}

func sendOverAMQP(ctx context.Context, secret string) error {
	producer, err := azeventhubs.NewProducerClientFromConnectionString(secret, "orders", nil)
	if err != nil {
		return err
	}
	defer func() { _ = producer.Close(ctx) }()
	batch, err := producer.NewEventDataBatch(ctx, nil)
	if err != nil {
		return err
	}
	return errors.Join(batch.AddEventData(&azeventhubs.EventData{Body: []byte("local")}, nil), producer.SendEventDataBatch(ctx, batch, nil))
}
