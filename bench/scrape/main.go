// Command scrape times /metrics on one node with 10,000 partitions, in each of which a
// group is behind:
//
//	go run ./bench/scrape
//
// It asks as Prometheus does, for compressed text, and fails if a scrape takes 500 ms or lacks series.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node"
	"caudal/test/harness"
)

const (
	partitionsEach = 100
	longest        = 500 * time.Millisecond
)

func main() {
	topics := pflag.Int("topics", 100, "topics of 100 partitions each")
	scrapes := pflag.Int("scrapes", 20, "how often to scrape")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, max(*topics, 1), max(*scrapes, 2))
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "scrape:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, topics, scrapes int) (err error) {
	dir, err := os.MkdirTemp("", "caudal-scrape-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary, err := harness.Build(dir)
	if err != nil {
		return err
	}
	server, err := harness.Start(binary, dir+"/data", "--dev")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Kill()) }()
	if err := fill(ctx, server, topics); err != nil {
		return err
	}
	var page []byte
	var times []time.Duration
	var used []float64
	for range scrapes {
		began := time.Now()
		if page, err = scrape(ctx, server, server.OperatorConnectionString); err != nil {
			return err
		}
		times = append(times, time.Since(began).Round(time.Millisecond))
		var seconds float64
		_, rest, _ := bytes.Cut(page, []byte("\nprocess_cpu_seconds_total "))
		if _, err := fmt.Fscan(bytes.NewReader(rest), &seconds); err != nil {
			return fmt.Errorf("read the node's processor time: %w", err)
		}
		used = append(used, seconds)
	}
	first := times[0]
	slices.Sort(times)
	fmt.Printf("%d partitions, %d lines, %.1f MB: the first scrape took %v, the median %v, the slowest %v.\n",
		topics*partitionsEach, bytes.Count(page, []byte("\n")), float64(len(page))/1e6, first, times[len(times)/2], slices.Max(times))
	fmt.Printf("From one scrape to the next, the node used %.0f ms of processor time.\n", 1000*(used[scrapes-1]-used[0])/float64(scrapes-1))
	for _, name := range []string{"kafka_topic_partition_current_offset", "kafka_consumergroup_lag", "caudal_consumer_lag_seconds"} {
		if found := bytes.Count(page, []byte("\n"+name+"{")); found != topics*partitionsEach {
			return fmt.Errorf("the last scrape has %d series of %s", found, name)
		}
	}
	if slices.Max(times) >= longest {
		return fmt.Errorf("a scrape took %v or more", longest)
	}
	return nil
}

// fill gives each partition an event that a group has not read.
func fill(ctx context.Context, server *harness.Process, topics int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Listeners[node.Kafka]), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	var records []*kgo.Record
	var offsets kadm.Offsets
	for i := range topics {
		topic := fmt.Sprintf("topic-%d", i)
		if _, err := admin.CreateTopic(ctx, partitionsEach, 1, nil, topic); err != nil {
			return err
		}
		for p := range int32(partitionsEach) {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: []byte("event")})
			offsets.AddOffset(topic, p, 0, -1)
		}
	}
	return cmp.Or(client.ProduceSync(ctx, records...).FirstErr(), admin.CommitAllOffsets(ctx, "readers", offsets))
}

func scrape(ctx context.Context, server *harness.Process, key string) ([]byte, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+server.Listeners[node.HTTP]+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	r.SetBasicAuth("$ConnectionString", key)
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return nil, errors.New(answer.Status)
	}
	return io.ReadAll(answer.Body)
}
