// Package connect runs connectors inside the cluster. Package plugin says what one implements.
//
// Definitions and tasks are in one book of the ledger, which every node follows. The node that leads
// the book says where each task should run. That node claims the task, runs it, and gives the
// claim back when it has stopped. A claim is taken from a node only once it has been down for
// longer than its lease, so a sink has stopped before its successor starts.
//
// Safety does not rest on that clock. A task is a transactional producer, which its successor
// fences, and commits only after the ledger has confirmed its claim. Its positions are those of
// the group connect-NAME, and commit together with a source's events or a sink's dead letters.
//
// Without connectors, the service sleeps until the cluster changes or another node wakes it.
package connect

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/replica/transport"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
	"caudal/internal/service/schema"
)

// Limits.
const (
	MaxConnectors     = 100 // of a namespace
	MaxTasks          = 16  // of a connector
	MaxNamespaceTasks = 200
	MaxClusterTasks   = 2000
	MaxNameBytes      = 200
	MaxSettings       = 500
	MaxConfigBytes    = 64 << 10 // keys and values together
	MaxPositions      = 500      // of a source
	maxActiveTopics   = 1000     // that are remembered for a connector
	maxTraceBytes     = 2000
)

// The calls between nodes. Their names and their JSON are a protocol between releases.
const (
	wakeCall  = "connect.wake"
	checkCall = "connect.check"
)

// Options are what Open needs.
type Options struct {
	Broker  *broker.Broker
	Schemas *schema.Service
	Reach   reach.Policy
	Plugins []*plugin.Plugin
	Logger  *slog.Logger
}

// Service runs on every node.
type Service struct {
	broker  *broker.Broker
	cluster *cluster.Cluster
	schemas *schema.Service
	reach   reach.Policy
	classes []*class
	logger  *slog.Logger

	store store
	lease lease
	woken chan struct{}
	// untold is set while another node may not have heard of a change that this one has made.
	untold atomic.Bool
	// unfinished counts the runs that have not ended.
	unfinished atomic.Int32
	counts     sync.Map // *counts by ref

	// These belong to the goroutine that supervises.
	runs map[taskRef]*run
	// leadsSince is zero unless this node leads the book.
	leadsSince time.Time

	// open ends when Close begins, and running when it waits no longer.
	open, running      context.Context
	beginClosing, stop context.CancelFunc
	supervised         chan struct{}
	workers            sync.WaitGroup
}

// Open must precede the broker's Serve.
func Open(o Options) *Service {
	s := &Service{
		broker: o.Broker, cluster: o.Broker.Cluster(), schemas: o.Schemas, reach: o.Reach, logger: o.Logger,
		woken: make(chan struct{}, 1), runs: map[taskRef]*run{}, supervised: make(chan struct{}),
	}
	s.store.cluster, s.store.ledger = s.cluster, o.Broker.Ledger()
	for _, p := range o.Plugins {
		s.classes = append(s.classes, newClass(p))
	}
	transport.Handle(s.cluster.Network(), wakeCall, func(context.Context, int32, struct{}) (struct{}, error) {
		s.wake()
		return struct{}{}, nil
	})
	transport.Handle(s.cluster.Network(), checkCall, func(_ context.Context, _ int32, q checkRequest) (problems, error) { return s.checkHere(q) })
	o.Broker.GuardGroupsWith(access.ManageConnectors, s.keepsGroup)
	s.running, s.stop = context.WithCancel(context.Background())
	s.open, s.beginClosing = context.WithCancel(s.running)
	go s.supervise()
	return s
}

// Close gives the tasks a moment to commit and to hand their claims back.
func (s *Service) Close() {
	s.beginClosing()
	s.wake()
	for deadline := time.Now().Add(stopGrace); s.unfinished.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	// If the whole cluster is stopping, the ledger takes nothing more.
	defer time.AfterFunc(tick, s.stop).Stop()
	<-s.supervised
	s.stop()
	s.workers.Wait()
}

func (s *Service) isClosing() bool { return s.open.Err() != nil }

func (s *Service) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// wakeOthers fails unless every node that is up has answered.
func (s *Service) wakeOthers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	live := s.cluster.Live()
	errs := make([]error, len(live))
	var calls sync.WaitGroup
	for i, n := range live {
		if n.ID != s.cluster.Self() {
			calls.Go(func() {
				_, errs[i] = transport.Call[struct{}, struct{}](ctx, s.cluster.Network(), n.ID, wakeCall, struct{}{})
			})
		}
	}
	calls.Wait()
	for i, err := range errs {
		if err != nil && s.cluster.Network().Peer(live[i].ID).Up {
			return fmt.Errorf("%w: node %d must be upgraded first, or does not answer: %s", transport.ErrNoAnswer, live[i].ID, err.Error())
		}
	}
	return nil
}

// class is nil for a name that no plugin has.
func (s *Service) class(name string) *class {
	if i := slices.IndexFunc(s.classes, func(c *class) bool { return c.isCalled(name) }); i >= 0 {
		return s.classes[i]
	}
	return nil
}

// refusal is an error in the words that Connect's clients look for.
type refusal struct {
	kind    error
	message string
}

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
