// Package pair keeps two namespaces alike, normally in two clusters, and lets one take over from the other.
//
// Each side stores its role and its term in its own metadata. Every message between the sides
// carries both, and standing.after says what a side makes of them. So no step of a failover depends
// on the command that began it: whichever node leads a side's metadata tends the pair once a second,
// and finishes or undoes what was cut short.
//
// Only the primary gives up its writes for good, in one command, and only after its secondary has
// everything. The secondary takes writes only after it has heard of that, or when it is forced.
//
// A secondary pulls the metadata and the schemas, and a mirror copies events and group offsets.
// Every method may be called on any node. Without a pair, the service sleeps until the metadata changes.
package pair

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/service/mirror"
	"caudal/internal/service/reach"
	"caudal/internal/service/schema"
)

// Options are what Open needs.
type Options struct {
	Broker  *broker.Broker
	Mirrors *mirror.Service
	Schemas *schema.Service
	Reach   reach.Policy
	Ports   Ports
	Logger  *slog.Logger
}

// Ports are the listeners by which a partner reaches this cluster.
type Ports struct {
	HTTP, Kafka string // their names
	TLS         bool
	// CA is the local authority in PEM, unless the node was given a certificate.
	CA string
}

// Service tends this cluster's sides of pairs.
type Service struct {
	Options
	cluster *cluster.Cluster
	links   sync.Map // *link by the namespace's id

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open starts the service.
func Open(o Options) *Service {
	s := &Service{Options: o, cluster: o.Broker.Cluster()}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { s.watch(ctx) })
	return s
}

// Close waits for the service's own work to end.
func (s *Service) Close() {
	s.stop()
	s.running.Wait()
	for _, l := range s.links.Range {
		l.(*link).transport.CloseIdleConnections()
	}
}

// watch keeps one tender for each pair while this node leads the metadata.
func (s *Service) watch(ctx context.Context) {
	changed := make(chan struct{}, 1)
	s.cluster.Watch(changed)
	defer s.cluster.Unwatch(changed)
	tenders := map[cluster.ID]*tender{}
	var seen *cluster.View
	for led := false; ; {
		if view, leads := s.cluster.View(), s.cluster.Controller() == s.cluster.Self(); view != seen || leads != led {
			seen, led = view, leads
			tenders = s.assign(ctx, tenders, view, leads)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// assign starts a tender afresh when its pair changes, which also interrupts a call that the change has made pointless.
func (s *Service) assign(ctx context.Context, former map[cluster.ID]*tender, view *cluster.View, leads bool) map[cluster.ID]*tender {
	tenders := map[cluster.ID]*tender{}
	for n := range view.Paired() {
		switch t := former[n.ID]; {
		case !leads:
		case t != nil && t.side.Pair.Revision == n.Pair.Revision:
			tenders[n.ID] = t
			delete(former, n.ID)
		default:
			tending, stop := context.WithCancel(ctx)
			t := &tender{side: s.sideOf(n), stop: stop}
			tenders[n.ID] = t
			s.running.Go(func() { t.run(tending) })
		}
	}
	for _, t := range former {
		t.stop()
	}
	return tenders
}

// side is a namespace with its pair, as they were at one moment.
type side struct {
	*Service
	*cluster.Namespace
	session *broker.Session
}

func (s *Service) sideOf(n *cluster.Namespace) side {
	return side{s, n, s.Broker.ServiceSession(n, "pair")}
}

var errUnpaired = fmt.Errorf("%w: the namespace has no pair", cluster.ErrMissing)

// find looks at metadata that is up to date.
func (s *Service) find(ctx context.Context, n *cluster.Namespace) (side, error) {
	if err := s.cluster.Sync(ctx); err != nil {
		return side{}, err
	}
	now := s.cluster.View().Namespace(n.Name)
	if now == nil || now.ID != n.ID || now.Pair == nil {
		return side{}, errUnpaired
	}
	return s.sideOf(now), nil
}

func conflict(format string, args ...any) error {
	return refusal(fmt.Sprintf(format, args...))
}

// refusal is cluster.ErrConflict in other words.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return cluster.ErrConflict }
