package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/partition"
)

const (
	// tick is how often the partitions' leadership is looked at, which spares the append path any hook.
	tick = 200 * time.Millisecond
	// A feed that fails waits ever longer, and one that has halted waits the longest.
	shortestRest, longestRest, haltedRest = 50 * time.Millisecond, 2 * time.Second, 30 * time.Second
	// localPatience is how long a feed waits for this cluster before it lets the others have their turn.
	localPatience = 3 * time.Second
)

var errGone = errors.New("the source no longer has the topic, or does not show it to this credential")

// worker is one revision of a mirror on one node.
type worker struct {
	*Service
	mirror  *cluster.Mirror
	source  source
	session *broker.Session
	logger  *slog.Logger
	// complaints keeps an outage from logging a line for each partition and attempt.
	complaints rate.Sometimes
	surveyor   surveyor

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	woken      chan struct{}

	mu    sync.Mutex
	view  *cluster.View
	held  []*cluster.Topic // the mirror's, in that view
	feeds map[cluster.PartitionRef]*feed
	lanes map[int32]*lane // by the source's broker
}

func (s *Service) startWorker(m *cluster.Mirror, home *cluster.Namespace, former *worker) (*worker, error) {
	w := &worker{
		Service: s, mirror: m, session: s.broker.ServiceSession(home, "mirror"), logger: s.logger.With("namespace", m.Namespace, "mirror", m.Name),
		complaints: rate.Sometimes{Interval: 10 * time.Second}, woken: make(chan struct{}, 1), lanes: map[int32]*lane{},
	}
	err := w.surveyor.open(m, former)
	if err == nil {
		w.source, err = openSource(m.Source, s.reach.For(m.Namespace))
	}
	if err != nil {
		return nil, err
	}
	w.ctx, w.cancel = context.WithCancel(s.running)
	w.goroutines.Go(w.keepSurveying)
	if m.State.Follows() {
		w.goroutines.Go(w.keepFeeding)
	}
	return w, nil
}

func (w *worker) close() {
	w.source.Close()
	w.goroutines.Wait()
}

func (w *worker) interval() time.Duration {
	return time.Duration(w.mirror.IntervalMs) * time.Millisecond
}

func (w *worker) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *worker) keepFeeding() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for w.ctx.Err() == nil {
		w.mu.Lock()
		w.followLeadership()
		var due []*feed
		now := time.Now()
		for _, f := range w.feeds {
			if f.lane == nil && !now.Before(f.restUntil) {
				due = append(due, f)
			}
		}
		w.mu.Unlock()
		w.route(due)
		select {
		case <-ticker.C:
		case <-w.woken:
		case <-w.ctx.Done():
		}
	}
}

// followLeadership gives a feed to each partition that this node leads, for as long as that epoch lasts.
func (w *worker) followLeadership() {
	if view := w.cluster.View(); view != w.view {
		w.view, w.held = view, view.MirroredTopics(w.mirror)
	}
	former := w.feeds
	w.feeds = make(map[cluster.PartitionRef]*feed, len(former))
	for _, t := range w.held {
		for index, placement := range t.Partitions {
			log := w.cluster.Partition(placement)
			if log == nil {
				continue
			}
			status, ref := log.Status(), cluster.PartitionRef{Topic: t.ID, Partition: int32(index)}
			if f := former[ref]; f != nil && status.Leading && f.log == log && f.tenure.Epoch == status.Epoch {
				w.feeds[ref] = f
			} else if status.Leading {
				w.feeds[ref] = &feed{
					worker: w, ref: ref, address: address{t.Name, ref.Partition}, origin: *t.Origin, log: log,
					tenure: partition.Tenure{Mirror: w.mirror.Serial, Epoch: status.Epoch}, shown: shown{sourceEnd: -1},
				}
			}
		}
	}
}

// route hands feeds to the lanes of their leaders at the source.
func (w *worker) route(feeds []*feed) {
	names, notes := map[string]bool{}, notebooks{}
	feeds = keep(feeds, func(f *feed) error {
		names[f.topic] = true
		return f.prepare(notes)
	})
	if len(feeds) == 0 {
		return
	}
	topics, err := w.source.topics(w.ctx, slices.Collect(maps.Keys(names)))
	leaders := map[address]*kmsg.MetadataResponseTopicPartition{}
	for name, t := range topics {
		for i, p := range t.Partitions {
			leaders[address{name, p.Partition}] = &t.Partitions[i]
		}
	}
	var routed []*feed
	for _, f := range feeds {
		switch t, p := topics[f.topic], leaders[f.address]; {
		case err != nil:
			f.rest(err)
		case t == nil:
			f.rest(errGone)
		case t.ErrorCode != 0:
			f.rest(kerr.ErrorForCode(t.ErrorCode))
		case isSuccessor(f.origin, t):
			f.rest(divergence("the source's topic was deleted and created again"))
		case p == nil || p.Leader < 0:
			f.rest(errors.New("the partition has no leader at the source"))
		default:
			f.broker, f.sourceEpoch, f.sourceID = p.Leader, p.LeaderEpoch, t.TopicID
			routed = append(routed, f)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range routed {
		if f.lane = w.lanes[f.broker]; f.lane == nil {
			f.lane = &lane{worker: w, id: f.broker, broker: w.source.Broker(int(f.broker))}
			w.lanes[f.broker] = f.lane
			w.goroutines.Go(f.lane.run)
		}
		f.lane.feeds = append(f.lane.feeds, f)
	}
}

// isSuccessor reports whether the source's topic has only the name of the one that was copied.
func isSuccessor(o cluster.Origin, t *kmsg.MetadataResponseTopic) bool {
	return o.Topic != cluster.ID{} && t.TopicID != [16]byte{} && o.Topic != t.TopicID
}

// divergence is a reason to halt a partition.
type divergence string

func (d divergence) Error() string { return string(d) }

func diverged(format string, args ...any) error { return divergence(fmt.Sprintf(format, args...)) }
