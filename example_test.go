package caudal_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal"
)

func ExampleStart() {
	dir, err := os.MkdirTemp("", "caudal")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	node, err := caudal.Start(caudal.Config{DataDir: dir, Dev: true})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = node.Close() }()

	client, err := kgo.NewClient(kgo.SeedBrokers(node.KafkaAddr()), kgo.AllowAutoTopicCreation())
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	sent, err := client.ProduceSync(context.Background(), &kgo.Record{Topic: "greetings", Value: []byte("hello")}).First()
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("stored at offset", sent.Offset)
	// Output: stored at offset 0
}
