// Command go runs the commands of package protocol with azeventhubs.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/coder/websocket"

	"caudal/test/compat/eventhubs/protocol"
)

var (
	ctx        = context.Background()
	connection protocol.Connection
	options    = azeventhubs.ProducerClientOptions{RetryOptions: azeventhubs.RetryOptions{RetryDelay: 300 * time.Millisecond}}
	output     sync.Mutex
)

func main() {
	input := json.NewDecoder(os.Stdin)
	check(input.Decode(&connection))
	chooseTransport()
	operations := map[string]func(protocol.Command, *protocol.Reply) error{
		protocol.Describe: describe, protocol.Send: send, protocol.Fill: send, protocol.Receive: receive, protocol.Process: process,
	}
	for input.More() {
		var command protocol.Command
		check(input.Decode(&command))
		reply := protocol.Reply{Done: true}
		if err := operations[command.Op](command, &reply); err != nil {
			reply.Error = err.Error()
		}
		say(reply)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func say(reply protocol.Reply) {
	output.Lock()
	defer output.Unlock()
	check(json.NewEncoder(os.Stdout).Encode(reply))
}

func chooseTransport() {
	pem, err := os.ReadFile(connection.CAFile)
	check(err)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(pem)
	switch connection.Transport {
	case protocol.TLS:
		options.CustomEndpoint, options.TLSConfig = connection.Address, trust
	case protocol.WebSocket:
		options.NewWebSocketConn = func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
			//nolint:bodyclose // Dial closes it
			ws, _, err := websocket.Dial(ctx, "wss://"+connection.Address+"/$servicebus/websocket", &websocket.DialOptions{
				Subprotocols: []string{"amqp"}, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: trust}},
			})
			if err != nil {
				return nil, err
			}
			return websocket.NetConn(context.Background(), ws, websocket.MessageBinary), nil
		}
	}
}

func newProducer(c protocol.Command) (*azeventhubs.ProducerClient, func()) {
	producer, err := azeventhubs.NewProducerClientFromConnectionString(connection.ConnectionString, c.Hub, &options)
	check(err)
	return producer, func() { _ = producer.Close(ctx) }
}

func describe(c protocol.Command, reply *protocol.Reply) error {
	producer, done := newProducer(c)
	defer done()
	partition, err := producer.GetPartitionProperties(ctx, c.Partition, nil)
	if err != nil {
		return err
	}
	hub, err := producer.GetEventHubProperties(ctx, nil)
	reply.Partitions, reply.Begin, reply.Last, reply.Empty =
		hub.PartitionIDs, partition.BeginningSequenceNumber, partition.LastEnqueuedSequenceNumber, partition.IsEmpty
	return err
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func send(c protocol.Command, reply *protocol.Reply) error {
	producer, done := newProducer(c)
	defer done()
	batch, err := producer.NewEventDataBatch(ctx, &azeventhubs.EventDataBatchOptions{PartitionID: optional(c.Partition), PartitionKey: optional(c.Key)})
	for i := 0; err == nil && (i < len(c.Events) || c.Op == protocol.Fill); i++ {
		e := c.Events[i%len(c.Events)]
		err = batch.AddEventData(&azeventhubs.EventData{Body: e.Body, Properties: e.Properties}, nil)
	}
	if err != nil && (c.Op != protocol.Fill || !errors.Is(err, azeventhubs.ErrEventDataTooLarge)) {
		return err
	}
	reply.Count = int(batch.NumEvents())
	return producer.SendEventDataBatch(ctx, batch, nil)
}
