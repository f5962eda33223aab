package main

import (
	"errors"
	"log"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"caudal/test/compat/eventhubs/protocol"
)

func newConsumer(c protocol.Command) *azeventhubs.ConsumerClient {
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(connection.ConnectionString, c.Hub, c.Group, &azeventhubs.ConsumerClientOptions{
		CustomEndpoint: options.CustomEndpoint, TLSConfig: options.TLSConfig, NewWebSocketConn: options.NewWebSocketConn, RetryOptions: options.RetryOptions,
	})
	check(err)
	return consumer
}

func report(partition string, e *azeventhubs.ReceivedEventData) {
	event := protocol.Event{
		Body: e.Body, Properties: e.Properties, Partition: partition, Sequence: e.SequenceNumber, Offset: e.Offset, Enqueued: e.EnqueuedTime.UnixMilli(),
	}
	if e.PartitionKey != nil {
		event.Key = *e.PartitionKey
	}
	say(protocol.Reply{Event: &event})
}

func receive(c protocol.Command, _ *protocol.Reply) error {
	consumer := newConsumer(c)
	defer func() { _ = consumer.Close(ctx) }()
	start := map[string]azeventhubs.StartPosition{
		"earliest": {Earliest: new(true)},
		"latest":   {Latest: new(true)},
		"offset":   {Offset: new(strconv.FormatInt(c.At, 10))},
		"sequence": {SequenceNumber: &c.At},
		"time":     {EnqueuedTime: new(time.UnixMilli(c.At))},
	}[c.From]
	reader, err := consumer.NewPartitionClient(c.Partition, &azeventhubs.PartitionClientOptions{StartPosition: start, OwnerLevel: c.OwnerLevel})
	if err != nil {
		return err
	}
	for range c.Count {
		events, err := reader.ReceiveEvents(ctx, 1, nil)
		if err != nil {
			return err
		}
		for name := range events[0].Properties {
			if c.NamesOnly {
				events[0].Properties[name] = nil
			}
		}
		report(c.Partition, events[0])
	}
	return nil
}

func process(c protocol.Command, _ *protocol.Reply) error {
	blobs, err := container.NewClientFromConnectionString(c.Storage, c.Hub, nil)
	check(err)
	store, err := checkpoints.NewBlobStore(blobs, nil)
	check(err)
	// A processor ends at an error that outlasts its retries, and applications start another.
	for {
		consumer := newConsumer(c)
		processor, err := azeventhubs.NewProcessor(consumer, store, &azeventhubs.ProcessorOptions{
			UpdateInterval: 500 * time.Millisecond, PartitionExpirationDuration: 5 * time.Second,
			StartPositions: azeventhubs.StartPositions{Default: azeventhubs.StartPosition{Earliest: new(true)}},
		})
		check(err)
		go func() {
			for reader := processor.NextPartitionClient(ctx); reader != nil; reader = processor.NextPartitionClient(ctx) {
				go func() { log.Print(errors.Join(processPartition(reader), reader.Close(ctx))) }()
			}
		}()
		log.Print(errors.Join(processor.Run(ctx), consumer.Close(ctx)))
	}
}

func processPartition(reader *azeventhubs.ProcessorPartitionClient) error {
	for {
		events, err := reader.ReceiveEvents(ctx, 1, nil)
		if err != nil {
			return err
		}
		report(reader.PartitionID(), events[0])
		if err := reader.UpdateCheckpoint(ctx, events[0], nil); err != nil {
			return err
		}
	}
}
