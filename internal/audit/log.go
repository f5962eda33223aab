package audit

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// The defaults of Options.
const (
	DefaultRetention = 90 * 24 * time.Hour
	DefaultSize      = 256 << 20
)

const (
	// maxQueued bounds the entries of one partition that wait for it to have a leader.
	maxQueued = 16_384
	// patience is how long a change, or the node's stop, waits for the log.
	patience = time.Second
)

// Options bound the log. Those of the node that started last hold for the cluster.
type Options struct {
	Retention time.Duration
	// Size is in bytes. Half of it is for changes.
	Size int64
}

// Log is this node's way to the cluster's audit log.
type Log struct {
	cluster *cluster.Cluster
	options Options
	logger  *slog.Logger
	append  *peer.Method[record.Batch, record.Offset]
	search  *peer.Method[Query, []Entry]
	// searching has a token for each scan that runs on this node.
	searching chan struct{}

	wake    chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	tally   tally
	rations rations
	last    time.Time // of the newest entry
	// queued are the entries that the writer has not taken. lost counts those that found no room.
	queued [partitions][]owned
	lost   int64
	// written is closed when the writer's next round has ended, and writing when its present one has.
	written, writing chan struct{}
	failing, warned  bool
}

// Open must precede the router's Serve.
func Open(c *cluster.Cluster, router *peer.Router, o Options, logger *slog.Logger) *Log {
	l := &Log{
		cluster: c, logger: logger, options: Options{cmp.Or(o.Retention, DefaultRetention), cmp.Or(o.Size, DefaultSize)},
		searching: make(chan struct{}, maxSearches), wake: make(chan struct{}, 1), written: make(chan struct{}), rations: rations{},
	}
	l.append = peer.Register(router, "audit.append", appendHere)
	l.search = peer.Register(router, "audit.search", l.searchHere)
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	l.running.Go(func() { l.run(ctx) })
	return l
}

// Close writes what is waiting, if the log can be reached.
func (l *Log) Close() {
	l.flushCounts()
	l.stop()
	l.running.Wait()
}

// Record never waits. What it does not merely count also goes to the node's own log.
func (l *Log) Record(event Event) {
	e := owned{Entry: event.entry()}
	if n := l.cluster.View().Namespace(event.Namespace); n != nil {
		e.owner, e.Namespace = n.ID, n.Name
	}
	var like likeness
	if e.Node = l.cluster.Self(); e.Kind != Change {
		like = e.likeness()
	}
	l.mu.Lock()
	e.Time = l.now()
	first := &e
	if e.Kind != Change {
		first = l.tally.add(e, like)
	} else if event.Rationed {
		e.pastRation = !l.rations.spend(&e, l.options, l.cluster.View())
	}
	if first != nil {
		l.enqueue(*first)
	}
	l.mu.Unlock()
	if first != nil {
		l.print(first.Entry)
	}
}

// now gives no two of a node's entries one time, which searches page and tell repeats by.
func (l *Log) now() time.Time {
	if now := time.Now().UTC(); now.After(l.last) {
		l.last = now
	} else {
		l.last = l.last.Add(time.Nanosecond)
	}
	return l.last
}

func (l *Log) print(e Entry) {
	var fields []any
	for _, key := range slices.Sorted(maps.Keys(e.Details)) {
		fields = append(fields, key, e.Details[key])
	}
	l.logger.Info(e.What, append(fields, "namespace", e.Namespace, "by", e.Principal, "from", e.Address)...)
}

func (l *Log) enqueue(entries ...owned) {
	for _, e := range entries {
		if queue := &l.queued[e.partition()]; len(*queue) < maxQueued {
			*queue = append(*queue, e)
		} else {
			l.lost += e.Count
		}
		l.wakeWriter()
	}
}

func (l *Log) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Flush waits until what was recorded is durable, apart from counts. It gives up
// after a second, and at once while the log is out of reach: the entries are then
// written later, and an outage does not slow the work that could end it.
func (l *Log) Flush() {
	l.mu.Lock()
	round, failing := l.writing, l.failing
	if len(l.queued[changesPartition])+len(l.queued[countedPartition]) > 0 {
		round = l.written
	}
	l.mu.Unlock()
	if round == nil || failing {
		return
	}
	select {
	case <-round:
	case <-time.After(patience):
		l.mu.Lock()
		defer l.mu.Unlock()
		l.failing = l.writing != nil
	}
}

func (l *Log) flushCounts() {
	l.mu.Lock()
	l.enqueue(l.tally.take()...)
	l.mu.Unlock()
	l.Flush()
}
