// Package monitor gathers the figures for Prometheus, the console and the terminal.
//
// Each fact has one node that reports it, so a sum over nodes counts nothing twice:
// traffic the node that the client came to, a partition its leader, a Kafka group its
// coordinator, and what belongs to no node the controller.
//
// It checks no rights, stores nothing, and sleeps while there is no traffic and nobody asks.
package monitor

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/service/capture"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/mirror"
	"caudal/internal/service/usage"
)

// Options are what Open needs.
type Options struct {
	Broker *broker.Broker
	// Captures describes the partitions that this node captures.
	Captures func() []capture.Status
	// Mirrors describes those that it mirrors.
	Mirrors func() []mirror.Status
	// Connectors gives this node's part of the connectors' figures.
	Connectors func() []api.Figures
	// Usage is handed all traffic.
	Usage *usage.Recorder
}

// Service is safe for concurrent use.
type Service struct {
	Options
	cluster *cluster.Cluster
	history history
	lags    lagHistory
	// times remembers when events were written, since an idle group asks for the same ones at every scrape.
	times *lru.Cache[place, int64]

	snapshots call[Scope, *Snapshot]
	recents   call[selection, recent]
	measures  call[[]place, []distance]
	readers   call[string, []broker.ReaderPosition]
	flushes   call[struct{}, struct{}]

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup
}

// Open must precede the broker's Serve.
func Open(o Options) *Service {
	s := &Service{Options: o, cluster: o.Broker.Cluster()}
	s.times, _ = lru.New[place, int64](rememberedTimes) // It fails only for a size below 1.
	s.snapshots = register(s.cluster, "monitor.snapshot", func(ctx context.Context, scope Scope) (*Snapshot, error) {
		return s.Snapshot(ctx, scope), nil
	})
	s.recents = register(s.cluster, "monitor.recent", s.recentHere)
	s.measures = register(s.cluster, "monitor.measure", s.measureHere)
	s.readers = register(s.cluster, "monitor.readers", s.readersHere)
	s.flushes = register(s.cluster, "monitor.flush-usage", func(ctx context.Context, _ struct{}) (struct{}, error) {
		s.sample(time.Now())
		return struct{}{}, s.Usage.Flush(ctx)
	})
	s.running, s.stop = context.WithCancel(context.Background())
	s.tasks.Go(s.keepSampling)
	return s
}

// Close hands the last traffic to the usage recorder, which must still be open.
func (s *Service) Close() {
	s.stop()
	s.tasks.Wait()
	s.sample(time.Now())
}

// keepSampling takes the traffic at the end of each step that has had some.
func (s *Service) keepSampling() {
	var due <-chan time.Time
	for {
		select {
		case <-s.Broker.Stirred():
		case <-due:
		case <-s.running.Done():
			return
		}
		began := time.Now()
		select {
		case <-time.After(time.Until(began.Truncate(step).Add(step))):
		case <-s.running.Done():
			return
		}
		s.sample(began)
		due = nil
		for n := range s.cluster.View().AllNamespaces() {
			if due == nil && n.Units.Capacity > 0 {
				due = time.After(time.Minute) // Units are billed with or without traffic.
			}
		}
	}
}

// sample books the new traffic at that time.
func (s *Service) sample(at time.Time) {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	news := s.Broker.TakeTraffic()
	s.history.add(at, news)
	s.Usage.Add(at, news)
}

// Report is usage.Recorder.Report, after every node has stored what it has counted.
func (s *Service) Report(ctx context.Context, only *cluster.Namespace, period usage.Period) (usage.Report, error) {
	_, missing := s.flushes.askAll(ctx, struct{}{})
	report, err := s.Usage.Report(ctx, only, period)
	report.MissingNodes = missing
	return report, err
}
