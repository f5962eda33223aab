// Package usage keeps each namespace's units and traffic by the hour, and prices them.
//
// Nodes add what they have counted to one book of the ledger. Each addition carries
// a receipt, so one whose outcome was unknown is repeated without counting twice.
// What a node has not stored when it crashes is lost. The book belongs to the cluster,
// since a namespace must be paid for after it is deleted.
//
// A cluster with one namespace and no units, prices or ledger keeps its counts in
// memory until the first report, and so needs no partitions for them.
package usage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

const (
	flushPause, flushTimeout = 30 * time.Second, 10 * time.Second
	lastFlushTimeout         = 2 * time.Second
	// maxBatch keeps a commit well within the ledger's limit.
	maxBatch = 4000
)

// Ledger is the part of ledger.Ledger that a Recorder needs.
type Ledger interface {
	Read(context.Context, ledger.Book, ledger.Query) (ledger.Page, error)
	Commit(context.Context, ledger.Book, ledger.Commit) (uint64, error)
}

// Options are what Open needs.
type Options struct {
	Cluster  *cluster.Cluster
	Ledger   Ledger
	Prices   map[string]float64 // by item
	Currency string
	Logger   *slog.Logger
}

// Recorder is safe for concurrent use.
type Recorder struct {
	Options
	book book

	mu      sync.Mutex
	pending map[string]entry // by key
	// billed spares the ledger the same units again within an hour.
	billed map[cluster.ID]billing
	timer  *time.Timer // set while a flush is due
	closed bool

	// turn is held by whoever flushes, and guards the rest.
	turn   chan struct{}
	unsure *batch // it may have been stored
	folded time.Time
}

type billing struct {
	key   string
	units unitHours
}

type batch struct {
	receipt string
	entries map[string]entry
}

// Open does no I/O.
func Open(o Options) *Recorder {
	return &Recorder{
		Options: o, book: book{o.Ledger, ledger.Book{Owner: o.Cluster.View().Namespace(cluster.DefaultNamespace).ID, Name: "usage"}},
		pending: map[string]entry{}, billed: map[cluster.ID]billing{}, turn: make(chan struct{}, 1),
	}
}

// Add books traffic in the hour of that time. It never waits.
func (r *Recorder) Add(at time.Time, news []broker.Traffic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range news {
		var sum broker.Counts
		for _, t := range n.Topics {
			sum.Add(t.Counts)
		}
		key, e := keyOf(hours, at, n.ID), entry{Namespace: n.Namespace, Traffic: Traffic{
			sum[broker.EventsIn], sum[broker.BytesIn], sum[broker.EventsOut], sum[broker.BytesOut], sum[broker.CapturedBytes],
		}}
		for kind, units := range n.PeakUnits {
			e.Units[kind] = int64(units)
		}
		if now := (billing{key, e.Units}); e.Traffic != (Traffic{}) || e.Units != (unitHours{}) && r.billed[n.ID] != now {
			r.pending[key], r.billed[n.ID] = withinHour(r.pending[key], e), now
		}
	}
	if len(r.pending) > 0 && r.isWanted() {
		r.flushLater()
	}
}

func (r *Recorder) isWanted() bool {
	view := r.Cluster.View()
	return len(r.Prices) > 0 || len(view.Namespaces) > 1 || view.Namespace(cluster.DefaultNamespace).Throughput() > 0 ||
		r.Cluster.Internal(ledger.Topic) != nil
}

// flushLater needs the mutex.
func (r *Recorder) flushLater() {
	if r.timer != nil || r.closed {
		return
	}
	r.timer = time.AfterFunc(flushPause, func() {
		r.mu.Lock()
		r.timer = nil
		r.mu.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := r.Flush(ctx); err != nil {
			r.Logger.Warn("cannot store the usage; will try again", "error", err)
		}
	})
}

// Flush stores all that was added before the call. After an error, a later flush does so.
func (r *Recorder) Flush(ctx context.Context) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for more := true; more; {
		if r.unsure == nil {
			if r.unsure, more = r.take(); r.unsure == nil {
				return nil
			}
		}
		if err := r.store(ctx, r.unsure); err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.flushLater()
			return err
		}
		r.unsure = nil
	}
	if today := time.Now().Truncate(day); r.folded != today && r.Cluster.Controller() == r.Cluster.Self() {
		if r.book.fold(ctx, today.Add(-hourlyDays*day)) == nil { // Otherwise the next flush tries again.
			r.folded = today
		}
	}
	return nil
}

func (r *Recorder) take() (_ *batch, more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) == 0 {
		return nil, false
	}
	b := &batch{receipt: rand.Text(), entries: map[string]entry{}}
	for key, e := range r.pending {
		if len(b.entries) < maxBatch {
			b.entries[key] = e
			delete(r.pending, key)
		}
	}
	return b, len(r.pending) > 0
}

func (r *Recorder) store(ctx context.Context, b *batch) error {
	key := fmt.Sprintf("%s%d", receipts, r.Cluster.Self())
	for {
		last, err := r.book.get(ctx, key)
		if err != nil || string(last.Value) == b.receipt {
			return err
		}
		// The condition on the receipt also stops an earlier attempt that is still on its way.
		commit := ledger.Commit{If: map[string]uint64{key: last.Version}, Put: map[string][]byte{key: []byte(b.receipt)}}
		if err := r.book.merge(ctx, commit, b.entries, withinHour); !errors.Is(err, cluster.ErrConflict) {
			return err
		}
	}
}

// Close makes a last attempt to store what has been added.
func (r *Recorder) Close() {
	r.mu.Lock()
	if r.closed = true; r.timer != nil {
		r.timer.Stop()
	}
	r.mu.Unlock()
	if !r.isWanted() || r.Cluster.Err() != nil || r.Cluster.Controller() == cluster.NoNode {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastFlushTimeout)
	defer cancel()
	if err := r.Flush(ctx); err != nil {
		r.Logger.Warn("the latest usage was not stored", "error", err)
	}
}
