package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/peer"
	"caudal/internal/replica/transport"
	"caudal/internal/service/reach"
)

// Options are what Open needs.
type Options struct {
	Broker *broker.Broker
	// Reach names the hosts that sources and their advertised brokers may have.
	Reach reach.Policy
	// Memory bounds the batches that are on their way to disk. Each of a source's brokers may add one fetch.
	Memory int64
	Logger *slog.Logger
}

// Service runs on every node.
type Service struct {
	broker  *broker.Broker
	cluster *cluster.Cluster
	reach   reach.Policy
	logger  *slog.Logger
	// unwritten counts bytes, up to memory.
	unwritten *semaphore.Weighted
	memory    int64

	promote *peer.Method[int64, struct{}]
	settle  *peer.Method[struct{}, int]
	report  call[nodeReport]
	survey  call[findings]

	running context.Context
	stop    context.CancelFunc
	stopped sync.WaitGroup

	mu      sync.Mutex
	workers map[int64]*worker // by the mirror's serial
}

// Open must precede the broker's Serve.
func Open(o Options) *Service {
	s := &Service{
		broker: o.Broker, cluster: o.Broker.Cluster(), reach: o.Reach, logger: o.Logger,
		unwritten: semaphore.NewWeighted(o.Memory), memory: o.Memory, workers: map[int64]*worker{},
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.promote = peer.Register(o.Broker.Router(), "mirror.promote", func(ctx context.Context, p peer.Led, serial int64) (struct{}, error) {
		return struct{}{}, p.Promote(ctx, serial)
	})
	s.settle = peer.Register(o.Broker.Router(), "mirror.settle", settleHere)
	transport.Handle(s.cluster.Network(), syncCall, s.syncHere)
	s.report = register(s, "mirror.report", (*worker).reportHere)
	s.survey = register(s, "mirror.survey", (*worker).surveyNow)
	o.Broker.CheckTopicsWith(checkSettings)
	s.stopped.Go(s.run)
	return s
}

// Close stops all copying. Each partition's next leader goes on from the end of its log.
func (s *Service) Close() {
	s.stop()
	s.stopped.Wait()
}

func (s *Service) run() {
	changed := make(chan struct{}, 1)
	s.cluster.Watch(changed)
	defer s.cluster.Unwatch(changed)
	defer s.follow()
	for s.running.Err() == nil {
		for _, w := range s.follow() {
			w.wake()
		}
		select {
		case <-changed:
		case <-s.running.Done():
		}
	}
}

// follow gives each mirror a worker for its present revision, and returns the workers.
func (s *Service) follow() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	view, former := s.cluster.View(), maps.Clone(s.workers)
	for serial, w := range former {
		if m := view.MirrorBySerial(serial); m == nil || m.Revision != w.mirror.Revision || s.running.Err() != nil {
			// Its survey may be waiting for this mutex. The logs refuse whatever it copies out of turn.
			w.cancel()
			s.stopped.Go(w.close)
			delete(s.workers, serial)
		}
	}
	for _, m := range view.Mirrors {
		if s.workers[m.Serial] != nil || m.State == cluster.MirrorPromoted || s.running.Err() != nil {
			continue
		}
		if w, err := s.startWorker(m, view.Namespace(m.Namespace), former[m.Serial]); err != nil {
			s.logger.Error("cannot start a mirror", "namespace", m.Namespace, "mirror", m.Name, "error", err)
		} else {
			s.workers[m.Serial] = w
		}
	}
	return slices.Collect(maps.Values(s.workers))
}

// workerOf returns this node's worker for at least that revision of a mirror.
func (s *Service) workerOf(ctx context.Context, r revision) (*worker, error) {
	if m := s.cluster.View().MirrorBySerial(r.Serial); m == nil || m.Revision < r.Revision {
		if err := s.cluster.Sync(ctx); err != nil {
			return nil, err
		}
	}
	for _, w := range s.follow() {
		if w.mirror.Serial == r.Serial {
			return w, nil
		}
	}
	return nil, fmt.Errorf("%w: the mirror has been promoted or deleted", cluster.ErrConflict)
}

// revision names a mirror in a call between nodes.
type revision struct {
	Serial   int64  `json:"serial"`
	Revision uint64 `json:"revision"`
}

// A call puts a question to a mirror's worker on a node, which may be this one.
type call[R any] func(ctx context.Context, node int32, m *cluster.Mirror) (R, error)

func register[R any](s *Service, name string, answer func(*worker, context.Context) (R, error)) call[R] {
	here := func(ctx context.Context, _ int32, r revision) (none R, _ error) {
		w, err := s.workerOf(ctx, r)
		if err != nil {
			return none, err
		}
		return answer(w, ctx)
	}
	transport.Handle(s.cluster.Network(), name, here)
	return func(ctx context.Context, node int32, m *cluster.Mirror) (none R, _ error) {
		switch r := (revision{m.Serial, m.Revision}); node {
		case cluster.NoNode:
			return none, cluster.ErrNoController
		case s.cluster.Self():
			return here(ctx, node, r)
		default:
			return transport.Call[revision, R](ctx, s.cluster.Network(), node, name, r)
		}
	}
}

// pause reports false if ctx has ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
