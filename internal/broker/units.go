package broker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/quota"
)

const (
	// refusalPause holds back a refusal, so that a sender that ignores it cannot ask again at full speed.
	// It grows with the number that are held, or more connections would do that instead.
	refusalPause, longestRefusalPause = 100 * time.Millisecond, time.Second
	// turnReview is how soon a waiting client notices that the rate has changed.
	turnReview = 250 * time.Millisecond
)

// spell is a time of throttling in one direction.
type spell struct {
	// throttled counts the requests that the exchange has not seen yet.
	throttled atomic.Int64

	// The rest belongs to the exchange.
	began, last time.Time
	requests    int64
}

// Admit comes before the body of a request that sends events. While the namespace is over
// its units it fails, after a pause, with a quota.Throttled. After nil, no append of
// the session is refused for its rate, so one that outlasts a request must ask before each.
func (s *Session) Admit(ctx context.Context, topic *cluster.Topic) error {
	if s.meter.queues.Load() {
		s.meter.queues.Store(false)
	}
	err := s.admit(topic)
	if err != nil {
		held := &s.tenant().refusals
		defer held.Add(-1)
		_ = pause(ctx, min(time.Duration(held.Add(1))*refusalPause, longestRefusalPause)) // The refusal stands either way.
	}
	return err
}

func (s *Session) admit(topic *cluster.Topic) error {
	t := s.tenant()
	if t != nil && t.limited.Load() {
		if wait := t.shares[cluster.Producing].Refusal(time.Now()); wait > 0 {
			s.topicMeter(t, topic).counts[Requests].Add(1)
			s.countThrottled(t, topic, cluster.Producing)
			n := t.namespace.Load()
			return quota.Throttled{Wait: wait, Reason: fmt.Sprintf(
				"the namespace %s is sent more than its %ss (%d) allow", n.Name, n.SKU.Unit(), n.Units.Capacity)}
		}
	}
	if !s.meter.admitted.Load() {
		s.meter.admitted.Store(true)
	}
	return nil
}

// AwaitTurn is Admit for a sender that is slowed and never refused. It fails only when ctx ends.
func (s *Session) AwaitTurn(ctx context.Context) error {
	if !s.meter.queues.Load() {
		s.meter.queues.Store(true)
		s.meter.admitted.Store(true)
	}
	for wait := s.Pause(cluster.Producing); wait > 0; wait = s.Pause(cluster.Producing) {
		if err := pause(ctx, min(wait, turnReview)); err != nil {
			return err
		}
	}
	return nil
}

// Pause is the least time for which the namespace's units will hold back the session's
// next AwaitTurn or Fetch.
func (s *Session) Pause(d cluster.Direction) time.Duration {
	t := s.tenant()
	if t == nil || !t.limited.Load() {
		return 0
	}
	return t.shares[d].Wait(time.Now(), &s.meter.turns[d])
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// spend charges traffic to a tenant that has units.
func (s *Session) spend(t *tenant, topic *cluster.Topic, d cluster.Direction, now time.Time, events, bytes int64) {
	share, amount := &t.shares[d], quota.Amount{Bytes: float64(bytes), Events: float64(events)}
	if d == cluster.Producing && !s.meter.queues.Load() {
		share.Charge(now, amount, nil)
	} else if share.Charge(now, amount, &s.meter.turns[d]); share.Wait(now, &s.meter.turns[d]) > 0 {
		s.countThrottled(t, topic, d)
	}
	s.broker.meters.demand.ring()
}

func (s *Session) countThrottled(t *tenant, topic *cluster.Topic, d cluster.Direction) {
	s.topicMeter(t, topic).counts[ThrottledRequests].Add(1)
	t.spells[d].throttled.Add(1)
	s.broker.meters.traffic.ring()
	s.broker.meters.demand.ring()
}

// Connect counts a Kafka or AMQP connection until leave is called. Past the SKU's
// limit, which is for all nodes together, it fails with cluster.ErrLimit.
func (s *Session) Connect() (leave func(), err error) {
	t, m := s.tenant(), &s.broker.meters
	if t == nil {
		return func() {}, nil
	}
	n := t.namespace.Load()
	limit := int64(n.Limits().Connections)
	t.mu.Lock()
	full := limit > 0 && t.connections()+t.elsewhere.Load() >= limit
	if !full {
		t.opened.Add(1)
	}
	t.mu.Unlock()
	if full {
		t.turnedAway.Add(1)
		s.broker.Audit(AuditRefusal, n.Name, s.principal.Subject(), s.principal.Host.String(), "connection refused", "limit", limit)
		return nil, fmt.Errorf("%w: the %s namespace %s can have %d connections", cluster.ErrLimit, n.SKU, n.Name, limit)
	}
	tell := func() {
		if t.namespace.Load().Limits().Connections > 0 {
			m.demand.ring()
		}
	}
	tell()
	return sync.OnceFunc(func() { t.closed.Add(1); tell() }), nil
}

func (t *tenant) connections() int64 {
	closed := t.closed.Load() // first, or the difference could be negative
	return t.opened.Load() - closed
}
