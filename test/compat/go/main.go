// Command go runs the Go client that its argument names, as package protocol describes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"caudal/test/compat/protocol"
)

const (
	// Short intervals keep rebalances and commits quick.
	interval     = 200 * time.Millisecond
	linger       = 20 * time.Millisecond
	retries      = 600
	retentionKey = "retention.ms"
)

type client interface {
	openProducer(c protocol.Command)
	send(c protocol.Command) []protocol.Position
	consume(ctx context.Context, c protocol.Command)
	administer(c protocol.Command) []string
	closeProducer()
}

func main() {
	input := json.NewDecoder(os.Stdin)
	var connection protocol.Connection
	check(input.Decode(&connection))
	library := map[string]client{
		"franz-go": &franzClient{Connection: connection},
		"sarama":   &saramaClient{Connection: connection},
		"kafka-go": &kafkaGoClient{Connection: connection},
	}[os.Args[1]]
	defer library.closeProducer()
	for {
		var c protocol.Command
		err := input.Decode(&c)
		if errors.Is(err, io.EOF) {
			return
		}
		check(err)
		switch c.Op {
		case protocol.OpenProducer:
			library.closeProducer()
			library.openProducer(c)
			reply(protocol.Reply{})
		case protocol.Send:
			reply(protocol.Reply{Acks: library.send(c)})
		case protocol.Consume:
			ctx, cancel := context.WithCancel(context.Background())
			go func() {
				must(io.Copy(io.Discard, os.Stdin))
				cancel()
			}()
			library.consume(ctx, c)
		default:
			reply(protocol.Reply{Values: library.administer(c)})
		}
	}
}

var output sync.Mutex

func reply(r protocol.Reply) {
	output.Lock()
	defer output.Unlock()
	check(json.NewEncoder(os.Stdout).Encode(r))
}

func text(value any) []string { return []string{fmt.Sprint(value)} }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
