// Mirror copies one backlog in Apache Kafka to Caudal, with Caudal's mirror and with MirrorMaker 2, and
// compares their speed and memory. It needs Linux, and what scripts/kafka-peer needs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/test/harness"
)

const (
	topic      = "backlog"
	eventBytes = 1000
)

var (
	command    = flag.String("binary", "", "the caudal `command` to measure, in place of a new build")
	megabytes  = flag.Int("mb", 2000, "size of the backlog's values")
	partitions = flag.Int("partitions", 8, "partitions of the backlog")
	compressed = flag.Bool("lz4", false, "compress the backlog, and have MirrorMaker compress its copy")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	dir, peer, source string
	events            int64
}

func run(ctx context.Context) (err error) {
	b := bench{events: int64(*megabytes) * 1e6 / eventBytes}
	root, err := harness.Root()
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "caudal-mirror"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if b.peer = filepath.Join(root, "scripts", "kafka-peer"); *command == "" {
		if *command, err = harness.Build(b.dir); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, exec.Command(b.peer, "stop", filepath.Join(b.dir, "kafka")).Run()) }()
	if err := b.startKafka(); err != nil {
		return err
	}
	if err := b.fill(ctx); err != nil {
		return fmt.Errorf("write the backlog: %w", err)
	}
	// Caudal goes first, so the source's JVM is the warmer for MirrorMaker.
	own, err := b.measure(ctx, b.startMirror)
	if err != nil {
		return fmt.Errorf("the mirror: %w", err)
	}
	maker, err := b.measure(ctx, b.startMirrorMaker)
	if err != nil {
		return fmt.Errorf("MirrorMaker: %w", err)
	}
	fmt.Printf("%d events of %d bytes in %d partitions, lz4 %t\n\n", b.events, eventBytes, *partitions, *compressed)
	fmt.Println("| Copied by | First event, s | Then, MB/s | CPU, s | Peak memory, MiB | Of that, the target node |\n|---|---|---|---|---|---|")
	own.print("Caudal's mirror")
	maker.print("MirrorMaker 2")
	fmt.Printf("\nThe mirror is %.1f times as fast, in %.0f%% of the memory.\n", own.speed/maker.speed, 100*float64(own.peak)/float64(maker.peak))
	return nil
}

func (b *bench) startKafka() error {
	ports, err := harness.FreePorts(3)
	if err != nil {
		return err
	}
	controller := harness.Loopback(ports[2])
	b.source = harness.Loopback(ports[0])
	_, err = harness.Output(exec.Command(b.peer, "start", filepath.Join(b.dir, "kafka"), "controller.quorum.voters=1@"+controller,
		fmt.Sprintf("listeners=PLAINTEXT://%s,SASL_SSL://%s,CONTROLLER://%s", b.source, harness.Loopback(ports[1]), controller)))
	return err
}

// fill writes events of which half is random, and waits until the kernel has put them on disk.
func (b *bench) fill(ctx context.Context) error {
	codec := kgo.NoCompression()
	if *compressed {
		codec = kgo.Lz4Compression()
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(b.source), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(batchBytes),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, int32(*partitions), 1, nil, topic); err != nil {
		return err
	}
	var failure atomic.Pointer[error]
	random := rand.NewChaCha8([32]byte{})
	for i := int64(0); i < b.events && failure.Load() == nil; i++ {
		value := make([]byte, eventBytes)
		_, _ = random.Read(value[:eventBytes/2]) // It never fails.
		client.Produce(ctx, &kgo.Record{Topic: topic, Partition: int32(i % int64(*partitions)), Value: value}, func(_ *kgo.Record, err error) {
			if err != nil {
				failure.Store(&err)
			}
		})
	}
	if err = client.Flush(ctx); failure.Load() != nil {
		return *failure.Load()
	}
	return errors.Join(err, exec.Command("sync", "--file-system", b.dir).Run())
}
