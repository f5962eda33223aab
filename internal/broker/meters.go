package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/quota"
)

// DefaultDeflateAfter outlasts the lulls within a busy hour.
const DefaultDeflateAfter = 15 * time.Minute

// UnitOptions configure throughput units and the usage report.
type UnitOptions struct {
	// DeflateAfter is how long fewer units must have been enough. 0 means DefaultDeflateAfter.
	DeflateAfter time.Duration
	// Prices are by the name of an item of usage, in Currency.
	Prices   map[string]float64
	Currency string
}

// meters count what clients do on this node, and hold them to their namespaces' units.
type meters struct {
	mu      sync.RWMutex
	tenants map[cluster.ID]*tenant

	// traffic rings for TakeTraffic's caller, and demand for the exchange between nodes.
	traffic, demand bell
	readers         readers
	requestSeconds  *prometheus.HistogramVec
	groups          *group.Service

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// A bell wakes a sleeper once, and costs a ringer one load until it is reset.
type bell struct {
	rung  atomic.Bool
	sound chan struct{}
}

func (b *bell) ring() {
	if !b.rung.Load() && b.rung.CompareAndSwap(false, true) {
		select {
		case b.sound <- struct{}{}:
		default:
		}
	}
}

// tenant is a namespace's part of the meters.
type tenant struct {
	id        cluster.ID
	namespace atomic.Pointer[cluster.Namespace]
	limited   atomic.Bool // it has units
	shares    [2]quota.Share
	spells    [2]spell
	refusals  atomic.Int32 // that are being held back

	opened, closed, turnedAway atomic.Int64 // connections
	elsewhere                  atomic.Int64 // those that are open on other nodes
	appendSeconds              prometheus.Histogram

	// other counts the requests that name no topic that exists.
	other  topicMeter
	mu     sync.RWMutex
	topics map[cluster.ID]*topicMeter
	// peak is the most units that it has had since the last TakeTraffic.
	peak [cluster.UnitKinds]int
}

// sessionMeter is a session's own part of the meters.
type sessionMeter struct {
	tenant atomic.Pointer[tenant]
	recent atomic.Pointer[topicMeter]
	turns  [2]quota.Turn
	// admitted says that appends are not to be refused, and queues that the client waits its turn instead.
	admitted, queues atomic.Bool
}

// LatencyBuckets are the bounds, in seconds, of every histogram of time.
var LatencyBuckets = []float64{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}

func (b *Broker) openMeters(o UnitOptions) {
	m := &b.meters
	m.tenants = map[cluster.ID]*tenant{}
	m.traffic.sound, m.demand.sound = make(chan struct{}, 1), make(chan struct{}, 1)
	m.requestSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "caudal_kafka_request_duration_seconds", Buckets: LatencyBuckets,
		Help: "Time from reading a Kafka request to its answer, with the wait of a long poll or a rebalance.",
	}, []string{"request"})
	running, stop := context.WithCancel(context.Background())
	m.stop = stop
	e := newExchange(b, o)
	m.stopped.Go(func() { e.run(running) })
}

func (b *Broker) closeMeters() {
	b.meters.stop()
	b.meters.stopped.Wait()
}

func newTenant(n *cluster.Namespace) *tenant {
	t := &tenant{id: n.ID, topics: map[cluster.ID]*topicMeter{}}
	t.appendSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "caudal_append_duration_seconds", Buckets: LatencyBuckets, ConstLabels: prometheus.Labels{"namespace": n.Name},
		Help: "Time from taking a batch, over any protocol, until it is durable on a majority.",
	})
	t.follow(n)
	return t
}

// follow applies a namespace's settings, unless newer ones have come first.
func (t *tenant) follow(n *cluster.Namespace) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if former := t.namespace.Load(); former != nil && former.Revision >= n.Revision {
		return
	}
	t.namespace.Store(n)
	for d, whole := range quota.Worth(n.Throughput()) {
		t.shares[d].SetWhole(time.Now(), whole)
	}
	t.limited.Store(n.Throughput() > 0)
	t.peak[n.SKU.Unit()] = max(t.peak[n.SKU.Unit()], n.Units.Capacity)
}

func (m *meters) tenant(n *cluster.Namespace) *tenant {
	m.mu.RLock()
	t := m.tenants[n.ID]
	m.mu.RUnlock()
	if t != nil {
		return t
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tenants[n.ID] == nil {
		m.tenants[n.ID] = newTenant(n)
	}
	return m.tenants[n.ID]
}

func (m *meters) allTenants() []*tenant {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.tenants))
}

// in returns the tenant's namespace as the view has it, or nil if that was deleted.
func (t *tenant) in(view *cluster.View) *cluster.Namespace {
	if n := view.Namespace(t.namespace.Load().Name); n != nil && n.ID == t.id {
		return n
	}
	return nil
}

// topic takes nil for a request without one.
func (t *tenant) topic(topic *cluster.Topic) *topicMeter {
	if topic == nil {
		return &t.other
	}
	t.mu.RLock()
	m := t.topics[topic.ID]
	t.mu.RUnlock()
	if m != nil {
		return m
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.topics[topic.ID] == nil {
		t.topics[topic.ID] = &topicMeter{id: topic.ID, name: topic.Name}
	}
	return t.topics[topic.ID]
}

// tenant is nil for a service, which counts against nothing, and once the namespace is gone.
func (s *Session) tenant() *tenant {
	t := s.meter.tenant.Load()
	if t != nil || s.service {
		return t
	}
	if n := s.broker.cluster.View().Namespace(s.Namespace()); n != nil && n.ID == s.Home().ID {
		t = s.broker.meters.tenant(n)
		s.meter.tenant.Store(t)
	}
	return t
}

// topicMeter spares most sessions the search, since they keep to one topic.
func (s *Session) topicMeter(t *tenant, topic *cluster.Topic) *topicMeter {
	m := s.meter.recent.Load()
	if m == nil || topic == nil || m.id != topic.ID {
		m = t.topic(topic)
		s.meter.recent.Store(m)
	}
	return m
}
