package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Limit ends a run of Flood at whichever comes first, and a run of Pace at its time.
type Limit struct {
	Time  time.Duration
	Bytes int64
}

// Result is what one run did.
type Result struct {
	Events int64
	// Bytes counts values alone.
	Bytes int64
	// Elapsed runs until the last acknowledgement or read.
	Elapsed time.Duration
	// Latencies holds one entry for each event, sorted. Drain has none.
	Latencies []time.Duration
}

// Percentile is the least latency that this percentage of the events did not exceed.
func (r Result) Percentile(percent float64) time.Duration {
	rank := int(math.Ceil(float64(len(r.Latencies)) * percent / 100))
	return r.Latencies[max(rank, 1)-1]
}

// Generator runs one workload on a topic of its own. Its clients stay connected
// between runs. It is not safe for concurrent use.
type Generator struct {
	workload Workload
	endpoint []kgo.Opt
	topic    string
	admin    *kadm.Client
	clients  []*kgo.Client
	run      func(context.Context, Limit) (Result, error)
	// acknowledged is how many events the topic must hold.
	acknowledged int64
}

// Open creates the topic, which must not exist. The options say how to reach
// the server. A Drain topic is filled with backlog bytes.
func Open(ctx context.Context, endpoint []kgo.Opt, topic string, w Workload, backlog int64) (*Generator, error) {
	g := &Generator{workload: w, endpoint: endpoint, topic: topic}
	client, err := kgo.NewClient(append(slices.Clip(endpoint), kgo.MetadataMinAge(pollInterval))...)
	if err != nil {
		return nil, err
	}
	g.admin = kadm.NewClient(client)
	if _, err := g.admin.CreateTopic(ctx, w.Partitions, -1, nil, topic); err != nil {
		client.Close()
		return nil, fmt.Errorf("create topic %s: %w", topic, err)
	}
	if err := g.prepare(ctx, backlog); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Generator) prepare(ctx context.Context, backlog int64) (err error) {
	if err := g.awaitLeaders(ctx); err != nil {
		return err
	}
	if g.workload.DialAMQP != nil {
		return g.prepareAMQP(ctx, backlog)
	}
	if g.workload.Kind == Pace {
		g.run, err = g.newPacer()
		return err
	}
	if g.run, err = g.newFlood(); err != nil || g.workload.Kind == Flood {
		return err
	}
	_, err = g.run(ctx, Limit{Time: time.Hour, Bytes: backlog})
	g.run = g.drain
	return err
}

// Run generates the workload once, and returns with nothing in flight. After
// an error, only Close may be called.
func (g *Generator) Run(ctx context.Context, limit Limit) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, limit.Time+patience)
	defer cancel()
	result, err := g.run(ctx, limit)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", g.workload.Name, err)
	}
	result.Bytes = result.Events * int64(g.workload.ValueBytes)
	slices.Sort(result.Latencies)
	return result, nil
}

// Disconnect ends the workload's clients and leaves the topic. No run may follow.
func (g *Generator) Disconnect() {
	for _, client := range g.clients {
		client.Close()
	}
	g.clients = nil
}

// Close disconnects and deletes the topic. It works after an interrupted run too.
func (g *Generator) Close() error {
	g.Disconnect()
	defer g.admin.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := g.admin.DeleteTopic(ctx, g.topic); err != nil {
		return fmt.Errorf("delete topic %s: %w", g.topic, err)
	}
	return nil
}

// connect makes a client that lasts until Disconnect.
func (g *Generator) connect(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(g.endpoint, options)...)
	if err == nil {
		g.clients = append(g.clients, client)
	}
	return client, err
}

func (g *Generator) connectProducer(buffered int) (*kgo.Client, error) {
	return g.connect(kgo.DefaultProduceTopic(g.topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(g.workload.Linger),
		kgo.MaxBufferedRecords(buffered))
}

var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.Read(data) // never fails
	return data
})

// randomBytes returns up to 1 MiB that the caller must not change.
func randomBytes(n int) []byte {
	return noise()[mathrand.IntN(len(noise())-n+1):][:n]
}
