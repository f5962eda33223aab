package broker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/peer"
	"caudal/internal/quota"
	"caudal/internal/replica"
	"caudal/internal/storage"
	"caudal/internal/storage/segment"
)

// Figure is something that is counted for each topic.
type Figure int

// The figures. Their values travel between nodes.
const (
	EventsIn Figure = iota
	BytesIn
	EventsOut
	BytesOut
	// Requests are the batches that were sent, and the reads that gave events or failed.
	Requests
	ThrottledRequests
	UserErrors
	ServerErrors
	CapturedEvents
	CapturedBytes

	figures
)

// Counts has a number for each Figure.
type Counts [figures]int64

// Add adds other counts to these.
func (c *Counts) Add(other Counts) {
	for f, n := range other {
		c[f] += n
	}
}

type topicMeter struct {
	id     cluster.ID
	name   string
	counts [figures]atomic.Int64
	taken  Counts // by TakeTraffic, under the tenant's mutex
}

func (m *topicMeter) load() (c Counts) {
	for f := range c {
		c[f] = m.counts[f].Load()
	}
	return c
}

// TopicTraffic is what clients did with a topic on this node. Without a name it is for
// the requests whose topic does not exist.
type TopicTraffic struct {
	ID     cluster.ID `json:"id"`
	Name   string     `json:"name"`
	Counts Counts     `json:"counts"`
}

// Traffic is what a namespace's clients did on this node.
type Traffic struct {
	ID        cluster.ID     `json:"id"`
	Namespace string         `json:"namespace"`
	Topics    []TopicTraffic `json:"topics"`
	// These count connections, and are not set by TakeTraffic.
	Opened     int64 `json:"opened"`
	Closed     int64 `json:"closed"`
	TurnedAway int64 `json:"turned_away"`
	// PeakUnits is set by TakeTraffic, at the controller only: another node may be catching up on old units.
	PeakUnits [cluster.UnitKinds]int `json:"-"`
}

// Traffic gives a namespace's counts since the node started. It has every topic that exists.
func (b *Broker) Traffic(view *cluster.View, n *cluster.Namespace) Traffic {
	t := b.meters.tenant(n)
	all := Traffic{ID: n.ID, Namespace: n.Name, Closed: t.closed.Load(), TurnedAway: t.turnedAway.Load()}
	all.Opened, all.Topics = t.opened.Load(), []TopicTraffic{{Counts: t.other.load()}}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for topic := range view.Topics(n.Name) {
		one := TopicTraffic{ID: topic.ID, Name: topic.Name}
		if m := t.topics[topic.ID]; m != nil {
			one.Counts = m.load()
		}
		all.Topics = append(all.Topics, one)
	}
	return all
}

// Stirred is signalled when TakeTraffic has news.
func (b *Broker) Stirred() <-chan struct{} { return b.meters.traffic.sound }

// TakeTraffic gives what has been counted since its last call, so it can have only one
// user. It then forgets the topics and namespaces that are gone.
func (b *Broker) TakeTraffic() (all []Traffic) {
	m := &b.meters
	m.traffic.rung.Store(false)
	for _, t := range m.allTenants() {
		t.mu.Lock()
		view := b.cluster.View() // under the mutex, so that it has every topic with a meter
		news := Traffic{ID: t.id, Namespace: t.namespace.Load().Name}
		if b.Controller() == b.NodeID() {
			news.PeakUnits = t.peak
		}
		for _, topic := range append(slices.Collect(maps.Values(t.topics)), &t.other) {
			if now := topic.load(); now != topic.taken {
				more := now
				for f := range more {
					more[f] -= topic.taken[f]
				}
				news.Topics, topic.taken = append(news.Topics, TopicTraffic{topic.id, topic.name, more}), now
			}
			if view.TopicByID(topic.id) == nil {
				delete(t.topics, topic.id)
			}
		}
		n := t.in(view)
		if t.peak = [cluster.UnitKinds]int{}; n != nil {
			t.peak[n.SKU.Unit()] = n.Units.Capacity
		}
		t.mu.Unlock()
		if n == nil {
			m.mu.Lock()
			delete(m.tenants, t.id)
			m.mu.Unlock()
		}
		if news.Topics != nil || news.PeakUnits != [cluster.UnitKinds]int{} {
			all = append(all, news)
		}
	}
	return all
}

// AppendSeconds is the histogram of a namespace's appends on this node.
func (b *Broker) AppendSeconds(n *cluster.Namespace) prometheus.Histogram {
	return b.meters.tenant(n).appendSeconds
}

// RequestSeconds has a histogram for each kind of Kafka request, by its name.
func (b *Broker) RequestSeconds() *prometheus.HistogramVec { return b.meters.requestSeconds }

// SurveyGroups is group.Service.Survey.
func (b *Broker) SurveyGroups(namespace string) []group.Survey {
	return b.meters.groups.Survey(namespace)
}

// Connections is how many a namespace has open on this node.
func (b *Broker) Connections(n *cluster.Namespace) int64 { return b.meters.tenant(n).connections() }

// CountCaptured adds what capture has archived to a topic's figures.
func (b *Broker) CountCaptured(namespace, topic string, events, bytes int64) {
	view := b.cluster.View()
	if n := view.Namespace(namespace); n != nil {
		m := b.meters.tenant(n).topic(view.Topic(namespace, topic))
		m.counts[CapturedEvents].Add(events)
		m.counts[CapturedBytes].Add(bytes)
		b.meters.traffic.ring()
	}
}

// CountRefused counts a request that has failed. Produce, Publish and Fetch do so by themselves.
func (s *Session) CountRefused(ref TopicRef, err error) {
	if t := s.tenant(); t != nil {
		s.countFailure(s.topicMeter(t, s.named(ref)), err)
	}
}

// serverFaults are the failures that a client cannot help.
var serverFaults = []error{
	replica.ErrNotLeader, replica.ErrClosed, replica.ErrNotEnoughReplicas, replica.ErrNotEnoughReplicasAfterAppend,
	storage.ErrDiskFull, storage.ErrFailed, peer.ErrDamaged, coordinator.ErrUnavailable, ErrUnconfirmed, context.DeadlineExceeded,
}

func (s *Session) countFailure(m *topicMeter, err error) {
	is := func(known error) bool { return errors.Is(err, known) }
	// That is how a Kafka client learns of a new leader, and no fault.
	redirected := s.reach == peer.HereOnly && is(replica.ErrNotLeader) && !is(replica.ErrLeadershipLost) ||
		is(peer.ErrStaleEpoch) || is(peer.ErrFutureEpoch)
	_, damaged := errors.AsType[*segment.DamageError](err)
	switch {
	case redirected, is(context.Canceled), is(quota.ErrThrottled): // The last is counted where it arises.
		return
	case damaged, slices.ContainsFunc(serverFaults, is):
		m.counts[ServerErrors].Add(1)
	default:
		m.counts[UserErrors].Add(1)
	}
	m.counts[Requests].Add(1)
	s.broker.meters.traffic.ring()
}

// named returns the topic that a client has named, whatever its rights, or nil.
func (s *Session) named(ref TopicRef) *cluster.Topic {
	view := s.broker.cluster.View()
	if ref.Name != "" {
		return view.Topic(s.Namespace(), ref.Name)
	}
	return view.TopicKnownAs(s.Namespace(), ref.ID)
}
