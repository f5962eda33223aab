package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Limit ends a run of Flood or Pace at whichever of Time and Bytes comes first.
type Limit struct {
	Time  time.Duration
	Bytes int64
	// Offer, unless 0, has Flood offer so many events a second whatever the replies do, and
	// drop those for which a client has no place.
	Offer float64
	// Timed, unless nil, tells Pace whether the event that is due counts among the latencies.
	Timed func() bool
}

// Result is what one run did.
type Result struct {
	Events int64
	// Bytes counts values alone.
	Bytes int64
	// Dropped events were offered and not sent.
	Dropped int64
	// Elapsed runs until the last acknowledgement or read.
	Elapsed time.Duration
	// Latencies are sorted. Drain has none, and a Flood with many events in flight has a sample.
	Latencies []time.Duration
}

// Percentile is the least latency that this percentage of the events did not exceed.
func (r Result) Percentile(percent float64) time.Duration {
	rank := int(math.Ceil(float64(len(r.Latencies)) * percent / 100))
	return r.Latencies[max(rank, 1)-1]
}

// Target is where a workload runs.
type Target struct {
	// Endpoint says how to reach the server, and how to log in.
	Endpoint []kgo.Opt
	// Topic must not exist.
	Topic    string
	Settings map[string]*string
	// Copies is the replication factor, or 0 for the server's default. Place names a partition's nodes instead.
	Copies int16
	Place  func(partition int32) []int32
	// Backlog is how many bytes a Drain topic is filled with.
	Backlog int64
	// Patience is how long the server may take over anything but the run itself, or 0 for two minutes.
	Patience time.Duration
	// Progress, unless nil, rises as events are acknowledged or, where there is a reader, read.
	Progress *atomic.Int64
}

// Generator runs one workload on a topic of its own. Its clients stay connected
// between runs. It is not safe for concurrent use.
type Generator struct {
	Target
	workload Workload
	control  *kgo.Client
	admin    *kadm.Client
	clients  []*kgo.Client
	run      func(context.Context, Limit) (Result, error)
	// acknowledged is how many events the topic must hold.
	acknowledged int64
}

// Open creates the topic, and fills it if the workload is a Drain.
func Open(ctx context.Context, t Target, w Workload) (g *Generator, err error) {
	t.Patience, t.Progress = cmp.Or(t.Patience, 2*time.Minute), cmp.Or(t.Progress, new(atomic.Int64))
	g = &Generator{Target: t, workload: w}
	if g.control, err = g.newClient(kgo.MetadataMinAge(pollInterval)); err != nil {
		return nil, err
	}
	g.admin = kadm.NewClient(g.control)
	if err := g.create(ctx); err != nil {
		g.control.Close()
		return nil, fmt.Errorf("create topic %s: %w", t.Topic, err)
	}
	if err := g.prepare(ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Generator) prepare(ctx context.Context) (err error) {
	if err := g.awaitLeaders(ctx); err != nil {
		return err
	}
	switch {
	case g.workload.Kind == Pace:
		g.run, err = g.newPacer()
	case g.workload.Send != nil:
		g.run = g.sendOtherwise
	default:
		g.run, err = g.newFlood()
	}
	if err != nil || g.workload.Kind != Drain {
		return err
	}
	_, err = g.Run(ctx, Limit{Time: time.Hour, Bytes: g.Backlog})
	if g.run = g.drain; g.workload.Read != nil {
		g.run = g.readOtherwise
	}
	return err
}

func (g *Generator) sendOtherwise(ctx context.Context, limit Limit) (Result, error) {
	result, err := g.workload.Send(ctx, g.Topic, limit)
	g.acknowledged += result.Events
	return result, err
}

func (g *Generator) readOtherwise(ctx context.Context, _ Limit) (Result, error) {
	ends, err := g.Ends(ctx)
	if err != nil {
		return Result{}, err
	}
	return g.workload.Read(ctx, g.Topic, ends)
}

// Run generates the workload once, and returns with nothing in flight. After
// an error, only Close may be called.
func (g *Generator) Run(ctx context.Context, limit Limit) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, limit.Time+g.Patience)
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

// Abandon is Close for a server whose data is about to be removed anyway.
func (g *Generator) Abandon() {
	g.Disconnect()
	g.control.Close()
}

// Close disconnects and deletes the topic. It works after an interrupted run too.
func (g *Generator) Close() error {
	g.Disconnect()
	defer g.control.Close()
	ctx, cancel := context.WithTimeout(context.Background(), g.Patience)
	defer cancel()
	if _, err := g.admin.DeleteTopic(ctx, g.Topic); err != nil {
		return fmt.Errorf("delete topic %s: %w", g.Topic, err)
	}
	return nil
}

func (g *Generator) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	// Connections outlast the turns of other servers.
	return kgo.NewClient(slices.Concat(g.Endpoint, options, []kgo.Opt{kgo.DisableClientMetrics(), kgo.ConnIdleTimeout(4 * time.Minute)})...)
}

// connect makes a client that lasts until Disconnect.
func (g *Generator) connect(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := g.newClient(options...)
	if err == nil {
		g.clients = append(g.clients, client)
	}
	return client, err
}

func (g *Generator) connectProducer(buffered int) (*kgo.Client, error) {
	return g.connect(kgo.DefaultProduceTopic(g.Topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(g.workload.Linger),
		kgo.MaxBufferedRecords(buffered))
}

// SpareCollector has the whole process trade memory for fewer collections. A still larger
// heap costs more in page faults than it saves.
func SpareCollector() { debug.SetGCPercent(400) }

var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.Read(data) // never fails
	return data
})

// RandomBytes returns up to 1 MiB that the caller must not change.
func RandomBytes(n int) []byte {
	return noise()[mathrand.IntN(len(noise())-n+1):][:n]
}

func randomKey(keys int) []byte {
	most := len(noise()) - keyBytes
	return noise()[mathrand.IntN(min(cmp.Or(keys, most), most)):][:keyBytes]
}
